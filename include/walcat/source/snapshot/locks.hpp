#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walcat/pg/client/connection.hpp"
#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::snapshot {

/// Locks the tables, but not their indexes, and makes sure that they are still as the snapshot
/// shows them. Returns their rows by the server's statistics. Throws `snapshot_disturbed` if one
/// was altered first, and `refused` if it may not be read.
std::uint64_t lock_tables(pg::Connection& connection, const std::vector<Selected>& all);

/// The server tells what publications have now, not what they had at the snapshot. So this throws
/// `snapshot_disturbed` if any table that the filter wants has been attached or detached since.
void require_same_parents(pg::Connection& connection, const pg::UserTables& tables,
                          const change::FilterSettings& filter);

/// Throws the error for a query on the table that has failed.
[[noreturn]] void throw_unreadable(const std::string& table, const pg::Result& result);

}  // namespace walcat::source::snapshot
