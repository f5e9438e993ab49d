#include "walcat/plugin/options.hpp"

#include <algorithm>

#include "walcat/base/units.hpp"

namespace walcat::plugin {

bool Option::is_one_of(std::initializer_list<std::string_view> names) const {
  return std::ranges::find(names, name) != names.end();
}

std::optional<bool> Option::boolean() const { return parse_boolean(value.value_or("true")); }

std::optional<std::string> option_value(const Options& options, std::string_view name) {
  const auto last = std::ranges::find(options.rbegin(), options.rend(), name, &Option::name);
  if (last == options.rend()) return std::nullopt;
  return last->value.value_or("");
}

std::optional<bool> option_flag(const Options& options, std::string_view name) {
  const auto value = option_value(options, name);
  if (!value) return std::nullopt;
  return parse_boolean(*value).value_or(true);
}

}  // namespace walcat::plugin
