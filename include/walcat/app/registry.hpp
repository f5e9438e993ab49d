#pragma once

#include <string_view>

#include "walcat/plugin/plugin.hpp"

namespace walcat::app {

/// For a name that walcat does not know, a plugin whose messages can only be passed on.
const plugin::Plugin& find_plugin(std::string_view name);

}  // namespace walcat::app
