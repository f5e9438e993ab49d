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
  /// The FROM and WHERE clauses, with `condition` added unless it is empty.
  std::string clause(const std::string& condition = {}) const;

  const catalog::Relation* table = nullptr;
  /// These conditions leave out the partitions whose changes are not streamed.
  std::vector<std::string> conditions;
};

/// How to read the rows that go out under one table's name.
struct Part {
  catalog::Source source;
  /// The table as the annotator has completed it.
  std::shared_ptr<const change::Table> table;

  // `plan` sets the rest.
  /// An expression for each of the table's columns.
  std::vector<std::string> values;
  /// The condition of the publications; empty if they send all rows.
  std::string row_filter;
  /// Reads all rows through the table itself.
  From root;
  /// The relations that together hold the rows: at least one, in the order of their OIDs.
  std::vector<From> relations;
  /// The role may lock and read the table and each of its partitions by name. Reading them one by
  /// one keeps the server from locking the indexes of all at once.
  bool is_direct = false;
  /// According to pg_class.reltuples.
  std::uint64_t estimated_rows = 0;

  std::string query(const From& from) const;
};

/// Completes the parts from the server, and removes the tables and columns that the server says it
/// does not publish. It waits for locks on these tables only. The connection must be in a
/// transaction with the scope's settings, because row filters are printed and parsed under those.
std::vector<Part> plan(pg::Connection& connection, std::vector<Part> parts);

}  // namespace walcat::source::snapshot
