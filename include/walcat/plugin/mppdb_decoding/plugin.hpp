#pragma once

#include "walcat/plugin/plugin.hpp"

namespace walcat::plugin::mppdb_decoding {

const Plugin& plugin();

}  // namespace walcat::plugin::mppdb_decoding
