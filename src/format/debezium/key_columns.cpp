#include "walcat/format/debezium/key_columns.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace walcat::format::debezium {
namespace {

using change::Column;

Columns columns_with(const change::Table& table, bool Column::* flag) {
  Columns columns;
  for (const Column& column : table.columns) {
    if (column.*flag) columns.push_back(&column);
  }
  return columns;
}

bool is_named_by(const Options::KeyColumn& pattern, const change::QualifiedName& table,
                 const std::string& column) {
  return std::regex_match(table.schema + '.' + table.name + '.' + column, pattern.regex);
}

Columns chosen_by_user(const change::Table& table, const Options& options) {
  Columns columns;
  for (const Options::KeyColumn& pattern : options.key_columns) {
    for (const Column& column : table.columns) {
      if (is_named_by(pattern, table.name, column.name) &&
          std::ranges::count(columns, &column) == 0)
        columns.push_back(&column);
    }
  }
  return columns;
}

/// None unless the stream has them all.
Columns numbered(const change::Table& table, const change::KeyColumns& numbers) {
  Columns columns;
  for (const std::int16_t number : numbers) {
    const auto found = std::ranges::find(table.columns, number, &Column::number);
    if (found == table.columns.end()) return {};
    columns.push_back(&*found);
  }
  return columns;
}

/// The server leaves out generated columns, and those that a publication does not list.
bool lacks_part_of_key(const change::Table& table, const change::TableHistory& history) {
  return std::ranges::any_of(history.latest().primary_key, [&](std::int16_t number) {
    const change::CatalogColumn* column = history.column(number);
    return column != nullptr && (column->generated != '\0' || history.has_column_list) &&
           std::ranges::count(table.columns, number, &Column::number) == 0;
  });
}

/// Only the catalog has the order, which decides the key's bytes and so its partition.
Columns in_index_order(Columns key, const change::Table& table, const change::Moment& moment,
                       const change::Context& context) {
  if (key.size() == 1) return key;
  if (const change::TableHistory* history = context.schema.find(table.oid)) {
    for (const auto& version : history->at(moment).versions) {
      Columns ordered = numbered(table, version.definition.primary_key);
      if (std::ranges::is_permutation(ordered, key)) return ordered;
    }
  }
  context.warnings.doubt(
      fmt::format("cannot tell in which order the key of table {} had its columns",
                  quoted(table.name)),
      "the table's order is used");
  return key;
}

}  // namespace

void check_key_patterns(const Options& options, const change::Context& context) {
  for (const Options::KeyColumn& pattern : options.key_columns) {
    const bool matches = std::ranges::any_of(context.schema.tables(), [&](const auto& entry) {
      const change::TableHistory& table = entry.second;
      return std::ranges::any_of(table.columns, [&](const change::CatalogColumn& column) {
        return is_named_by(pattern, table.latest().name, column.name);
      });
    });
    if (matches) continue;
    context.warnings.doubt(
        fmt::format(R"("{}" in message.key.columns matches no SCHEMA.TABLE:COLUMN)",
                    printable(pattern.text)),
        "it is ignored");
  }
}

Columns key_columns(const change::Table& table, const change::Moment& moment,
                    const Options& options, const change::Context& context) {
  if (Columns chosen = chosen_by_user(table, options); !chosen.empty()) return chosen;
  const change::TableHistory* history = context.schema.find(table.oid);
  if (history != nullptr && lacks_part_of_key(table, *history)) {
    context.warnings.doubt(
        fmt::format("the server does not send all of the key of table {}", quoted(table.name)),
        "its records have no key");
    return {};
  }
  if (Columns primary = columns_with(table, &Column::in_primary_key); !primary.empty())
    return in_index_order(std::move(primary), table, moment, context);

  const change::UniqueKey* index = context.schema.unique_key(table.oid);
  Columns unique = index != nullptr ? numbered(table, index->columns) : Columns{};
  if (unique.empty())
    return table.full_identity ? unique : columns_with(table, &Column::in_identity);
  if (moment.by_itself().may_precede(index->made_by, index->seen_at)) {
    context.warnings.doubt(
        fmt::format("the unique index of table {} may be newer than a change", quoted(table.name)),
        "its columns are the key all the same");
  }
  if (index->is_partial) {
    context.warnings.doubt(
        fmt::format("the unique index of table {} does not cover all rows", quoted(table.name)),
        "its columns are the key all the same");
  }
  return unique;
}

}  // namespace walcat::format::debezium
