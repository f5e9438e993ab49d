#include "walcat/format/debezium/layout.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/format/debezium/key_columns.hpp"
#include "walcat/format/debezium/schema.hpp"
#include "walcat/format/debezium/substitutes.hpp"
#include "walcat/format/debezium/text.hpp"

namespace walcat::format::debezium {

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
    context.warnings.doubt(subject() + " has a type that Debezium does not know",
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
  // What the catalog says of a column with another type does not hold for this change.
  if (now != nullptr && (now->is_dropped || now->type != column.type_oid)) now = nullptr;
  field.is_optional =
      !field.type.not_null && !column.in_primary_key && (now == nullptr || !now->not_null);
  if (now != nullptr) {
    field.default_value = default_value(field.type, now->default_value(), options_);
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
  std::string list;
  for (const std::size_t place : key)
    list.append(list.empty() ? "" : ",").append(field_schema(fields[place], is_relaxed));
  return head = Schema::of_struct(list, destination.topic + ".Key").head();
}

const std::string& Layout::value_head(bool is_relaxed) {
  std::string& head = value_heads_.at(is_relaxed ? 1 : 0);
  if (!head.empty()) return head;
  std::string list;
  for (const Field& field : fields)
    list.append(list.empty() ? "" : ",").append(field_schema(field, is_relaxed));
  const Schema row = Schema::of_struct(list, destination.topic + ".Value");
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

}  // namespace walcat::format::debezium
