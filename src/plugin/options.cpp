#include "walcat/plugin/options.hpp"

#include <algorithm>

#include "walcat/base/units.hpp"

namespace walcat::plugin {

std::optional<std::string> option_value(const PluginOptions& options, std::string_view name) {
  const auto last = std::ranges::find(options.rbegin(), options.rend(), name, &PluginOption::name);
  if (last == options.rend()) return std::nullopt;
  return last->value.value_or("");
}

std::optional<bool> option_flag(const PluginOptions& options, std::string_view name) {
  const auto value = option_value(options, name);
  if (!value) return std::nullopt;
  return parse_boolean(*value).value_or(true);
}

}  // namespace walcat::plugin
