#pragma once

#include "walcat/base/encoding.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/user_table.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// Warns of each pattern that matches nothing, or names that differ only in case. If the filter is
/// strict, the former throws `refused`. The connection must be in the server's encoding.
void check_patterns(Connection& connection, const change::UserTables& tables,
                    const change::FilterSettings& filter, const Encoding& encoding);

}  // namespace walcat::pg
