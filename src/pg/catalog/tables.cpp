#include "walcat/pg/catalog/tables.hpp"

#include <map>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::pg {
namespace {

using change::Oid;

constexpr const char* tables_query = R"(
  SELECT c.oid, n.nspname, c.relname, c.oid::regclass AS in_sql, c.relkind = 'p' AS partitioned,
         {} AS parent, {} AS bases,
         c.relreplident = 'f' OR i.indexrelid IS NOT NULL AS identified,
         c.relreplident = 'f' AS full_identity, NOT i.indimmediate AS deferrable, {} AS generated
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid
    AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
  WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p'
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  ORDER BY n.nspname, c.relname)";

constexpr const char* generated_in_identity = R"(
  EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> ''
          AND (c.relreplident = 'f' OR attnum = ANY (i.indkey[:i.indnkeyatts - 1]))))";

IdentityDefect defect_of(const Result& rows, int row) {
  using enum IdentityDefect;
  if (!rows.is_true("identified", row)) return missing;
  if (rows.is_true("deferrable", row)) return deferrable;
  return rows.is_true("generated", row) ? generated : none;
}

}  // namespace

std::string parent_sql(const Connection& connection) {
  return fmt::format(
      "(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition{})",
      connection.server_version() >= since::concurrent_detach ? " AND NOT inhdetachpending" : "");
}

change::QualifiedName table_name(const Result& rows, int row, const Encoding& encoding) {
  return {encoding.to_utf8(rows.value("nspname", row)),
          encoding.to_utf8(rows.value("relname", row))};
}

UserTables list_tables(Connection& connection, const Encoding& encoding) {
  const Result rows =
      connection.query(fmt::format(tables_query, parent_sql(connection), bases_sql,
                                   connection.server_version() >= since::published_generated_columns
                                       ? generated_in_identity
                                       : "false"),
                       "list the tables");
  const auto name_at = [&](int row) { return table_name(rows, row, encoding); };
  std::map<std::string, int> row_of;
  for (int row = 0; row < rows.rows(); ++row) row_of[rows.value("oid", row)] = row;

  UserTables tables;
  for (int row = 0; row < rows.rows(); ++row) {
    std::vector<Oid> ancestors;
    std::vector<change::QualifiedName> ancestor_names;
    for (auto up = row_of.find(rows.value("parent", row)); up != row_of.end();
         up = row_of.find(rows.value("parent", up->second))) {
      ancestors.push_back(rows.oid("oid", up->second));
      ancestor_names.push_back(name_at(up->second));
    }
    UserTable& table = tables.emplace_back(
        UserTable{.oid = rows.oid("oid", row),
                  .name = name_at(row),
                  .name_bytes = {rows.value("nspname", row), rows.value("relname", row)},
                  .in_sql = rows.value("in_sql", row),
                  .partitioned = rows.is_true("partitioned", row),
                  .full_identity = rows.is_true("full_identity", row),
                  .defect = defect_of(rows, row),
                  .ancestors = std::move(ancestors),
                  .lineage = {name_at(row), ancestor_names}});
    for (std::vector pending{row}; !pending.empty();) {
      const std::string bases = rows.value("bases", pending.back());
      pending.pop_back();
      for (const std::string& oid : value::split_array(bases)) {
        const auto base = row_of.find(oid);
        if (base == row_of.end() || !table.bases.insert(rows.oid("oid", base->second)).second)
          continue;
        table.lineage.add(name_at(base->second), change::Lineage::When::inherited);
        pending.push_back(base->second);
      }
    }
  }
  return tables;
}

TablesByOid index_by_oid(const UserTables& tables) {
  TablesByOid by_oid;
  for (const UserTable& table : tables) by_oid[table.oid] = &table;
  return by_oid;
}

std::string name_some(std::span<const std::string> names) {
  constexpr std::size_t most = 20;
  if (names.size() <= most) return fmt::to_string(fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.first(most), ", "), names.size() - most);
}

std::string name_some(const std::vector<const UserTable*>& tables, const Encoding& encoding) {
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const UserTable* table : tables) names.push_back(encoding.to_utf8(table->in_sql));
  return name_some(names);
}

}  // namespace walcat::pg
