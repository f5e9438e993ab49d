#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/catalog/catalog.hpp"

// The stream lists a table's columns by name and in order, but does not give their attnums.
namespace walcat::catalog {

struct StreamColumns {
  std::vector<std::string_view> names;
  /// The type OIDs; 0 where the plugin does not send them.
  std::vector<Oid> types;
  /// False if the names come from a row that may lack some columns.
  bool has_all = true;
};

/// For each of the stream's columns, returns the table's columns that it could be, the likeliest
/// first. `table` must come from `Catalog::version_at_stream`.
std::vector<std::vector<const Column*>> match_columns(const StreamColumns& stream,
                                                      const Relation& table,
                                                      const Catalog& catalog);

/// For each of the stream's columns, returns the names that it may have had. This is for a dropped
/// table, for which nothing shows what became of the columns after they were last seen.
std::vector<std::set<std::string>> earlier_names(const StreamColumns& stream, const History& gone);

}  // namespace walcat::catalog
