#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "walcat/base/text.hpp"
#include "walcat/catalog/visibility.hpp"
#include "walcat/value/type.hpp"

// Tables as one look at the catalog has shown them. Text is in UTF-8, except where it is called
// "bytes" or "in SQL".
//
// A member whose name ends in "_by" is the xmin of the catalog row that holds a fact. It changes
// whenever that row is written, also by DDL that puts the fact back as it was.
namespace walcat::catalog {

using value::Oid;

struct QualifiedName {
  std::string schema;
  std::string name;

  auto operator<=>(const QualifiedName&) const = default;
};

/// "schema.name" in quotes, for messages.
inline std::string quoted(const QualifiedName& table) {
  return '"' + printable(table.schema + "." + table.name) + '"';
}

using ColumnNumber = std::int16_t;

/// A column of a table, or a field of a composite type.
struct Column {
  ColumnNumber number = 0;
  /// Empty if it is dropped.
  std::string name;
  std::string name_bytes;
  Oid type = 0;
  std::int32_t type_modifier = -1;
  bool is_dropped = false;
  bool not_null = false;
  /// It was added with a default, which the rows from before that do not store.
  bool has_missing_value = false;
  /// As pg_attribute.attidentity and attgenerated.
  char identity = '\0';
  char generated = '\0';
  /// The command that created the table has written it, and none since.
  bool is_as_created = false;
  Xid written_by = 0;
  /// Its default, or what generates it; empty if there is neither.
  std::string expression;

  std::string default_value() const { return generated == '\0' ? expression : ""; }
  /// 0 if it is as created.
  Xid altered_by() const { return is_as_created ? 0 : written_by; }

  bool operator==(const Column&) const = default;
};

/// A unique index on plain columns.
struct Key {
  /// In the order of the index; empty if there is no such key.
  std::vector<ColumnNumber> columns;
  /// 0 if the table was created with it.
  Xid made_by = 0;
  /// Two rows can have one key for part of a transaction.
  bool is_deferrable = false;
  /// It has a condition or is invalid, so two rows can have one key.
  bool is_partial = false;

  bool operator==(const Key&) const = default;
};

struct Relation {
  Oid oid = 0;
  Oid schema = 0;
  QualifiedName name;
  QualifiedName name_bytes;
  std::string in_sql;

  /// As pg_class.relkind and relreplident.
  char kind = 'r';
  char identity = 'd';
  bool is_unlogged = false;
  /// Some publication sends only some of its columns.
  bool has_column_list = false;
  /// Other tables inherit from it, or did until its last ANALYZE. Partitions do not count.
  bool has_children = false;

  Xid created_by = 0;
  /// Of its row in pg_class, which much DDL writes.
  Xid written_by = 0;
  /// These are 0 while the table is as it was created. A new owner counts as a new name, and a
  /// GRANT on its schema as a new name for that.
  Xid named_by = 0;
  Xid schema_named_by = 0;
  /// To its schema.
  Xid moved_by = 0;

  /// Changes with TRUNCATE, VACUUM FULL and any rewrite; 0 if the table has no rows of its own.
  Oid file = 0;
  /// Its TOAST table; 0 if it has none.
  Oid toast = 0;

  /// Of a partition.
  Oid parent = 0;
  Xid attached_by = 0;
  /// It has never been a table of its own.
  bool is_born_partition = false;
  /// DETACH CONCURRENTLY has begun, so new queries on the parent do not see it.
  bool is_detaching = false;
  /// The tables that it directly inherits from without being a partition.
  std::vector<Oid> bases;
  /// Of a partitioned table. 0 stands for an expression.
  std::vector<ColumnNumber> partition_columns;

  /// With the dropped ones, in the order of their numbers, which begin at 1 and never change.
  std::vector<Column> columns;
  Key primary_key;
  /// The index that REPLICA IDENTITY names or would by default, even if it is deferrable.
  Key identity_key;
  /// Only without a primary key: the index that it is clustered on, or else the first by name.
  Key unique_key;
  std::size_t unique_indexes = 0;

  bool is_partitioned() const { return kind == 'p'; }
  /// Whether it is a table whose changes are logged, or a partitioned one.
  bool is_publishable() const { return (kind == 'r' || kind == 'p') && !is_unlogged; }

  /// For a transaction that has changed its rows. A subtransaction's ID follows its parent's.
  bool may_be_created_in(Xid xid) const { return xid == 0 || !precedes(created_by, xid); }

  auto live_columns() const {
    return columns | std::views::filter([](const Column& column) { return !column.is_dropped; });
  }

  /// Null if there is none.
  const Column* column(ColumnNumber number) const {
    const auto found = std::ranges::lower_bound(columns, number, {}, &Column::number);
    return found != columns.end() && found->number == number ? &*found : nullptr;
  }
  const Column* column(const std::string& column_name) const {
    const auto found = std::ranges::find(columns, column_name, &Column::name);
    return found != columns.end() ? &*found : nullptr;
  }

  /// Sorted, because a partition can have its columns in another order than its parent.
  std::vector<std::string> names_of(const std::vector<ColumnNumber>& numbers) const {
    std::vector<std::string> names;
    for (const ColumnNumber number : numbers) {
      const Column* const found = column(number);
      names.push_back(found != nullptr ? found->name : "");
    }
    std::ranges::sort(names);
    return names;
  }

  bool operator==(const Relation&) const = default;
};

/// A table, and then the tables that it is a partition of, the nearest first.
using Ancestry = std::vector<const Relation*>;

}  // namespace walcat::catalog
