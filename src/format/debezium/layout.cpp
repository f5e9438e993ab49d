#include "walcat/format/debezium/layout.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/format/debezium/schema.hpp"
#include "walcat/format/debezium/substitutes.hpp"
#include "walcat/format/debezium/text.hpp"

namespace walcat::format::debezium {

namespace {

using change::Column;
using Columns = std::vector<const Column*>;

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

/// The columns with these attribute numbers, or none if the stream lacks any of them.
Columns numbered(const change::Table& table, const std::vector<catalog::ColumnNumber>& numbers) {
  Columns columns;
  for (const std::int16_t number : numbers) {
    const auto found = std::ranges::find(table.columns, number, &Column::number);
    if (found == table.columns.end()) return {};
    columns.push_back(&*found);
  }
  return columns;
}

/// Puts the key's columns in the order of the primary key's index, which only the catalog knows.
/// The order decides the key's bytes, and so its Kafka partition.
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

/// The columns of the key that Debezium chooses, in its order: those of message.key.columns, or
/// else of the primary key, or else of a unique index.
Columns key_columns(const change::Table& table, const Options& options,
                    const change::Context& context) {
  if (Columns chosen = chosen_by_user(table, options); !chosen.empty()) return chosen;
  Columns primary = columns_with(table, &Column::in_primary_key);
  if (!table.key_is_vouched && !primary.empty())
    return in_index_order(std::move(primary), table, context);

  const catalog::Key index = table.relation ? table.relation->unique_key : catalog::Key{};
  Columns unique = table.key_is_vouched ? Columns{} : numbered(table, index.columns);
  Columns otherwise = columns_with(table, &Column::in_key);
  // The index existed at the time of the change if it is known to be older, or if the stream's key
  // has the same columns.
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

}  // namespace

std::string table_topic(const std::string& prefix, const std::string& schema,
                        const std::string& table) {
  return legal_topic(fmt::format("{}.{}.{}", prefix, schema, table));
}

std::string source_names_of(std::string_view schema, std::string_view table) {
  return fmt::format(R"(,"schema":{},"table":{})", quoted_text(schema), quoted_text(table));
}

Layout::Layout(const change::Table& table, const Options& options, const change::Context& context)
    : destination{.schema = table.name.schema, .table = table.name.name},
      source_names(source_names_of(destination.schema, destination.table)),
      options_(options) {
  destination.topic = table_topic(options.prefix, destination.schema, destination.table);
  for (const change::Column& column : table.columns) {
    if (!column.hidden) add_field(table, column, context);
  }
  choose_key(table, context);
}

void Layout::add_field(const change::Table& table, const change::Column& column,
                       const change::Context& context) {
  Field field{.index = column.index,
              .name = column.name,
              .type = ColumnType::of(column, options_, context)};
  const auto subject = [&] { return column_subject(table, column); };
  if (field.type.is_unknown && !options_.unknown_types) {
    context.warnings.loss(subject() + " has a type that Debezium does not know",
                          "it is left out, unless you give -o include.unknown.datatypes");
    return;
  }
  if (field.type.is_gone || field.type.has_lost_modifier) {
    context.warnings.doubt(fmt::format("the type of {} has been dropped", subject()),
                           field.type.is_gone
                               ? "its values are written as strings"
                               : "its values have the form of its base type without a precision");
  }

  const catalog::Column* now = column.in_catalog;
  // If the column has been dropped or has another type by now, the catalog does not describe it.
  if (now != nullptr && (now->is_dropped || now->type != column.type_oid)) now = nullptr;
  field.is_optional =
      !field.type.not_null && !column.in_primary_key && (now == nullptr || !now->not_null);
  if (now != nullptr) {
    field.default_value = default_value(field.type, column.shown(now->default_value()), options_);
  }
  if (!field.is_optional || options_.defaults_replace_nulls) field.absent = field.default_value;
  if (field.absent.empty())
    field.absent = field.is_optional ? "null" : zero_value(field.type, options_);
  // Debezium's schema for a geometry is optional whatever the column is.
  if (field.type.kind == ColumnType::Kind::geometry && !field.type.is_array)
    field.is_optional = true;
  field.keeps_null =
      field.is_optional && (field.default_value.empty() || !options_.defaults_replace_nulls);
  field.member = ',' + quoted_text(field.name) + ':';
  fields.push_back(std::move(field));
}

void Layout::choose_key(const change::Table& table, const change::Context& context) {
  for (const change::Column* column : key_columns(table, options_, context)) {
    const auto found = std::ranges::find(fields, column->index, &Field::index);
    if (found == fields.end()) {
      // Part of a key would make different rows look like one.
      context.warnings.warn(column_subject(table, *column) +
                            " is in the key but is left out, so the records have no key");
      key.clear();
      return;
    }
    is_key_logged = is_key_logged && (table.logs_whole_rows ||
                                      (column->in_key ? table.logs_key : column->in_identity));
    key.push_back(static_cast<std::size_t>(found - fields.begin()));
  }
}

const std::string& Layout::key_head(bool is_relaxed) {
  std::string& head = key_heads_.at(is_relaxed ? 1 : 0);
  if (!head.empty()) return head;
  std::vector<std::string> list;
  list.reserve(key.size());
  for (const std::size_t place : key) list.push_back(field_schema(fields[place], is_relaxed));
  return head = struct_of(list, destination.topic + ".Key", 0).head();
}

const std::string& Layout::value_head(bool is_relaxed) {
  std::string& head = value_heads_.at(is_relaxed ? 1 : 0);
  if (!head.empty()) return head;
  std::vector<std::string> list;
  list.reserve(fields.size());
  for (const Field& field : fields) list.push_back(field_schema(field, is_relaxed));
  const Schema row = struct_of(list, destination.topic + ".Value", 0);
  return head = envelope_schema(row, destination.topic).head();
}

std::string Layout::field_schema(const Field& field, bool is_relaxed) const {
  ColumnType type = field.type;
  type.has_optional_items = type.has_optional_items || is_relaxed;
  Schema schema = Schema::of(type, options_);
  // A consumer's converter would put the default in place of a null.
  if (!is_relaxed) schema.default_value = field.default_value;
  return schema.text(field.is_optional || is_relaxed, field.name);
}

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

}  // namespace walcat::format::debezium
