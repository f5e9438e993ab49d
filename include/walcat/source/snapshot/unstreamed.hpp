#pragma once

#include <map>
#include <string>
#include <vector>

#include "walcat/pg/catalog/tables.hpp"
#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::snapshot {

/// Tells the scope of the rows that the stream could not keep up to date. Returns, for each
/// partitioned table above such rows, the conditions that leave them out of a query on it.
std::map<change::Oid, std::vector<std::string>> leave_out_unstreamed(
    pg::Connection& connection, const pg::TablesByOid& by_oid,
    const std::vector<pg::Publication>& publications, const Scope& scope, const Encoding& encoding);

}  // namespace walcat::source::snapshot
