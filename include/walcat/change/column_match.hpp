#pragma once

#include <vector>

#include "walcat/change/table.hpp"
#include "walcat/change/table_history.hpp"

// The stream names a table's columns in their order, but does not give their numbers.
namespace walcat::change {

/// Which of the catalog's columns a column of the stream is, even if it has been renamed or
/// dropped.
struct ColumnMatch {
  /// Null if there is none.
  const CatalogColumn* likeliest = nullptr;
  std::vector<const CatalogColumn*> others;
};

/// One for each of the table's columns.
std::vector<ColumnMatch> match_columns(const Table& table, const TableHistory& history,
                                       const Moment& moment);

/// Whether the table has the columns that `other` had at the moment, as its partitions do. If
/// `other` may be younger than that, it may have more.
bool resembles(const Table& table, const TableHistory& other, const Moment& moment);

}  // namespace walcat::change
