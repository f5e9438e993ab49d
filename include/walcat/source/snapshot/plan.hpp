#pragma once

#include <functional>
#include <string>
#include <vector>

#include "walcat/change/filter.hpp"
#include "walcat/change/table.hpp"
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

/// The rows that go out under one table's name.
struct Part {
  /// As the plugin would describe it.
  change::Table table;
  std::string in_sql;
  /// Gives a value for each of the table's columns.
  std::string query;
  /// The table, and its partitions if it has any.
  std::vector<change::Oid> storage;
};

/// The connection must be in the server's encoding.
std::vector<Part> plan(pg::Connection& connection, const Scope& scope);

}  // namespace walcat::source::snapshot
