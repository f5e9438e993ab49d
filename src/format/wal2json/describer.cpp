#include "walcat/format/wal2json/describer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/value/number.hpp"
#include "walcat/value/time.hpp"

namespace walcat::format::wal2json {
namespace {

using namespace change;
using Kind = value::Type::Kind;

/// The plugin lets the quotes of a name such as "char" serve as those of the JSON string.
std::string type_string(std::string_view name) {
  const bool quoted = name.starts_with('"') && name.find('"', 1) == name.size() - 1;
  return json_string(quoted ? name.substr(1, name.size() - 2) : name);
}

}  // namespace

bool Describer::wants(const Change& change, const TransactionText& transaction) {
  // A snapshot's rows come as inserts, but the option "actions" does not apply to them.
  const Table& table = *change.table;
  if (!transaction.wanted || !(transaction.is_snapshot || options_.actions.has(change.op)) ||
      !of(table).wanted)
    return false;
  if (change.op == Op::insert || table.full_identity) return true;
  for (const Cell& cell : change.before()) {
    if (!cell.is_lossy || !cell.column->in_identity) continue;
    throw Error{
        ErrorKind::refused,
        fmt::format(
            "{} has bytes that cannot be converted to UTF-8, so this {} would not identify its row",
            column_subject(table, *cell.column), name_of(change.op)),
        "Say with --encoding what a SQL_ASCII database holds, or use --format=json, which keeps "
        "the bytes."};
  }
  return true;
}

bool Describer::wants(const Message& message) const {
  return options_.wants_prefix(std::string{message.prefix});
}

const TableText& Describer::of(const Table& table) {
  return tables_.of(table, [&] { return describe(table); });
}

TableText Describer::describe(const Table& table) const {
  const QualifiedName& name = encoding_ ? table.name_bytes : table.name;
  TableText text{.wanted = options_.wants_table(table.name.schema, table.name.name),
                 .schema = json_string(name.schema),
                 .name = json_string(name.name)};
  if (!text.wanted) return text;

  for (const Column& column : table.columns) {
    text.columns.push_back(describe(column));
    text.has_primary_key = text.has_primary_key || text.columns.back().in_primary_key;
    if (column.hidden && column.in_identity && !table.full_identity) {
      context_.warnings.warn(fmt::format(
          "{} hides a part of the replica identity of \"{}\", so its updates and deletes do not "
          "identify one row",
          column.excluded ? "--exclude-column" : "--column", table.name.name));
    }
  }
  return text;
}

ColumnText Describer::describe(const Column& column) const {
  const catalog::Column known = column.in_catalog != nullptr
                                    ? *column.in_catalog
                                    : catalog::Column{static_cast<std::int16_t>(column.index + 1)};
  const catalog::DataType* found = options_.types ? context_.type_of(column) : nullptr;
  if (found != nullptr && found->base && options_.domain_data_type)
    found = context_.catalog().type(found->base->first, found->base->second);
  const catalog::DataType dropped{column.type_oid, column.base_type, column.name_of_dropped_type()};
  const catalog::DataType& type = found != nullptr ? *found : dropped;
  // With include-domain-data-type, format 2 takes only the name from a domain's base type, and
  // format 1 also the OID and the form of the values. Only format 1 heeds include-typmod.
  const Oid oid = options_.version == 1 ? type.oid : column.type_oid;
  const value::Type value_type = value::type_by_oid(oid);
  const std::string default_value = column.shown(known.default_value());
  ColumnText text{.name = json_string(encoding_ ? column.name_bytes : column.name),
                  .type = type_string(options_.typmod || options_.version == 2 ? type.with_modifier
                                                                               : type.name.name),
                  .type_oid = options_.version == 1
                                  ? std::to_string(oid)
                                  : std::to_string(static_cast<std::int32_t>(oid)),
                  .position = std::to_string(known.number),
                  .optional = known.not_null ? "false" : "true",
                  .default_value = default_value.empty() ? "null" : json_string(default_value),
                  .kind = value_type.array ? Kind::text : value_type.kind,
                  .in_primary_key = column.in_primary_key && !column.hidden};
  if (encoding_) {
    text.type = encoding_->from_utf8(text.type);
    text.default_value = encoding_->from_utf8(text.default_value);
  }
  text.opening = R"({"name":)" + text.name;
  if (options_.types) text.opening += R"(,"type":)" + text.type;
  if (options_.type_oids) text.opening += R"(,"typeoid":)" + text.type_oid;
  return text;
}

TransactionText Describer::of(const Transaction& transaction) {
  std::uint32_t origin = 0;
  if (transaction.origin && (options_.origin || !options_.filtered_origins.empty())) {
    origin = context_.tracker.origin_id(*transaction.origin);
  }
  return {.wanted = origin == 0 || std::ranges::count(options_.filtered_origins, origin) == 0,
          .is_snapshot = transaction.is_snapshot,
          .xid = std::to_string(transaction.xid.value_or(0)),
          .timestamp = options_.timestamp ? timestamp(transaction.time.value_or(Time{})) : "",
          .origin = std::to_string(origin)};
}

std::string Describer::timestamp(Time time) const {
  using namespace std::chrono;
  const seconds offset = context_.tracker.utc_offset(time);
  std::string text;
  append_iso_timestamp(text, value::Timestamp::of((time + offset).time_since_epoch().count()), ' ');
  const hh_mm_ss zone{offset};
  text += fmt::format("{}{:02}", zone.is_negative() ? '-' : '+', zone.hours().count());
  if (offset % 1h != 0s) text += fmt::format(":{:02}", zone.minutes().count());
  if (offset % 1min != 0s) text += fmt::format(":{:02}", zone.seconds().count());
  return json_string(text);
}

void Describer::append_value(std::string& out, const Cell& cell, const ColumnText& column,
                             LongValues* long_values) const {
  const Kind kind = column.kind;
  const bool is_number = kind == Kind::number || kind == Kind::wide_number || kind == Kind::oid;
  if (cell.state == Cell::State::null) {
    out += "null";
  } else if (is_number && !options_.numbers_as_strings) {
    out += value::is_finite(cell.text) ? cell.text : "null";
  } else if (kind == Kind::boolean) {
    out += cell.text == "t" ? "true" : "false";
  } else {
    // The plugin drops a bytea's first two characters as "\x", whatever bytea_output is.
    const std::size_t dropped = kind == Kind::bytea ? 2 : 0;
    const std::string_view text = encoding_ ? cell.bytes : cell.text;
    append_string(out, text.substr(std::min(dropped, text.size())), long_values);
  }
}

}  // namespace walcat::format::wal2json
