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

// Tables as one read of the catalog (a "look") has shown them. Text is in UTF-8, except where it is
// called "bytes" or "in SQL".
//
// A member whose name ends in "_by" is the xmin of the catalog row that holds a fact, also called
// the fact's "writer". It changes whenever that row is written, even by DDL that restores the fact.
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
  /// Empty for a dropped column.
  std::string name;
  std::string name_bytes;
  Oid type = 0;
  std::int32_t type_modifier = -1;
  bool is_dropped = false;
  bool not_null = false;
  /// As pg_attribute.atthasmissing: rows older than the column take its default from the catalog.
  bool has_missing_value = false;
  /// As pg_attribute.attidentity and attgenerated.
  char identity = '\0';
  char generated = '\0';
  /// The pg_attribute row has not been written since the command that created the table.
  bool is_as_created = false;
  Xid written_by = 0;
  /// The default or the generation expression; empty if there is neither.
  std::string expression;
  /// That default of the older rows, as text. It is read only together with the expression.
  std::string missing_value;
  /// The columns that a generated column is computed from.
  std::vector<ColumnNumber> inputs;

  std::string default_value() const { return generated == '\0' ? expression : ""; }
  /// 0 if the column has not been altered since the table was created.
  Xid altered_by() const { return is_as_created ? 0 : written_by; }

  bool operator==(const Column&) const = default;
};

/// A unique index on plain columns.
struct Key {
  /// In the order of the index; empty if there is no such key.
  std::vector<ColumnNumber> columns;
  /// The transaction that created the key; 0 if the table was created with it.
  Xid made_by = 0;
  /// If true, two rows can have the same key for part of a transaction.
  bool is_deferrable = false;
  /// The index is partial or invalid, so two rows can have the same key.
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
  /// The table has inheritance children, or had until its last ANALYZE. Partitions do not count.
  bool has_children = false;

  Xid created_by = 0;
  /// The xmin of the pg_class row, which many kinds of DDL update.
  Xid written_by = 0;
  /// The last rename of the table and of its schema; 0 if there was none since the table's
  /// creation. A change of owner also counts for the table, and a GRANT on the schema for the
  /// schema.
  Xid named_by = 0;
  Xid schema_named_by = 0;
  /// The transaction that put the table in its present schema.
  Xid moved_by = 0;

  /// The relfilenode, which TRUNCATE, VACUUM FULL and rewrites change; 0 without storage.
  Oid file = 0;
  /// Its TOAST table; 0 if it has none.
  Oid toast = 0;

  /// The parent of a partition; 0 for any other table.
  Oid parent = 0;
  Xid attached_by = 0;
  /// The table was created with PARTITION OF, and has not been detached since.
  bool is_born_partition = false;
  /// DETACH CONCURRENTLY has begun, so new queries on the parent do not see this partition.
  bool is_detaching = false;
  /// The table's direct inheritance parents; empty for a partition.
  std::vector<Oid> bases;
  /// The partition key of a partitioned table. 0 stands for an expression.
  std::vector<ColumnNumber> partition_columns;
  /// The columns in that key's expressions.
  std::vector<ColumnNumber> partition_inputs;

  /// All columns, dropped ones included, in the order of their attnums, which begin at 1.
  std::vector<Column> columns;
  Key primary_key;
  /// The replica identity index, or the primary key under DEFAULT, even if that is deferrable.
  Key identity_key;
  /// Set only without a primary key: the clustered unique index, or else the first by name.
  Key unique_key;
  std::size_t unique_indexes = 0;

  bool is_partitioned() const { return kind == 'p'; }
  /// Whether this is an ordinary or a partitioned table, and not unlogged.
  bool is_publishable() const { return (kind == 'r' || kind == 'p') && !is_unlogged; }

  /// Whether `xid`, which has changed the table's rows, may also have created the table. A
  /// subtransaction may have done that, and its xid is higher than its parent's.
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
