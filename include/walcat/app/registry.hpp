#pragma once

#include <string>
#include <string_view>

#include "walcat/plugin/plugin.hpp"
#include "walcat/target/driver.hpp"
#include "walcat/target/settings.hpp"

namespace walcat::app {

/// For a name that walcat does not know, a plugin whose messages can only be passed on.
const plugin::Plugin& find_plugin(std::string_view name);

/// Throws if the address is malformed. Call it before any thread starts.
target::Driver find_driver(const target::Settings& settings, const std::string& slot);

}  // namespace walcat::app
