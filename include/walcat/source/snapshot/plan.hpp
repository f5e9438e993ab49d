#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "walcat/catalog/fingerprint.hpp"
#include "walcat/change/table.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::source::snapshot {

/// A table that a query reads.
struct From {
  /// What follows the select list, with one more condition unless that is empty.
  std::string clause(const std::string& condition = {}) const;

  const catalog::Relation* table = nullptr;
  /// They leave out the partitions whose changes are not streamed.
  std::vector<std::string> conditions;
};

/// How to read the rows that go out under one table's name.
struct Part {
  catalog::Source source;
  /// Annotated.
  std::shared_ptr<const change::Table> table;

  // `plan` sets the rest.
  /// An expression for each of the table's columns.
  std::vector<std::string> values;
  /// The condition of the publications; empty if they send all rows.
  std::string row_filter;
  /// The table itself.
  From root;
  /// Together they have the rows. There is at least one, and they are in the order of their OIDs.
  std::vector<From> relations;
  /// The role may lock and read the table and each of its partitions by name. Reading them one by
  /// one keeps the server from locking the indexes of all at once.
  bool is_direct = false;
  /// By the server's statistics.
  std::uint64_t estimated_rows = 0;

  std::string query(const From& from) const;
};

/// Asks the server what the catalog's look does not tell, and gives it the last word: the tables
/// and columns that it does not publish are taken out. It waits for locks on these tables only. The
/// connection must be in a transaction with the scope's settings, under which conditions are
/// printed and read back.
std::vector<Part> plan(pg::Connection& connection, std::vector<Part> parts);

}  // namespace walcat::source::snapshot
