#include "walcat/format/wal2json/describer.hpp"

#include <algorithm>
#include <any>

#include <fmt/core.h>

#include "walcat/format/json_text.hpp"

namespace walcat::format::wal2json {
namespace {

using namespace change;
using Kind = Type::Kind;

/// The plugin lets the quotes of a name such as "char" serve as those of the JSON string.
std::string type_string(std::string_view name) {
  const bool quoted = name.starts_with('"') && name.find('"', 1) == name.size() - 1;
  return json_string(quoted ? name.substr(1, name.size() - 2) : name);
}

}  // namespace

bool Describer::wants(const Change& change, const TransactionText& transaction) {
  // A snapshot's rows only look like inserts.
  return transaction.wanted && (transaction.is_snapshot || options_.actions.has(change.op)) &&
         of(*change.table).wanted;
}

bool Describer::wants(const Message& message) const {
  return options_.wants_prefix(context_.encoding.to_utf8(message.prefix));
}

const TableText& Describer::of(Table& table) {
  Annotation& annotation = table.annotation ? *table.annotation : table.annotation.emplace();
  if (const auto* known = std::any_cast<TableText>(&annotation.formatted)) return *known;
  const Encoding& encoding = context_.encoding;
  auto& text = annotation.formatted.emplace<TableText>();
  text.wanted =
      options_.wants_table(encoding.to_utf8(table.name.schema), encoding.to_utf8(table.name.name));
  if (!text.wanted) return text;

  const TableHistory* history = context_.schema.find(table.oid);
  for (const Column& column : table.columns) {
    const CatalogColumn* in_catalog = history != nullptr ? history->column(column.number) : nullptr;
    text.columns.push_back(describe(column, in_catalog, annotation.key_is_deferrable));
    text.has_primary_key = text.has_primary_key || text.columns.back().in_primary_key;
    if (column.hidden && column.in_identity && !table.full_identity) {
      context_.warnings.warn(fmt::format(
          "{} hides a part of the replica identity of \"{}\", so its updates and deletes do not "
          "identify one row",
          column.excluded ? "--exclude-column" : "--column", encoding.to_utf8(table.name.name)));
    }
  }
  return text;
}

ColumnText Describer::describe(const Column& column, const CatalogColumn* in_catalog,
                               bool key_is_deferrable) const {
  const CatalogColumn known =
      in_catalog != nullptr ? *in_catalog
                            : CatalogColumn{.number = static_cast<std::int16_t>(column.index + 1)};
  const TypeName type = options_.types ? type_name(column) : TypeName{.oid = column.type_oid};
  // Only format 1 lets a domain's base type decide more than the name, or heeds include-typmod.
  const Oid oid = options_.version == 1 ? type.oid : column.type_oid;
  const Type value_type = type_by_oid(oid);
  ColumnText text{
      .name = json_string(column.name),
      .type = type_string(options_.typmod || options_.version == 2 ? type.in_sql : type.in_catalog),
      .type_oid = options_.version == 1 ? std::to_string(oid)
                                        : std::to_string(static_cast<std::int32_t>(oid)),
      .position = std::to_string(known.number),
      .optional = known.not_null ? "false" : "true",
      .default_value = known.default_value.empty() ? "null" : json_string(known.default_value),
      .kind = value_type.array ? Kind::text : value_type.kind,
      .in_primary_key = column.in_primary_key && !column.hidden && !key_is_deferrable};
  text.opening = R"({"name":)" + text.name;
  if (options_.types) text.opening += R"(,"type":)" + text.type;
  if (options_.type_oids) text.opening += R"(,"typeoid":)" + text.type_oid;
  return text;
}

TypeName Describer::type_name(const Column& column) const {
  const CatalogType* in_catalog = context_.schema.type_of(column);
  if (in_catalog == nullptr)
    return {column.type_oid, column.name_of_dropped_type(), column.base_type.name};
  return options_.domain_data_type ? in_catalog->base.value_or(in_catalog->own) : in_catalog->own;
}

TransactionText Describer::of(const Transaction& transaction) {
  std::uint32_t origin = 0;
  if (transaction.origin && (options_.origin || !options_.filtered_origins.empty())) {
    origin = context_.schema.origin_id(*transaction.origin);
  }
  return {.wanted = origin == 0 || std::ranges::count(options_.filtered_origins, origin) == 0,
          .is_snapshot = transaction.is_snapshot,
          .xid = std::to_string(transaction.xid.value_or(0)),
          .timestamp = options_.timestamp ? timestamp(transaction.time.value_or(Time{})) : "",
          .origin = std::to_string(origin)};
}

std::string Describer::timestamp(Time time) const {
  using namespace std::chrono;
  const seconds offset = context_.schema.utc_offset(time);
  std::string text = date_and_time(time + offset, ' ');
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  const hh_mm_ss zone{offset};
  text += fmt::format("{}{:02}", zone.is_negative() ? '-' : '+', zone.hours().count());
  if (offset % 1h != 0s) text += fmt::format(":{:02}", zone.minutes().count());
  if (offset % 1min != 0s) text += fmt::format(":{:02}", zone.seconds().count());
  return json_string(text);
}

void append_cell_value(std::string& out, const Cell& cell, const ColumnText& column,
                       const Options& options, LongValues* long_values) {
  const Kind kind = column.kind;
  const bool is_number = kind == Kind::number || kind == Kind::wide_number || kind == Kind::oid;
  if (cell.state == Cell::State::null) {
    out += "null";
  } else if (is_number && !options.numbers_as_strings) {
    out += is_finite(cell.text) ? cell.text : "null";
  } else if (kind == Kind::boolean) {
    out += cell.text == "t" ? "true" : "false";
  } else {
    // The plugin drops what it takes to be "\x", whatever bytea_output is.
    const std::size_t dropped = kind == Kind::bytea ? 2 : 0;
    append_string(out, cell.text.substr(std::min(dropped, cell.text.size())), long_values);
  }
}

std::string_view content_of(const Message& message) {
  return message.content.substr(0, message.content.find('\0'));
}

}  // namespace walcat::format::wal2json
