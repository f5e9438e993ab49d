#include "walcat/source/snapshot/locks.hpp"

#include <map>

#include <fmt/format.h>

#include "walcat/base/error.hpp"

namespace walcat::source::snapshot {
namespace {

// The catalog is read as of the snapshot, and the functions look at what is there now. After a
// TRUNCATE or a rewrite, an older snapshot sees an empty table.
constexpr const char* disturbed_tables_query = R"(
  SELECT c.oid, CASE WHEN c.relkind = 'r' THEN greatest(c.reltuples, 0)::int8 END AS rows,
         c.relkind = 'r' AND c.relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid)
           OR c.oid::regclass::text <> format('%I.%I', n.nspname, c.relname) AS disturbed
  FROM unnest('{{{}}}'::oid[]) locked (oid) JOIN pg_class c ON c.oid = locked.oid
  JOIN pg_namespace n ON n.oid = c.relnamespace)";

constexpr const char* moved_tables_query = R"(
  SELECT c.oid FROM pg_class c
  WHERE c.relkind IN ('r', 'p')
    AND {} IS DISTINCT FROM (SELECT relid::oid FROM pg_partition_ancestors(c.oid) OFFSET 1 LIMIT 1))";

// Otherwise another column may have taken over a name.
constexpr const char* disturbed_columns_query = R"(
  SELECT attrelid AS oid, true AS disturbed
  FROM unnest('{{{}}}'::oid[]) locked (oid), LATERAL (
    SELECT * FROM pg_attribute WHERE attrelid = locked.oid AND attnum > 0 AND NOT xmax = '0' OFFSET 0) written
  WHERE attname <> (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3])";

Error disturbed(const std::string& table) {
  return {
      ErrorKind::snapshot_disturbed,
      fmt::format("table {} was truncated, rewritten or altered just after the snapshot was taken",
                  table)};
}

/// The query was made from the catalog as it was, so what it names has gone since.
bool has_gone(const pg::Result& result) { return result.is_invalid_query(); }

void take_locks(pg::Connection& connection, const std::vector<Selected>& all) {
  std::vector<std::string_view> names;
  for (const Selected& selected : all) {
    if (!selected.is_direct) continue;
    names.emplace_back(selected.table->in_sql);
    for (const pg::UserTable* partition : selected.partitions)
      names.emplace_back(partition->in_sql);
  }
  if (!names.empty()) {
    const pg::Result result = connection.execute(
        fmt::format("LOCK TABLE ONLY {} IN ACCESS SHARE MODE", fmt::join(names, ", ONLY ")));
    if (!result.succeeded()) {
      throw Error{has_gone(result) ? ErrorKind::snapshot_disturbed : ErrorKind::server,
                  "could not lock the tables: " + result.error_message()};
    }
  }
  // LOCK TABLE takes a right on the whole table, and a query only one on a column.
  for (const Selected& selected : all) {
    if (selected.is_direct) continue;
    const pg::Result result = connection.execute(fmt::format(
        "SELECT {} LIMIT 0", Relation{*selected.table, selected.conditions}.from_clause()));
    if (!result.succeeded()) throw_unreadable(selected.table->in_sql, result);
  }
}

}  // namespace

std::uint64_t lock_tables(pg::Connection& connection, const std::vector<Selected>& all) {
  take_locks(connection, all);

  std::map<change::Oid, const Selected*> owners;
  for (const Selected& selected : all) {
    owners[selected.table->oid] = &selected;
    for (const pg::UserTable* partition : selected.partitions) owners[partition->oid] = &selected;
  }
  std::string oids;
  for (const auto& [oid, owner] : owners) oids += fmt::format("{}{}", oids.empty() ? "" : ",", oid);

  std::uint64_t estimated_rows = 0;
  for (const std::string& query :
       {fmt::format(disturbed_tables_query, oids), fmt::format(disturbed_columns_query, oids)}) {
    const pg::Result rows = connection.query(query, "read the catalog");
    for (int row = 0; row < rows.rows(); ++row) {
      if (rows.is_true("disturbed", row))
        throw disturbed(owners.at(rows.oid("oid", row))->table->in_sql);
      estimated_rows += rows.number<std::uint64_t>("rows", row).value_or(0);
    }
  }
  return estimated_rows;
}

void require_same_parents(pg::Connection& connection, const pg::UserTables& tables,
                          const change::FilterSettings& filter) {
  const pg::Result rows = connection.query(
      fmt::format(moved_tables_query, pg::parent_sql(connection)), "read the catalog");
  const pg::TablesByOid by_oid = pg::index_by_oid(tables);
  for (int row = 0; row < rows.rows(); ++row) {
    const auto moved = by_oid.find(rows.oid("oid", row));
    if (moved != by_oid.end() && moved->second->lineage.is_wanted(filter))
      throw disturbed(moved->second->in_sql);
  }
}

void throw_unreadable(const std::string& table, const pg::Result& result) {
  const std::string message =
      fmt::format("cannot take a snapshot of table {}: {}", table, result.error_message());
  if (result.sqlstate() == pg::sqlstate::insufficient_privilege) {
    const bool policy = result.error_field(PG_DIAG_SOURCE_FILE) == "rls.c";
    throw Error{ErrorKind::refused, message,
                fmt::format("{}, or leave the table out with --exclude-table.",
                            policy ? "Give the role BYPASSRLS, or add --enable-row-security to "
                                     "take the rows that it may see"
                                   : "Grant the role SELECT on it and USAGE on its schema")};
  }
  throw has_gone(result) ? disturbed(table) : Error{ErrorKind::server, message};
}

}  // namespace walcat::source::snapshot
