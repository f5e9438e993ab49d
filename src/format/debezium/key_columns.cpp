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
Columns numbered(const change::Table& table, const std::vector<catalog::ColumnNumber>& numbers) {
  Columns columns;
  for (const std::int16_t number : numbers) {
    const auto found = std::ranges::find(table.columns, number, &Column::number);
    if (found == table.columns.end()) return {};
    columns.push_back(&*found);
  }
  return columns;
}

/// Only the catalog has the order, which decides the key's bytes and so its partition.
Columns in_index_order(Columns key, const change::Table& table, const change::Context& context) {
  if (key.size() == 1) return key;
  if (const catalog::History* history = context.catalog().history(table.oid)) {
    for (const auto& [version, seen_at] : history->versions) {
      Columns ordered = numbered(table, version->primary_key.columns);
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
    const bool matches = std::ranges::any_of(context.catalog().histories(), [&](const auto& entry) {
      const catalog::Relation& table = entry.second.latest();
      return std::ranges::any_of(table.columns, [&](const catalog::Column& column) {
        return is_named_by(pattern, table.name, column.name);
      });
    });
    if (matches) continue;
    context.warnings.doubt(
        fmt::format(R"("{}" in message.key.columns matches no SCHEMA.TABLE:COLUMN)",
                    printable(pattern.text)),
        "it is ignored");
  }
}

Columns key_columns(const change::Table& table, const Options& options,
                    const change::Context& context) {
  if (Columns chosen = chosen_by_user(table, options); !chosen.empty()) return chosen;
  Columns primary = columns_with(table, &Column::in_primary_key);
  if (!table.key_is_vouched && !primary.empty())
    return in_index_order(std::move(primary), table, context);

  const catalog::Key index = table.relation ? table.relation->unique_key : catalog::Key{};
  Columns unique = table.key_is_vouched ? Columns{} : numbered(table, index.columns);
  Columns otherwise = columns_with(table, &Column::in_key);
  // The stream shows that a replica identity was there at the time.
  const bool is_sure =
      context.catalog().is_past(index.made_by) || std::ranges::is_permutation(unique, otherwise);
  if (!unique.empty() && is_sure && !index.is_partial && !index.is_deferrable) return unique;
  const bool has_index =
      !unique.empty() || (table.relation && !table.relation->primary_key.columns.empty());
  if (otherwise.empty() && has_index) {
    context.warnings.doubt(
        fmt::format("the key of table {} is not sent whole, or may not tell all rows apart",
                    quoted(table.name)),
        "its records have no key");
  }
  return otherwise;
}

}  // namespace walcat::format::debezium
