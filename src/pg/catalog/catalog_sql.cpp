#include "walcat/pg/catalog/catalog_sql.hpp"

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/pg/client/wal_end.hpp"

namespace walcat::pg::catalog_sql {
namespace {

using fmt::arg;

constexpr const char* is_user_table = R"(
  c.relkind IN ('r', 'p', 'm', 'f') AND c.relpersistence <> 't'
  AND c.relnamespace NOT IN (
    SELECT oid FROM pg_namespace WHERE nspname IN ('pg_catalog', 'information_schema')))";

// A deleted catalog row leaves no xmin to find, so the digests reveal deletions instead.
constexpr const char* changes_query = R"(
  SELECT txid_current_snapshot() AS snapshot, (extract(epoch FROM now()) * 1000000)::int8 AS now,
         pg_stat_get_tuples_deleted('pg_publication_rel'::regclass) + coalesce(
           pg_stat_get_tuples_deleted(to_regclass('pg_publication_namespace')), 0) AS deleted_entries,
         (SELECT count(*) || '/' || sum(oid::int8) FROM (
            SELECT c.oid FROM pg_class c WHERE {is_user_table} UNION ALL
            SELECT indexrelid FROM pg_index WHERE indisunique
              AND indrelid NOT IN (SELECT oid FROM pg_class WHERE relpersistence = 't')) objects)
           AS tables_digest,
         {publications_digest} AS publications_digest, {written} AS written)";

constexpr const char* publications_digest_query = R"(
  (SELECT count(*) || '/' || coalesce(sum(xmin::text::int8), 0) FROM (
     SELECT xmin FROM pg_publication UNION ALL SELECT xmin FROM pg_publication_rel {}) written))";

// Finds the catalog rows that the earlier snapshot may have missed: those from its xmax on, or from
// the oldest of its running transactions that has ended since. A frozen row's age can be negative.
constexpr const char* written_query = R"(
  ARRAY(
    SELECT DISTINCT oid FROM (
      SELECT oid, xmin FROM pg_class
      UNION ALL SELECT attrelid, xmin FROM pg_attribute WHERE attnum > 0
      UNION ALL SELECT indrelid, xmin FROM pg_index WHERE indisunique
      UNION ALL SELECT inhrelid, xmin FROM pg_inherits
      UNION ALL SELECT prrelid, xmin FROM pg_publication_rel
      UNION ALL SELECT enumtypid, xmin FROM pg_enum
      UNION ALL SELECT oid, xmin FROM pg_type WHERE oid = ANY ({types})
      UNION ALL SELECT c.oid, n.xmin FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      UNION ALL SELECT t.oid, n.xmin FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
                WHERE t.oid = ANY ({types})) written (oid, writer)
    WHERE age(writer) BETWEEN 0 AND (
        SELECT age((least(min(id), txid_snapshot_xmax('{earlier}')) % 4294967296)::text::xid)
        FROM (SELECT txid_snapshot_xmin('{earlier}') UNION ALL SELECT txid_snapshot_xip('{earlier}')) running (id)
        WHERE txid_visible_in_snapshot(id, txid_current_snapshot()))
      AND (oid = ANY ({types})
           OR (SELECT {is_user_table} FROM pg_class c WHERE c.oid = written.oid))))";

constexpr const char* listing_query = R"(
  SELECT c.oid, count(i.indrelid) AS unique_indexes
  FROM pg_class c LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisunique
  WHERE {} GROUP BY c.oid
  UNION ALL SELECT oid, NULL FROM pg_type WHERE oid = ANY ({}))";

// Given the table's OID, pg_get_expr() would wait for a lock on the table. A default names no
// column, and so does not need the OID. A generation expression is skipped if the table is locked.
constexpr const char* expression_query = R"(
  (SELECT pg_get_expr(adbin, CASE {0} WHEN '' THEN 0 ELSE adrelid END) FROM pg_attrdef
   WHERE (adrelid, adnum) = (c.oid, a.attnum) AND ({0} = '' OR adrelid NOT IN (
     SELECT relation FROM pg_locks WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock'))))";

// A pg_node_tree spells constants as numbers, so no constant can imitate ":varattno".
constexpr const char* inputs_query = R"(
  CASE WHEN a.attgenerated <> '' THEN ARRAY(
    SELECT found[1] FROM pg_attrdef, regexp_matches(adbin::text, ':varattno (\d+) ', 'g') found
    WHERE (adrelid, adnum) = (c.oid, a.attnum)) END)";

constexpr const char* columns_array = R"(
  ARRAY(SELECT ROW(a.attnum, a.attname, a.atttypid, a.atttypmod, a.attisdropped,
                   a.attnotnull AND (a.attrelid, a.attnum) NOT IN (
                     SELECT conrelid, conkey[1] FROM pg_constraint WHERE contype = 'n' AND NOT convalidated),
                   {has_missing}, a.attidentity, {generated},
                   a.xmin = {created}.xmin AND a.cmin = {created}.cmin, a.xmin, {expression},
                   {missing_value}, {inputs})
        FROM pg_attribute a WHERE a.attrelid = {table} AND a.attnum > 0 ORDER BY a.attnum))";

// A primary key is dated by its constraint's pg_depend row, which REINDEX CONCURRENTLY leaves alone
// although it makes a new index.
constexpr const char* unique_indexes_array = R"(
  ARRAY(SELECT ROW(string_to_array(i.indkey::text, ' '), {}, i.indisprimary, i.indisreplident,
                   NOT i.indimmediate, i.indpred IS NOT NULL OR NOT i.indisvalid, i.indexprs IS NULL,
                   coalesce((SELECT d.xmin FROM pg_constraint k
                             JOIN pg_depend d ON (d.classid, d.objid) = (k.tableoid, k.oid)
                             WHERE i.indisprimary AND k.conrelid = c.oid AND k.contype = 'p'
                               AND d.refobjsubid > 0 LIMIT 1),
                            made.xmin),
                   c.xmin = made.xmin AND made.cmin::text::int8 < c.cmin::text::int8)
        FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
        JOIN pg_attribute made ON (made.attrelid, made.attnum) = (x.oid, 1)
        WHERE i.indrelid = c.oid AND i.indisunique ORDER BY NOT i.indisclustered, x.relname))";

// TRUNCATE, GRANT and VACUUM FULL update the pg_class row, so xmins are taken from rows that little
// else updates: a system column's pg_attribute row for the creation, and the row type's pg_type row
// for the name. A schema counts as renamed only if its row is newer than the table.
//
// ATTACH PARTITION updates the pg_attribute rows of all user columns, but not of system columns, so
// equal xmin and cmin show that a table was created as a partition. Replaying WAL resets cmin to 0,
// so a cmin of 0 counts only if the column's row is also where CREATE TABLE puts it, just before
// the system column's.
constexpr const char* tables_query = R"(
  SELECT c.oid, c.relnamespace, n.nspname, c.relname, format('%I.%I', n.nspname, c.relname) AS in_sql,
         c.relkind, c.relreplident, c.relpersistence = 'u' AS is_unlogged,
         c.relkind = 'r' AND c.relhassubclass AS has_children, {has_column_list} AS has_column_list,
         born.xmin AS created_by, c.xmin AS written_by,
         CASE WHEN age(born.xmin) NOT BETWEEN 0 AND age(n.xmin) THEN n.xmin END AS schema_named_by,
         (SELECT xmin FROM pg_type WHERE oid = c.reltype) AS named_by,
         (SELECT d.xmin FROM pg_depend d WHERE (d.classid, d.objid, d.objsubid) = (c.tableoid, c.oid, 0)
            AND d.refclassid = 'pg_namespace'::regclass LIMIT 1) AS moved_by,
         c.relfilenode, c.reltoastrelid, up.inhparent, up.xmin AS attached_by, {is_detaching} AS is_detaching,
         c.relispartition AND EXISTS (
           SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0
             AND a.xmin = up.xmin AND a.xmin = born.xmin AND a.cmin = born.cmin
             AND (NOT a.cmin = '0' OR a.ctid < born.ctid
                  AND ((a.ctid::text::point)[0] = (born.ctid::text::point)[0] OR (born.ctid::text::point)[1] = 1
                       OR NOT (up.cmin = '0' OR pg_is_in_recovery())))) AS is_born_partition,
         ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND NOT c.relispartition
               ORDER BY inhseqno) AS bases,
         (SELECT string_to_array(partattrs::text, ' ') FROM pg_partitioned_table WHERE partrelid = c.oid)
           AS partition_columns,
         CASE WHEN c.relkind = 'p' THEN ARRAY(
           SELECT found[1] FROM pg_partitioned_table, regexp_matches(partexprs::text, ':varattno (\d+) ', 'g') found
           WHERE partrelid = c.oid) END AS partition_inputs,
         {columns} AS columns, {unique_indexes} AS unique_indexes
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_attribute born ON born.attrelid = c.oid AND born.attnum = -1
  LEFT JOIN pg_inherits up ON up.inhrelid = c.oid AND c.relispartition
  WHERE {tables})";

constexpr const char* types_query = R"(
  WITH RECURSIVE used (oid, modifier) AS (
    (SELECT a.atttypid, a.atttypmod FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
     WHERE a.attnum > 0 AND {tables} {asked})
    UNION
    SELECT part.* FROM used JOIN pg_type t ON t.oid = used.oid, LATERAL (
      SELECT t.typbasetype, t.typtypmod UNION ALL
      SELECT atttypid, atttypmod FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 UNION ALL
      SELECT unnest(ARRAY[t.oid, t.typelem, {subtype}]), -1) part)
  SELECT t.oid, used.modifier, n.nspname, t.typname, format_type(t.oid, used.modifier) AS with_modifier,
         format_type(t.oid, NULL) AS without_modifier, t.typtype, t.typdelim, t.typrelid,
         (SELECT p.proname FROM pg_cast k JOIN pg_proc p ON p.oid = k.castfunc
          WHERE k.castsource = t.oid AND k.casttarget = 'json'::regtype) AS json_cast,
         t.typbasetype, t.typtypmod, t.typnotnull, {subtype} AS subtype,
         CASE WHEN t.typinput = 'array_in'::regproc THEN t.typelem END AS element,
         ARRAY(SELECT ROW(e.oid, enumlabel, e.xmin, rank() OVER (ORDER BY enumsortorder))
               FROM pg_enum e WHERE enumtypid = t.oid ORDER BY e.oid)
           AS labels,
         CASE WHEN t.oid = 'money'::regtype THEN scale(0::money::numeric) END AS money_digits,
         t.typname = 'citext' AND (SELECT datctype NOT IN ('C', 'POSIX') FROM pg_database
                                   WHERE datname = current_database()) AS folds_all_letters,
         {fields} AS fields
  FROM used JOIN pg_type t ON t.oid = used.oid JOIN pg_namespace n ON n.oid = t.typnamespace)";

// SELECT *, because the columns differ between versions. The row filter's columns are found as
// in `inputs_query`.
constexpr const char* publications_query = R"(
  SELECT oid, xmin, * FROM pg_publication ORDER BY pubname;
  SELECT oid, xmin, prpubid AS publication, prrelid AS named {} FROM pg_publication_rel;
  {})";
constexpr const char* restrictions_columns = R"(,
  string_to_array(prattrs::text, ' ') AS column_list, prqual IS NOT NULL AS has_row_filter,
  ARRAY(SELECT found[1] FROM regexp_matches(prqual::text, ':varattno (\d+) ', 'g') found)
    AS row_filter_columns)";

constexpr const char* utc_offsets_query = R"(
  SELECT quarter, extract(timezone FROM to_timestamp(quarter * 900))::int AS east
  FROM generate_series(({0})::int8, {0} + 96) quarter)";

// A transaction that creates or alters a table holds this lock until its commit is visible.
constexpr const char* has_no_ddl_query = R"(
  SELECT NOT bool_or(held.locktype = 'relation' AND held.mode = 'AccessExclusiveLock')
  FROM (SELECT *, bool_or(transactionid = '{}'::xid AND mode = 'ExclusiveLock')
                    OVER (PARTITION BY virtualtransaction) AS is_awaited FROM pg_locks) held
  WHERE is_awaited)";

std::string tables_condition(const std::string& oids) {
  return fmt::format("{}{}", is_user_table,
                     oids.empty() ? "" : fmt::format(" AND c.oid = ANY ({})", oids));
}

}  // namespace

std::string changes(const std::string& earlier, const std::string& types, bool with_publications,
                    int server_version) {
  const std::string publications_digest = fmt::format(
      publications_digest_query, server_version >= since::row_filters
                                     ? "UNION ALL SELECT xmin FROM pg_publication_namespace"
                                     : "");
  const std::string written =
      fmt::format(written_query, arg("types", types), arg("earlier", earlier),
                  arg("is_user_table", is_user_table));
  return fmt::format(changes_query, arg("is_user_table", is_user_table),
                     arg("publications_digest", with_publications ? publications_digest : "NULL"),
                     arg("written", earlier.empty() ? "NULL" : written));
}

std::string listing(const std::string& types) {
  return fmt::format(listing_query, is_user_table, types);
}

std::string tables(const std::string& oids, bool with_defaults, int server_version) {
  const auto since_version = [&](int version, const char* column, const char* otherwise) {
    return server_version >= version ? column : otherwise;
  };
  const char* const generated =
      since_version(since::generated_columns, "a.attgenerated", "''::text");
  const std::string columns = fmt::format(
      columns_array, arg("table", "c.oid"), arg("created", "born"), arg("generated", generated),
      arg("inputs", since_version(since::generated_columns, inputs_query, "NULL")),
      arg("has_missing", since_version(since::missing_values, "a.atthasmissing", "false")),
      arg("expression", with_defaults ? fmt::format(expression_query, generated) : "NULL"),
      arg("missing_value",
          with_defaults
              ? since_version(since::missing_values, "array_to_string(a.attmissingval, '')", "NULL")
              : "NULL"));
  return fmt::format(
      tables_query, arg("columns", columns), arg("tables", tables_condition(oids)),
      arg("unique_indexes",
          fmt::format(unique_indexes_array,
                      since_version(since::included_columns, "i.indnkeyatts", "i.indnatts"))),
      arg("is_detaching", since_version(since::concurrent_detach, "up.inhdetachpending", "false")),
      arg("has_column_list",
          since_version(
              since::row_filters,
              "c.oid IN (SELECT prrelid FROM pg_publication_rel WHERE prattrs IS NOT NULL)",
              "false")));
}

std::string types(const std::string& oids, const std::set<catalog::TypeKey>& asked,
                  int server_version) {
  std::string more;
  for (const auto& [oid, modifier] : asked)
    more += fmt::format("{}({}::oid, {})", more.empty() ? " UNION VALUES " : ", ", oid, modifier);
  const std::string fields =
      fmt::format(columns_array, arg("table", "t.typrelid"), arg("created", "t"),
                  arg("has_missing", "false"), arg("generated", "NULL"), arg("expression", "NULL"),
                  arg("missing_value", "NULL"), arg("inputs", "NULL"));
  const std::string subtype =
      fmt::format("(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid{}))",
                  server_version >= since::multiranges ? ", rngmultitypid" : "");
  return fmt::format(types_query, arg("tables", tables_condition(oids)), arg("asked", more),
                     arg("subtype", subtype), arg("fields", fields));
}

std::string publications(int server_version) {
  if (server_version < since::row_filters)
    return fmt::format(publications_query, "", "SELECT WHERE false");
  return fmt::format(
      publications_query,
      fmt::format("{}{}", restrictions_columns,
                  server_version >= since::publication_exceptions ? ", prexcept" : ""),
      "SELECT oid, xmin, pnpubid AS publication, pnnspid AS named FROM pg_publication_namespace");
}

std::string utc_offsets(catalog::QuarterHours from) {
  return fmt::format(utc_offsets_query, from.count());
}

std::string ending(catalog::Xid awaited) {
  return fmt::format(
      "SELECT {} AS wal_end, ({}) AS awaited_has_no_ddl, "
      "(extract(epoch FROM clock_timestamp() - statement_timestamp()) * 1000000)::int8 AS "
      "microseconds",
      wal_end_sql(WalEnd::inserted),
      awaited != 0 ? fmt::format(has_no_ddl_query, awaited) : "false");
}

}  // namespace walcat::pg::catalog_sql
