#include "walcat/plugin/options.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"

namespace walcat::plugin {

std::optional<std::string> option_value(const PluginOptions& options, std::string_view name) {
  const auto last = std::ranges::find(options.rbegin(), options.rend(), name, &PluginOption::name);
  if (last == options.rend()) return std::nullopt;
  return last->value.value_or("");
}

std::optional<bool> option_flag(const PluginOptions& options, std::string_view name) {
  using namespace std::string_view_literals;
  const auto value = option_value(options, name);
  if (!value) return std::nullopt;
  const std::string word = lower_case(*value);
  if (word.empty()) return true;
  // The server takes any unambiguous prefix.
  return !"false"sv.starts_with(word) && !"no"sv.starts_with(word) && word != "of" &&
         word != "off" && word != "0";
}

}  // namespace walcat::plugin
