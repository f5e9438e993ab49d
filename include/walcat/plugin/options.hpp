#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace walcat::plugin {

/// An option for the plugin, as given with -o NAME[=VALUE].
struct Option {
  std::string name;
  std::optional<std::string> value;

  bool is_one_of(std::initializer_list<std::string_view> names) const;
  /// True if there is no value; nothing if the value is no boolean.
  std::optional<bool> boolean() const;

  bool operator==(const Option&) const = default;
};
using Options = std::vector<Option>;

// These read options as the plugins do: the last one of a name counts.

/// The option's value, empty if it has none; nothing if the option is absent.
std::optional<std::string> option_value(const Options& options, std::string_view name);

/// True unless the value is one of the server's spellings of false; nothing if absent.
std::optional<bool> option_flag(const Options& options, std::string_view name);

}  // namespace walcat::plugin
