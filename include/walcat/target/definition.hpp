#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/catalog/catalog.hpp"
#include "walcat/change/context.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/table.hpp"

namespace walcat::target {

using catalog::ColumnNumber;
using catalog::Oid;
using Name = catalog::QualifiedName;

struct Column {
  /// What a column has besides its name and type. None of it is needed to hold the rows.
  struct Properties {
    /// For a target's column that may or may not have the property. No source's column has these.
    static constexpr char unknown_identity = '?';
    static constexpr std::uint32_t unknown_expression = 2;

    bool not_null = false;
    /// As pg_attribute.attidentity.
    char identity = '\0';
    /// An odd CRC of the default or the generation expression; 0 if there is neither.
    std::uint32_t expression = 0;
    /// The column's place in the primary key, from 1; 0 if it is not in that key.
    std::size_t primary_rank = 0;

    /// The column has got a new type, and may have lost its default on the way.
    void doubt_expression() {
      if (expression != 0) expression = unknown_expression;
    }

    bool operator==(const Properties&) const = default;
  };

  ColumnNumber number = 0;
  std::string name;
  /// As the source spells it in SQL; empty if the type has been dropped.
  std::string type;
  /// The same without domains. It is also empty for an array whose delimiter is no comma.
  std::string base_type;
  Oid type_oid = 0;
  catalog::Xid written_by = 0;
  /// The table's rows have a value for it. Generated columns usually have none.
  bool is_sent = true;
  bool is_generated = false;
  /// The column is one of those by which changes identify a row.
  bool in_key = false;
  /// As change::Column::mask_id.
  std::uint32_t mask = 0;
  Properties properties;
  /// The value of the rows that are older than the column, unless that is NULL.
  std::optional<std::string> missing_value;
  /// False if `missing_value` may not be right for all of those rows.
  bool has_known_values = true;

  bool operator==(const Column&) const = default;
};

/// A source's table, as a target is to have it.
struct Definition {
  enum class Basis : std::uint8_t {
    catalog,  ///< A read of the catalog that the stream has passed.
    stream,   ///< The stream's description. The properties are from a later read of the catalog.
    guess,    ///< The same, but the columns' numbers are not certain.
    gone,     ///< The same, but the table has been dropped, so the columns have only names.
  };

  /// The files of the table or, if it is partitioned, of its oldest partition.
  struct Storage {
    Oid owner = 0;
    Oid file = 0;
    Oid toast = 0;

    bool operator==(const Storage&) const = default;
  };

  /// A table that this one is a partition of.
  struct Ancestor {
    Oid oid = 0;
    Name name;
    catalog::Xid attached_by = 0;

    bool operator==(const Ancestor&) const = default;
  };

  Basis basis = Basis::catalog;
  Oid oid = 0;
  Name name;
  /// In the source's order, without the hidden ones.
  std::vector<Column> columns;
  /// The highest number of any column, even a hidden or dropped one.
  ColumnNumber last_column = 0;
  Storage storage;
  bool is_partitioned = false;
  /// The bounds of some of its partitions are clear values of a masked column.
  bool has_masked_bounds = false;
  /// DDL on its columns also changes other tables: its parent or its children.
  bool shares_columns = false;
  /// As in catalog::Relation; 0 unless the table is a partition.
  catalog::Xid attached_by = 0;
  /// The nearest first.
  std::vector<Ancestor> ancestors;
  bool has_deferrable_key = false;
  bool has_full_identity = false;
  /// As change::Table::stamp.
  std::uint32_t stamp = 0;

  bool has_key() const { return std::ranges::any_of(columns, &Column::in_key); }
  auto sent_columns() const { return columns | std::views::filter(&Column::is_sent); }
  /// Null if there is none.
  const Column* column(ColumnNumber number) const;
  const Column* column(const std::string& column_name) const;
  bool is_below(const Name& ancestor) const {
    return std::ranges::count(ancestors, ancestor, &Ancestor::name) > 0;
  }
  /// The names of the columns, in the key's order.
  std::vector<std::string> primary_key() const;
  std::vector<std::string> key() const;

  bool operator==(const Definition&) const = default;
};

/// `is_current` says that the table was described from the catalog, and not by the stream.
Definition define(const change::Table& table, bool is_current, const change::FilterSettings& filter,
                  const catalog::Catalog& catalog);

}  // namespace walcat::target
