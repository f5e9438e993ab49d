#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walcat/change/change.hpp"

namespace walcat::change {

struct Ancestry {
  bool exists = false;
  /// The tables that this table is a partition of, the nearest first. If its creation is not
  /// visible yet, these are the tables that may be its parents.
  std::vector<QualifiedName> ancestors;
  /// The end of WAL before the catalog was read.
  Lsn position;
};

struct ColumnFacts {
  std::string name;
  std::size_t position = 0;  ///< From 1, and counting dropped columns.
  Oid type_oid = 0;
  bool not_null = false;
  bool in_primary_key = false;
  bool key_is_deferrable = false;
  std::optional<std::string> default_value;
};

struct TypeName {
  Oid oid = 0;
  std::string in_sql;      ///< "character varying(20)"
  std::string in_catalog;  ///< "varchar"
};

struct TypeFacts {
  TypeName own;
  std::optional<TypeName> base;  ///< Of a domain.
};

/// What the database says now, which may be long after a change was made. Names are in its
/// encoding. Any call may throw.
class Catalog {
 public:
  Catalog() = default;
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;
  virtual ~Catalog() = default;

  /// A commit can reach us before other sessions see it. Waits briefly for one that may be
  /// creating or altering the table.
  virtual void await_definition(const Table& table) = 0;
  virtual Ancestry ancestry(const Table& table) = 0;
  /// Empty if the table is gone.
  virtual std::vector<ColumnFacts> columns(Oid table, bool with_defaults) = 0;
  virtual std::optional<TypeFacts> type(Oid type, std::int32_t modifier) = 0;
  virtual std::optional<std::uint32_t> origin_id(const std::string& name) = 0;
  /// Of the time zone that our sessions get.
  virtual std::chrono::seconds utc_offset(Time time) = 0;
};

/// Finds a column of the stream in the catalog, even if it has been renamed since. Null if it is
/// gone.
const ColumnFacts* facts_of(const Column& column, const Table& table,
                            std::span<const ColumnFacts> catalog);

}  // namespace walcat::change
