#include "walcat/pg/catalog/streaming_faults.hpp"

#include <ranges>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::pg {
namespace {

constexpr const char* audit_purpose = "check a streamed transaction";

// The server sends no abort for a large subtransaction that it has spilled before streaming it. An
// ID gets the epoch that brings it closest to the newest one.
constexpr const char* rollback_query = R"(
SELECT CASE WHEN NOT pg_visible_in_snapshot((newest + ({3} - newest)::bit(32)::int4)::text::xid8, now)
THEN 'a large transaction is not visible to other sessions yet' WHEN EXISTS (
  SELECT FROM unnest('{{{0}}}'::int8[], '{{{1}}}'::int8[]) w (word, bits), generate_series(0, {2} - 1) b
  WHERE CASE WHEN bits >> b & 1 = 1 THEN coalesce(pg_xact_status(
    (newest + (word * {2} + b - newest)::bit(32)::int4)::text::xid8), 'aborted') = 'aborted' END)
THEN 'a large transaction has rolled back to a savepoint' ELSE '' END AS doubt
FROM pg_current_snapshot() now, CAST(pg_snapshot_xmax(now)::text AS int8) newest)";

// Between a transaction's blocks, others can fill the server's caches with what was before its DDL,
// unless that DDL locks them out, as DDL on the table itself does. So each other catalog row that
// shapes the messages has to be older than the slot's catalog_xmin. A null writer stands for a row
// that is gone, or for a type whose text has the names of any other objects.
constexpr const char* ddl_query = R"(
WITH RECURSIVE types (oid) AS (
  SELECT unnest('{{{types}}}'::oid[]) UNION
  SELECT part FROM types JOIN pg_type t USING (oid), LATERAL (
    VALUES (typbasetype), (typelem) UNION ALL
    SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid) UNION ALL
    SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0) parts (part)
  WHERE part <> 0)
SELECT object || ' may have changed during a large transaction' AS doubt FROM (
  SELECT 'a publication', xmin FROM pg_publication UNION ALL
  SELECT 'a publication', xmin FROM ({entries}) entries UNION ALL
  SELECT 'a schema', n.xmin FROM unnest('{{{schemas}}}'::text[]) hex
    LEFT JOIN pg_namespace n ON convert_to(nspname, getdatabaseencoding()) = decode(hex, 'hex') UNION ALL
  SELECT 'a type', NULL FROM types LEFT JOIN pg_type USING (oid) WHERE typname IS NULL UNION ALL
  SELECT 'a name in a value of type ' || typname, NULL FROM types JOIN pg_type USING (oid)
    WHERE typnamespace = 'pg_catalog'::regnamespace AND typname ~ '^(reg|aclitem)' UNION ALL
  SELECT 'an enum', e.xmin FROM types JOIN pg_enum e ON enumtypid = types.oid UNION ALL
  SELECT 'a composite type', a.xmin FROM types JOIN pg_type USING (oid)
    JOIN pg_attribute a ON attrelid = typrelid AND attnum > 0) writers (object, writer)
WHERE coalesce(age(writer) BETWEEN 0 AND
  (SELECT age(catalog_xmin) FROM pg_replication_slots WHERE slot_name = {slot} AND catalog_xmin IS NOT NULL), true)
LIMIT 1)";

// A table that has left a publication has no row to tell of that. But while the slot may need the
// deleted row, an index scan counts its entry as one that leads to no row. The first scan marks the
// entries of older deletions, and the second skips them.
constexpr const char* deletions_query = R"(
SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off;
SET LOCAL max_parallel_workers_per_gather = 0; {0}; {0})";

constexpr const char* counted_scan = R"(
SELECT count(xmin) FROM ({}) entries;
SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid) - pg_stat_get_xact_tuples_fetched(indexrelid))
  AS dead, current_setting('track_counts')::bool AS is_counted
FROM pg_index WHERE indrelid::regclass::text IN ('pg_publication_rel', 'pg_publication_namespace'))";

/// A query for the entries of all publications, which can read them in the order of an index.
std::string entries_query(const Connection& connection) {
  std::string query = "(SELECT xmin FROM pg_publication_rel ORDER BY oid)";
  if (connection.server_version() >= since::row_filters)
    query += " UNION ALL (SELECT xmin FROM pg_publication_namespace ORDER BY oid)";
  return query;
}

std::string find_rollback(Connection& connection, const catalog::Streamed& transaction) {
  const auto& words = transaction.subtransactions.words();
  const std::string query = fmt::format(rollback_query, fmt::join(words | std::views::keys, ","),
                                        fmt::join(words | std::views::values, ","),
                                        catalog::XidSet::word_size, transaction.xid);
  return connection.query(query, audit_purpose).value("doubt");
}

std::string find_ddl(Connection& connection, const std::string& slot,
                     const catalog::Streamed& transaction) {
  std::vector<std::string> schemas;
  for (const std::string& name : transaction.schemas) append_hex(schemas.emplace_back(), name);
  const std::string query = fmt::format(
      ddl_query, fmt::arg("types", fmt::join(transaction.types, ",")),
      fmt::arg("schemas", fmt::join(schemas, ",")), fmt::arg("entries", entries_query(connection)),
      fmt::arg("slot", connection.quote(slot)));
  return connection.query(query, audit_purpose).value("doubt");
}

std::string find_deletion(Connection& connection) {
  const std::vector<Result> results = connection.execute_all(
      fmt::format(deletions_query, fmt::format(counted_scan, entries_query(connection))),
      audit_purpose);
  const Result& second = results.back();
  if (!second.succeeded()) throw Error{ErrorKind::server, second.error_message()};
  if (!second.is_true("is_counted")) return "checking a large transaction needs track_counts";
  const Result& first = results.at(1);
  if (first.value("dead") == second.value("dead")) return {};
  return "a table may have left a publication during a large transaction";
}

}  // namespace

std::string find_streaming_doubt(Connection& connection, const std::string& slot,
                                 const catalog::Streamed& transaction) {
  std::string doubt = find_rollback(connection, transaction);
  if (doubt.empty()) doubt = find_ddl(connection, slot, transaction);
  return doubt.empty() ? find_deletion(connection) : doubt;
}

}  // namespace walcat::pg
