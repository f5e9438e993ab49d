#pragma once

#include "walcat/plugin/plugin.hpp"

namespace walcat::plugin::wal2json {

const Plugin& plugin();

}  // namespace walcat::plugin::wal2json
