#pragma once

#include <functional>
#include <string>
#include <vector>

#include "walcat/change/filter.hpp"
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

  /// Whether the filter and `wants` let the table through.
  bool covers(const change::QualifiedName& name, const change::Lineage& lineage,
              const Encoding& encoding) const;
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
};

/// The result points into `tables`. The connection must be in the server's encoding.
std::vector<Selected> select_tables(pg::Connection& connection, const pg::UserTables& tables,
                                    const Scope& scope);

/// What follows the select list in a query on the table.
std::string from_clause(const pg::UserTable& table, const std::vector<std::string>& conditions);

}  // namespace walcat::source::snapshot
