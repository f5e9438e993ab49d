#pragma once

#include "walcat/plugin/plugin.hpp"

namespace walcat::plugin::pgoutput {

const Plugin& plugin();

}  // namespace walcat::plugin::pgoutput
