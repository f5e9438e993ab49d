#pragma once

#include "walcat/base/settings.hpp"
#include "walcat/pg/tables.hpp"

namespace walcat::stream {

/// The options with which wal2json does as much of the filter's work as it can. What the user has
/// set is left alone, and the sieve still sees all that comes.
PluginOptions wal2json_pushdown(const OutputSettings& settings, const pg::UserTables& tables,
                                const Encoding& encoding);

}  // namespace walcat::stream
