#pragma once

#include "walcat/plugin/boundaries.hpp"
#include "walcat/plugin/wal2json/options.hpp"

namespace walcat::plugin::wal2json {

Boundaries boundaries_under(const Settings& settings);

}  // namespace walcat::plugin::wal2json
