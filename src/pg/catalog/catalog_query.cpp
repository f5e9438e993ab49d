#include "walcat/pg/catalog/catalog_query.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/catalog/catalog_sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::pg {
namespace {

using change::CatalogColumn;
using change::Oid;
using change::Xid;

/// Reads the rows of the statements in catalog_sql.hpp.
class CatalogRows {
 public:
  CatalogRows(Xid xmax, const Encoding& encoding) : xmax_(xmax), encoding_(encoding) {}

  change::CatalogTable table(const Result& rows, int row) const {
    change::CatalogTable table{.oid = rows.oid("oid", row),
                               .created_by = writer(rows.value("created_by", row)),
                               .partitioned = rows.is_true("partitioned", row),
                               .has_children = rows.is_true("has_children", row),
                               .identity = rows.value("relreplident", row)[0],
                               .has_column_list = rows.is_true("has_column_list", row),
                               .columns = columns(rows.value("columns", row))};
    for (const std::string& base : value::split_array(rows.value("bases", row)))
      table.bases.insert(parse_number<Oid>(base).value_or(0));
    const auto later_writer = [&](const char* column) {
      const Xid xid = writer(rows.value(column, row));
      return xid != table.created_by ? xid : 0;
    };
    change::Definition& definition = table.definition;
    definition.name = {text(rows, "nspname", row), text(rows, "relname", row)};
    definition.named_by = later_writer("named_by");
    definition.parent = rows.oid("inhparent", row);
    definition.placed_by =
        definition.parent != 0 ? later_writer("attached_by") : detacher_of(table);
    definition.primary_key = key_columns(rows.value("conkey", row));
    definition.key_is_deferrable = rows.is_true("condeferrable", row);
    definition.keyed_by = later_writer("keyed_by");
    const Xid schema_writer = writer(rows.value("schema_changed_by", row));
    if (earlier(table.created_by, schema_writer) == table.created_by)
      table.schema_changed_by = later_writer("schema_changed_by");
    return table;
  }

  change::CatalogType type(const Result& rows, int row) const {
    using enum change::CatalogType::JsonCast;
    change::CatalogType type;
    type.own = {rows.oid("oid", row), text(rows, "in_sql", row), text(rows, "typname", row)};
    type.schema = text(rows, "nspname", row);
    type.without_modifier = text(rows, "without_modifier", row);
    if (const auto base = rows.number<Oid>("base", row))
      type.base = {*base, text(rows, "base_in_sql", row), text(rows, "base_name", row)};
    type.base_modifier = rows.number<std::int32_t>("typtypmod", row).value_or(-1);
    type.not_null = rows.is_true("typnotnull", row);
    type.is_enum = rows.is_true("is_enum", row);
    type.labels = value::split_array(text(rows, "labels", row));
    type.money_digits = rows.number<std::size_t>("money_digits", row).value_or(0);
    type.element = rows.oid("element", row);
    type.delimiter = rows.value("typdelim", row)[0];
    type.is_composite = rows.is_true("is_composite", row);
    type.fields = columns(rows.value("fields", row));
    if (const std::string cast = rows.value("json_cast", row); !cast.empty())
      type.json_cast = cast == "hstore_to_json" ? hstore : other;
    return type;
  }

  change::UniqueKey unique_key(const Result& rows, int row) const {
    return {key_columns(rows.value("columns", row)), writer(rows.value("made_by", row)),
            rows.is_true("is_partial", row)};
  }

 private:
  std::string text(const Result& rows, const char* column, int row) const {
    return encoding_.to_utf8(rows.value(column, row));
  }

  static change::KeyColumns key_columns(std::string_view array) {
    change::KeyColumns columns;
    for (const std::string& number : value::split_array(array))
      columns.push_back(parse_number<std::int16_t>(number).value_or(0));
    return columns;
  }

  /// 0 is earlier than any.
  static Xid earlier(Xid a, Xid b) { return a == 0 || (b != 0 && change::precedes(a, b)) ? a : b; }

  /// DETACH PARTITION leaves no row of its own, but writes that of every column.
  static Xid detacher_of(const change::CatalogTable& table) {
    std::optional<Xid> first;
    for (const CatalogColumn& column : table.columns) {
      if (!column.dropped) first = earlier(first.value_or(column.changed_by), column.changed_by);
    }
    return first.value_or(0);
  }

  /// A frozen row keeps its xmin, which may by now seem to lie in the future.
  Xid writer(std::string_view xmin) const {
    constexpr Xid first_normal_xid = 3;
    const Xid xid = parse_number<Xid>(xmin).value_or(0);
    return xid >= first_normal_xid && change::precedes(xid, xmax_) ? xid : 0;
  }

  std::vector<CatalogColumn> columns(std::string_view array) const {
    const std::vector<std::string> elements = value::split_array(array);
    std::vector<CatalogColumn> found;
    found.reserve(elements.size());
    for (const std::string& element : elements)
      found.push_back(column_from(value::split_row(element)));
    return found;
  }

  CatalogColumn column_from(const std::vector<value::Field>& fields) const {
    const auto field = [&](std::size_t index) { return fields.at(index).value_or(""); };
    const bool dropped = field(4) == "t";
    return {.number = parse_number<std::int16_t>(field(0)).value_or(0),
            .name = dropped ? "" : encoding_.to_utf8(field(1)),
            .name_bytes = field(1),
            .type_oid = parse_number<Oid>(field(2)).value_or(0),
            .type_modifier = parse_number<std::int32_t>(field(3)).value_or(-1),
            .dropped = dropped,
            .not_null = field(5) == "t",
            .in_identity = field(6) == "t",
            .generated = field(7)[0],
            .changed_by = writer(field(8)),
            .default_value = encoding_.to_utf8(field(9))};
  }

  Xid xmax_;
  const Encoding& encoding_;
};

std::vector<Result> run_statements(Connection& connection, const change::CatalogRequest& request) {
  constexpr const char* nothing = "SELECT WHERE false";
  const int version = connection.server_version();
  const std::vector<std::string> statements{
      request.needs.standard_styles ? value::standard_styles(/*local=*/true) : nothing,
      catalog_sql::overview(),
      catalog_sql::tables(request, version),
      catalog_sql::listing(connection.quote(request.digest)),
      request.needs.types ? catalog_sql::types(request) : nothing,
      request.needs.origins ? "SELECT roname, roident FROM pg_replication_origin" : nothing,
      request.utc_offsets_from ? catalog_sql::utc_offsets(*request.utc_offsets_from) : nothing,
      request.needs.unique_keys ? catalog_sql::unique_keys() : nothing,
      catalog_sql::ending(request.awaited)};
  const bool needs_transaction = connection.is_idle();
  std::vector<Result> results = connection.execute_all(
      fmt::format("{}{}{}",
                  needs_transaction ? "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" : "",
                  fmt::join(statements, ";"), needs_transaction ? "; COMMIT" : ""),
      "read the catalog");
  if (results.size() == statements.size() && results.back().succeeded()) return results;
  throw Error{ErrorKind::server, "could not read the catalog: " +
                                     (results.empty() ? "" : results.back().error_message())};
}

}  // namespace

change::CatalogUpdate read_catalog(Connection& connection, const change::CatalogRequest& request) {
  const std::vector<Result> results = run_statements(connection, request);
  const Result& overview = results[1];
  const Result& tables = results[2];
  const Result& listing = results[3];
  const Result& types = results[4];
  const Result& origins = results[5];
  const Result& offsets = results[6];
  const Result& unique_keys = results[7];
  const Result& ending = results[8];

  change::CatalogUpdate update;
  update.position = ending.lsn("wal_end");
  update.time += std::chrono::microseconds{overview.number<std::int64_t>("now").value_or(0)};
  update.visibility = change::Visibility::parse(overview.value("snapshot"));
  update.digest = overview.value("digest");
  update.awaited_has_no_ddl = ending.is_true("awaited_has_no_ddl");
  update.cost = std::chrono::microseconds{ending.number<std::int64_t>("microseconds").value_or(0)};

  const Encoding encoding = connection.server_encoding();
  const CatalogRows reader{update.visibility.xmax, encoding};
  for (int row = 0; row < tables.rows(); ++row) update.tables.push_back(reader.table(tables, row));
  if (update.digest != request.digest) {
    auto& all_tables = update.all_tables.emplace();
    for (int row = 0; row < listing.rows(); ++row)
      all_tables[listing.oid("oid", row)] = listing.is_true("has_key", row);
  }
  for (int row = 0; row < types.rows(); ++row) {
    change::CatalogType type = reader.type(types, row);
    const change::TypeKey key{type.own.oid,
                              types.number<std::int32_t>("modifier", row).value_or(-1)};
    update.types.emplace(key, std::move(type));
  }
  for (int row = 0; row < unique_keys.rows(); ++row)
    update.unique_keys[unique_keys.oid("oid", row)] = reader.unique_key(unique_keys, row);
  for (int row = 0; row < origins.rows(); ++row)
    update.origins[encoding.to_utf8(origins.value("roname", row))] =
        origins.number<std::uint32_t>("roident", row).value_or(0);
  for (int row = 0; row < offsets.rows(); ++row) {
    const change::QuarterHours quarter{offsets.number<std::int64_t>("quarter", row).value_or(0)};
    update.utc_offsets[quarter] =
        std::chrono::seconds{offsets.number<int>("east", row).value_or(0)};
  }
  return update;
}

}  // namespace walcat::pg
