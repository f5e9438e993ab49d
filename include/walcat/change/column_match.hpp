#pragma once

#include <vector>

#include "walcat/change/table.hpp"
#include "walcat/change/table_history.hpp"

// The stream names a table's columns in their order, but does not give their numbers.
namespace walcat::change {

/// For each of the stream's columns, the catalog's, even if it has been renamed or dropped since.
/// Null where there is none.
std::vector<const CatalogColumn*> match_columns(const Table& table, const TableHistory& history,
                                                const Moment& moment);

/// Whether the table has the columns that `other` had at the moment, as its partitions do.
bool resembles(const Table& table, const TableHistory& other, const Moment& moment);

}  // namespace walcat::change
