#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/catalog/catalog.hpp"

// The stream names a table's columns in their order, but does not give their numbers.
namespace walcat::catalog {

struct StreamColumns {
  std::vector<std::string_view> names;
  /// 0 where the plugin does not tell.
  std::vector<Oid> types;
  /// False if they come from a row that may lack some.
  bool has_all = true;
};

/// For each of the stream's columns, all those of the table that it can be, the likeliest first.
/// The table is a `version_at_stream`.
std::vector<std::vector<const Column*>> match_columns(const StreamColumns& stream,
                                                      const Relation& table,
                                                      const Catalog& catalog);

/// For each of the stream's columns, the names that it may have had. This is for a table that is
/// gone, so that nothing shows what became of its columns after they were last seen.
std::vector<std::set<std::string>> earlier_names(const StreamColumns& stream, const History& gone);

}  // namespace walcat::catalog
