#pragma once

#include "walcat/base/encoding.hpp"
#include "walcat/change/user_table.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::plugin::wal2json {

/// The options with which the plugin does as much of the filter's work as it can. What the user has
/// set is left alone, and the raw filter still sees all that comes.
Options pushdown_options(const Options& given, const change::FilterSettings& filter,
                         const change::UserTables& tables, const Encoding& encoding);

}  // namespace walcat::plugin::wal2json
