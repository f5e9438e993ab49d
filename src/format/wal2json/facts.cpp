#include "walcat/format/wal2json/facts.hpp"

#include <algorithm>

#include "walcat/base/log.hpp"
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

bool Facts::wants(const Change& change, const TransactionText& transaction) {
  if (!transaction.wanted) return false;
  const Table& table = *change.table;
  auto& [version, wanted] = wanted_tables_[table.oid];
  if (version != table.version) {
    version = table.version;
    wanted = options_.wants_table(encoding_.to_utf8(table.name.schema),
                                  encoding_.to_utf8(table.name.name));
  }
  // A snapshot's rows only look like inserts.
  return wanted && (transaction.is_snapshot || options_.actions.has(change.op));
}

bool Facts::wants(const Message& message) const {
  return options_.wants_prefix(encoding_.to_utf8(message.prefix));
}

const TableText& Facts::of(const Table& table) {
  TableText& known = tables_[table.oid];
  if (known.version == table.version) return known;

  // Prefer the stream's primary key to the catalog's, because it is the key at the time of the
  // change.
  const bool key_in_stream =
      table.default_identity && std::ranges::any_of(table.columns, &Column::in_identity);
  const bool needs_columns = options_.column_positions || options_.not_null || options_.defaults ||
                             (options_.primary_key && !key_in_stream);
  const bool has_own_types = std::ranges::any_of(
      table.columns, [](const Column& column) { return !column.base_type.name.empty(); });
  if (needs_columns || (options_.types && has_own_types)) catalog_.await_definition(table);
  const auto catalog =
      needs_columns ? catalog_.columns(table.oid, options_.defaults) : std::vector<ColumnFacts>{};

  TableText text{.version = table.version};
  for (const Column& column : table.columns) {
    ColumnText& described =
        text.columns.emplace_back(describe(column, facts_of(column, table, catalog)));
    if (key_in_stream) described.in_primary_key = column.in_identity;
    if (column.hidden && column.in_identity && !table.full_identity) {
      log::warn(
          "--exclude-column hides a part of the replica identity of \"{}\", so its updates and "
          "deletes do not identify one row",
          encoding_.to_utf8(table.name.name));
    }
    described.in_primary_key = described.in_primary_key && !column.hidden;
    text.has_primary_key = text.has_primary_key || described.in_primary_key;
  }
  return known = std::move(text);
}

ColumnText Facts::describe(const Column& column, const ColumnFacts* facts) {
  const ColumnFacts known = facts != nullptr ? *facts : ColumnFacts{.position = column.index + 1};
  const TypeName type = options_.types ? type_name(column) : TypeName{.oid = column.type_oid};
  // Only format 1 lets a domain's base type decide more than the name, or heeds include-typmod.
  const Oid oid = options_.version == 1 ? type.oid : column.type_oid;
  const Type value_type = type_by_oid(oid);
  return {
      .name = json_string(column.name),
      .type = type_string(options_.typmod || options_.version == 2 ? type.in_sql : type.in_catalog),
      .type_oid = options_.version == 1 ? std::to_string(oid)
                                        : std::to_string(static_cast<std::int32_t>(oid)),
      .position = std::to_string(known.position),
      .optional = known.not_null ? "false" : "true",
      .default_value = known.default_value ? json_string(*known.default_value) : "null",
      .kind = value_type.array ? Kind::text : value_type.kind,
      .in_primary_key = known.in_primary_key && !known.key_is_deferrable};
}

TypeName Facts::type_name(const Column& column) {
  const std::pair key{column.type_oid, column.type_modifier};
  if (const auto found = built_in_types_.find(key); found != built_in_types_.end()) {
    return found->second;
  }
  const auto facts = catalog_.type(column.type_oid, column.type_modifier);
  const auto& [schema, name] = column.base_type;
  if (!facts) return {column.type_oid, schema == "pg_catalog" ? name : schema + "." + name, name};
  if (name.empty()) built_in_types_[key] = facts->own;
  return options_.domain_data_type ? facts->base.value_or(facts->own) : facts->own;
}

TransactionText Facts::of(const Transaction& transaction) {
  std::uint32_t origin = 0;
  if (transaction.origin && (options_.origin || !options_.filtered_origins.empty())) {
    std::uint32_t& id = origins_[*transaction.origin];
    if (id == 0) id = catalog_.origin_id(*transaction.origin).value_or(0);
    origin = id;
  }
  return {.wanted = origin == 0 || std::ranges::count(options_.filtered_origins, origin) == 0,
          .is_snapshot = transaction.is_snapshot,
          .xid = std::to_string(transaction.xid.value_or(0)),
          .timestamp = options_.timestamp ? timestamp(transaction.time.value_or(Time{})) : "",
          .origin = std::to_string(origin)};
}

std::string Facts::timestamp(Time time) {
  using namespace std::chrono;
  // Clocks are changed on the quarter hour.
  const Time quarter = floor<duration<std::int64_t, std::ratio<900>>>(time);
  if (!utc_offset_ || utc_offset_->first != quarter) {
    utc_offset_.emplace(quarter, catalog_.utc_offset(quarter));
  }
  const seconds offset = utc_offset_->second;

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
                       const Options& options) {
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
    append_string(out, cell.text.substr(std::min(dropped, cell.text.size())));
  }
}

std::string_view content_of(const Message& message) {
  return message.content.substr(0, message.content.find('\0'));
}

}  // namespace walcat::format::wal2json
