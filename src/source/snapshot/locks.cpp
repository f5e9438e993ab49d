#include "walcat/source/snapshot/locks.hpp"

#include <map>
#include <ranges>

#include <fmt/format.h>

#include "walcat/base/error.hpp"

namespace walcat::source::snapshot {
namespace {

// The catalog is read as of the snapshot, and the functions look at what is there now. After a
// TRUNCATE or a rewrite, an older snapshot sees an empty table.
constexpr const char* disturbed_tables_query = R"(
  SELECT c.oid, c.relkind = 'r' AND c.relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid)
           OR c.oid::regclass::text <> format('%I.%I', n.nspname, c.relname) AS disturbed
  FROM unnest('{{{}}}'::oid[]) locked (oid) JOIN pg_class c ON c.oid = locked.oid
  JOIN pg_namespace n ON n.oid = c.relnamespace)";

constexpr const char* parents_query = R"(
  SELECT oid, (SELECT relid::oid FROM pg_partition_ancestors(oid) OFFSET 1 LIMIT 1) AS parent
  FROM pg_class WHERE relkind IN ('r', 'p'))";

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

void take_locks(pg::Connection& connection, const std::vector<Part>& parts) {
  std::vector<std::string_view> names;
  for (const Part& part : parts) {
    for (const catalog::Relation* member : part.source.members()) {
      if (part.is_direct) names.emplace_back(member->in_sql);
    }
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
  for (const Part& part : parts) {
    if (part.is_direct) continue;
    const pg::Result result =
        connection.execute(fmt::format("SELECT {} LIMIT 0", part.root.clause()));
    if (!result.succeeded()) throw_unreadable(part.source.table->in_sql, result);
  }
}

}  // namespace

void lock_tables(pg::Connection& connection, const std::vector<Part>& parts) {
  take_locks(connection, parts);
  std::map<change::Oid, const Part*> owners;
  for (const Part& part : parts) {
    for (const catalog::Relation* member : part.source.members()) owners[member->oid] = &part;
  }
  const std::string oids = fmt::to_string(fmt::join(owners | std::views::keys, ","));
  for (const std::string& query :
       {fmt::format(disturbed_tables_query, oids), fmt::format(disturbed_columns_query, oids)}) {
    const pg::Result rows = connection.query(query, "read the catalog");
    for (int row = 0; row < rows.rows(); ++row) {
      if (rows.is_true("disturbed", row))
        throw disturbed(owners.at(rows.oid("oid", row))->source.table->in_sql);
    }
  }
}

void require_same_parents(pg::Connection& connection, const pg::Survey& survey) {
  const pg::Result rows = connection.query(parents_query, "read the catalog");
  for (int row = 0; row < rows.rows(); ++row) {
    const auto table = survey.catalog().table(rows.oid("oid", row));
    if (table && rows.oid("parent", row) != (table->is_detaching ? 0 : table->parent) &&
        table->is_publishable() && survey.is_wanted(*table))
      throw disturbed(table->in_sql);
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
