#pragma once

#include <string>
#include <vector>

#include "walcat/change/catalog.hpp"
#include "walcat/change/table.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::snapshot {

/// The rows that go out under one table's name.
struct Part {
  /// As the plugin would describe it.
  change::Table table;
  std::string in_sql;
  /// An expression for each of the table's columns.
  std::vector<std::string> values;
  /// The condition of the publications; empty if they send all rows.
  std::string row_filter;
  /// Together they have the rows.
  std::vector<Relation> relations;

  std::string query(const Relation& relation) const;
};

/// Whether the stream has this column of the table.
bool is_streamed(const change::CatalogColumn& column, const Selected& selected, const Scope& scope);

/// The tables come from `as_published`. `catalog` has to be whole, with its types.
std::vector<Part> plan(const std::vector<Selected>& all, const change::CatalogUpdate& catalog,
                       const Scope& scope);

}  // namespace walcat::source::snapshot
