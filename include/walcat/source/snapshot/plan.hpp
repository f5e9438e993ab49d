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
  /// Each gives a value for each of the table's columns.
  std::vector<std::string> queries;
};

/// `catalog` has to be whole, with its types. The connection must be in the server's encoding.
std::vector<Part> plan(pg::Connection& connection, const std::vector<Selected>& all,
                       const change::CatalogUpdate& catalog, const Scope& scope);

}  // namespace walcat::source::snapshot
