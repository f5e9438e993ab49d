#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "walcat/base/settings.hpp"

// Reads -o options as the plugins do: the last one of a name counts.
namespace walcat::plugin {

/// The option's value, empty if it has none; nothing if the option is absent.
std::optional<std::string> option_value(const PluginOptions& options, std::string_view name);

/// True unless the value is one of the server's spellings of false; nothing if absent.
std::optional<bool> option_flag(const PluginOptions& options, std::string_view name);

}  // namespace walcat::plugin
