#pragma once

#include <string>
#include <vector>

#include "walcat/pg/catalog/survey.hpp"
#include "walcat/source/snapshot/plan.hpp"

namespace walcat::source::snapshot {

/// Locks the tables, but not their indexes, and makes sure that they are still as the snapshot
/// shows them. Throws `snapshot_disturbed` if one was altered first, and `refused` if it may not be
/// read.
void lock_tables(pg::Connection& connection, const std::vector<Part>& parts);

/// The server tells what publications have now, not what they had at the snapshot. So this throws
/// `snapshot_disturbed` if any table that the filter wants has been attached or detached since.
void require_same_parents(pg::Connection& connection, const pg::Survey& survey);

/// Throws the error for a query on the table that has failed.
[[noreturn]] void throw_unreadable(const std::string& table, const pg::Result& result);

}  // namespace walcat::source::snapshot
