#include "walcat/pg/catalog/catalog_sql.hpp"

#include <chrono>

#include <fmt/core.h>

#include "walcat/base/server_version.hpp"
#include "walcat/pg/catalog/tables.hpp"
#include "walcat/pg/client/wal_end.hpp"

namespace walcat::pg::catalog_sql {
namespace {

constexpr const char* is_user_table = R"(
  c.relkind IN ('r', 'p', 'm') AND c.relpersistence <> 't'
  AND c.relnamespace NOT IN (
    SELECT oid FROM pg_namespace WHERE nspname IN ('pg_catalog', 'information_schema')))";

// A dropped table or key leaves no row to find, but changes this.
constexpr const char* digest_query = R"(
  SELECT count(*) || '/' || coalesce(sum(oid::int8), 0) FROM (
    SELECT c.oid FROM pg_class c WHERE {}
    UNION ALL SELECT oid FROM pg_constraint WHERE contype = 'p') objects)";

// A default names no column, and given the table, pg_get_expr() would wait for a lock on it.
constexpr const char* default_query = R"(
  (SELECT pg_get_expr(adbin, 0) FROM pg_attrdef WHERE (adrelid, adnum) = (c.oid, a.attnum) AND {} = ''))";

// Each element is read by column_from() in catalog_query.cpp.
constexpr const char* columns_array = R"(
  ARRAY(SELECT ROW(a.attnum, a.attname, a.atttypid, a.atttypmod, a.attisdropped, a.attnotnull,
                   a.attnum = ANY ({identity}), {generated},
                   CASE WHEN NOT (a.xmin = {created}.xmin AND a.cmin = {created}.cmin) THEN a.xmin END,
                   {default})
        FROM pg_attribute a WHERE a.attrelid = {table} AND a.attnum > 0 ORDER BY a.attnum))";

// A row's xmin is the transaction that last wrote it. TRUNCATE, GRANT and VACUUM FULL write the row
// in pg_class, so the transactions are taken from rows that little else writes: that of a system
// column for the creation, that of the row type for the name, and the key's dependency on a column.
constexpr const char* tables_query = R"(
  SELECT c.oid, n.nspname, c.relname, c.relkind = 'p' AS partitioned, c.relreplident,
         c.relkind = 'r' AND c.relhassubclass AS has_children,
         born.xmin AS created_by, (SELECT xmin FROM pg_type WHERE oid = c.reltype) AS named_by,
         up.inhparent, up.xmin AS attached_by, {bases} AS bases,
         k.conkey, k.condeferrable, n.xmin AS schema_changed_by,
         (SELECT xmin FROM pg_depend WHERE (classid, objid) = (k.tableoid, k.oid) AND refobjsubid > 0
          LIMIT 1) AS keyed_by,
         {has_column_list} AS has_column_list, {columns} AS columns
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_attribute born ON born.attrelid = c.oid AND born.attnum = -1
  LEFT JOIN pg_inherits up ON up.inhrelid = c.oid AND c.relispartition
  LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
  LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
    AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
  WHERE {is_user_table} {is_changed})";

constexpr const char* changed_since = R"(
  AND c.oid IN (
    SELECT oid FROM (
      SELECT oid, xmin FROM pg_class
      UNION ALL SELECT attrelid, xmin FROM pg_attribute
      UNION ALL SELECT adrelid, xmin FROM pg_attrdef
      UNION ALL SELECT conrelid, xmin FROM pg_constraint
      UNION ALL SELECT indrelid, xmin FROM pg_index
      UNION ALL SELECT inhrelid, xmin FROM pg_inherits
      UNION ALL SELECT prrelid, xmin FROM pg_publication_rel
      UNION ALL SELECT c.oid, n.xmin FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    ) written (oid, writer)
    WHERE age(writer) <= (SELECT age('{}'::xid))))";

constexpr const char* listing_query = R"(
  SELECT c.oid, k.conrelid IS NOT NULL AS has_key
  FROM pg_class c LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
  WHERE {is_user_table} AND ({digest_query}) <> {digest})";

constexpr const char* types_query = R"(
  WITH RECURSIVE used (oid, modifier) AS (
    (SELECT a.atttypid, a.atttypmod FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
     WHERE a.attnum > 0 AND {is_user_table} {asked})
    UNION
    SELECT part, -1 FROM used JOIN pg_type t ON t.oid = used.oid,
      unnest(ARRAY[t.oid, t.typbasetype, t.typelem] ||
             ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)) part)
  SELECT t.oid, used.modifier, format_type(t.oid, used.modifier) AS in_sql, t.typname, n.nspname,
         format_type(t.oid, NULL) AS without_modifier, t.typdelim, t.typtype = 'c' AS is_composite,
         b.oid AS base, format_type(b.oid, t.typtypmod) AS base_in_sql, b.typname AS base_name,
         CASE WHEN t.typinput = 'array_in'::regproc THEN t.typelem END AS element,
         (SELECT p.proname FROM pg_cast k JOIN pg_proc p ON p.oid = k.castfunc
          WHERE k.castsource = t.oid AND k.casttarget = 'json'::regtype) AS json_cast,
         t.typtypmod, t.typnotnull, t.typtype = 'e' AS is_enum,
         ARRAY(SELECT enumlabel FROM pg_enum e WHERE enumtypid = t.oid ORDER BY e.oid) AS labels,
         CASE WHEN t.oid = 'money'::regtype THEN scale(0::money::numeric) END AS money_digits,
         {fields} AS fields
  FROM used JOIN pg_type t ON t.oid = used.oid JOIN pg_namespace n ON n.oid = t.typnamespace
  LEFT JOIN pg_type b ON b.oid = t.typbasetype)";

constexpr const char* unique_keys_query = R"(
  SELECT DISTINCT ON (c.oid) c.oid, string_to_array(i.indkey::text, ' ') AS columns,
         CASE WHEN NOT made.xmin = born.xmin THEN made.xmin END AS made_by,
         i.indpred IS NOT NULL OR NOT i.indisvalid AS is_partial
  FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid JOIN pg_class x ON x.oid = i.indexrelid
  JOIN pg_attribute born ON born.attrelid = c.oid AND born.attnum = -1
  JOIN pg_attribute made ON made.attrelid = x.oid AND made.attnum = 1
  WHERE i.indisunique AND NOT i.indisprimary AND i.indexprs IS NULL AND {}
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
  ORDER BY c.oid, NOT i.indisclustered, x.relname)";

constexpr const char* utc_offsets_query = R"(
  SELECT quarter, extract(timezone FROM to_timestamp(quarter * 900))::int AS east
  FROM generate_series(({0})::int8, {0} + 96) quarter)";

// Whoever creates or alters a table keeps this lock until its commit can be seen.
constexpr const char* has_no_ddl_query = R"(
  SELECT NOT bool_or(held.locktype = 'relation' AND held.mode = 'AccessExclusiveLock')
  FROM (SELECT *, bool_or(transactionid = '{}'::xid AND mode = 'ExclusiveLock')
                    OVER (PARTITION BY virtualtransaction) AS is_awaited FROM pg_locks) held
  WHERE is_awaited)";

std::string digest_sql() { return fmt::format(digest_query, is_user_table); }

}  // namespace

std::string overview() {
  return fmt::format(
      "SELECT txid_current_snapshot() AS snapshot, ({}) AS digest, "
      "(extract(epoch FROM now()) * 1000000)::int8 AS now",
      digest_sql());
}

std::string tables(const change::CatalogRequest& request, int server_version) {
  using fmt::arg;
  const char* const generated =
      server_version >= since::generated_columns ? "a.attgenerated" : "''";
  const std::string columns = fmt::format(
      columns_array, arg("table", "c.oid"), arg("created", "born"), arg("generated", generated),
      arg("identity",
          server_version >= since::included_columns ? "i.indkey[:i.indnkeyatts - 1]" : "i.indkey"),
      arg("default", request.needs.defaults ? fmt::format(default_query, generated) : "NULL"));
  return fmt::format(
      tables_query, arg("columns", columns), arg("bases", bases_sql),
      arg("is_user_table", is_user_table),
      arg("has_column_list",
          server_version >= since::row_filters
              ? "c.oid IN (SELECT prrelid FROM pg_publication_rel WHERE prattrs IS NOT NULL)"
              : "false"),
      arg("is_changed", request.since != 0 ? fmt::format(changed_since, request.since) : ""));
}

std::string listing(const std::string& digest) {
  return fmt::format(listing_query, fmt::arg("digest_query", digest_sql()),
                     fmt::arg("digest", digest), fmt::arg("is_user_table", is_user_table));
}

std::string types(const change::CatalogRequest& request) {
  using fmt::arg;
  std::string asked;
  for (const auto& [oid, modifier] : request.types)
    asked += fmt::format(" UNION SELECT {}::oid, {}", oid, modifier);
  const std::string fields = fmt::format(columns_array, arg("table", "t.typrelid"),
                                         arg("created", "t"), arg("identity", "NULL::int2[]"),
                                         arg("generated", "NULL"), arg("default", "NULL"));
  return fmt::format(types_query, arg("is_user_table", is_user_table), arg("asked", asked),
                     arg("fields", fields));
}

std::string unique_keys() { return fmt::format(unique_keys_query, is_user_table); }

std::string utc_offsets(change::QuarterHours from) {
  return fmt::format(utc_offsets_query, from.count());
}

std::string ending(change::Xid awaited) {
  return fmt::format(
      "SELECT {} AS wal_end, ({}) AS awaited_has_no_ddl, "
      "(extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000000)::int8 AS "
      "microseconds",
      wal_end_sql(WalEnd::inserted),
      awaited != 0 ? fmt::format(has_no_ddl_query, awaited) : "false");
}

}  // namespace walcat::pg::catalog_sql
