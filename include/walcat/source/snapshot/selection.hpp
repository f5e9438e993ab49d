#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "walcat/change/filter.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/catalog/publication_catalog.hpp"
#include "walcat/pg/catalog/tables.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/plugin/plugin.hpp"

namespace walcat::source::snapshot {

/// What the stream that follows will have. The snapshot must have the same.
struct Scope {
  plugin::Traits plugin;
  std::vector<std::string> publications;
  change::FilterSettings filter;
  /// A further condition on the schema and the name, in UTF-8.
  std::function<bool(const std::string&, const std::string&)> wants;
  /// A statement for the settings that shape the values; may be empty.
  std::string settings;
  /// Take the rows that policies let the role see, and do not refuse the table.
  bool row_security = false;
  /// Refuse to read if a table has rows in children that are not published.
  bool must_be_whole = false;
  /// Is told which rows are left out, in words that can follow "leaves out".
  std::function<void(const std::string&)> note_omission;

  /// The statements that set up a transaction for reading the tables.
  std::string set_up(std::chrono::milliseconds lock_timeout) const;
  /// Whether the filter and `wants` let the table through.
  bool covers(const change::QualifiedName& name, const change::Lineage& lineage) const;
};

/// A table under whose name rows go out.
struct Selected {
  const pg::UserTable* table = nullptr;
  /// At all levels.
  std::vector<const pg::UserTable*> partitions;
  /// The role may lock and read the table and each of its partitions by name. Reading them one by
  /// one keeps the server from locking the indexes of all at once.
  bool is_direct = false;
  /// For a query on the table itself.
  std::vector<std::string> conditions;
  /// Those that send changes under its name.
  std::vector<const pg::Publication*> publications;

  // `as_published` sets these.

  /// The condition of the publications; empty if they send all rows.
  std::string row_filter;
  /// No other columns are sent; empty if the server has not said.
  std::set<std::int16_t> columns;
};

/// The tables of a scope, as the connection's snapshot shows them.
struct Selection {
  /// The connection must be in the server's encoding.
  Selection(pg::Connection& connection, const Scope& scope);
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  ~Selection() = default;

  pg::UserTables tables;
  pg::TablesByOid by_oid;
  std::vector<pg::Publication> publications;
  std::vector<Selected> selected;
  /// Set if a selected table has rows in children that are not published.
  std::optional<pg::Finding> unpublished_children;
};

/// A table that a query reads.
struct Relation {
  Relation(const pg::UserTable& table, std::vector<std::string> conditions_of_query)
      : oid(table.oid),
        in_sql(table.in_sql),
        partitioned(table.partitioned),
        conditions(std::move(conditions_of_query)) {}

  /// What follows the select list, with one more condition unless that is empty.
  std::string from_clause(const std::string& condition = {}) const;

  change::Oid oid;
  std::string in_sql;
  bool partitioned;
  std::vector<std::string> conditions;
};

}  // namespace walcat::source::snapshot
