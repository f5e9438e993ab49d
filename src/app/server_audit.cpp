#include "walcat/app/server_audit.hpp"

#include <ranges>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/server_version.hpp"

namespace walcat::app {
namespace {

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
// unless that DDL locks them out. So these catalogs must be untouched since the slot's
// catalog_xmin.
//
// A row that was deleted since then cannot be read, but a scan still counts its index entry as one
// that leads to no row. The first scan marks the entries of older deletions, and the second skips
// them. A standby ignores those marks, and so has doubts until the primary vacuums the catalog.
constexpr const char* ddl_query = R"(
SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off;
SELECT count(*) FROM pg_replication_slots,
  (SELECT xmin FROM pg_class WHERE relkind = 'c' UNION ALL {0}) first_scan (writer)
WHERE slot_name = {1} AND age(writer) BETWEEN 0 AND age(catalog_xmin);
{2}; SELECT count(xmin) FROM ({0}) second_scan; {2})";

constexpr const char* dead_entries_query = R"(
SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid) - pg_stat_get_xact_tuples_fetched(indexrelid))
  AS entries, current_setting('track_counts')::bool AS is_counted
FROM pg_index WHERE indrelid = ANY ('{{{}}}'::regclass[]))";

bool may_have_had_ddl(pg::Connection& connection, const std::string& slot) {
  std::string catalogs = "pg_namespace";
  // The planner would read an index to estimate a plain condition, and that would be counted.
  std::string scans =
      "(SELECT xmin FROM pg_namespace WHERE left(nspname, 3) <> 'pg_' ORDER BY oid)";
  const auto add = [&](std::string_view catalog) {
    catalogs += fmt::format(",{}", catalog);
    scans += fmt::format(" UNION ALL (SELECT xmin FROM {} ORDER BY oid)", catalog);
  };
  for (const char* catalog : {"pg_publication", "pg_publication_rel", "pg_enum"}) add(catalog);
  if (connection.server_version() >= since::row_filters) add("pg_publication_namespace");
  const std::vector<pg::Result> results =
      connection.execute_all(fmt::format(ddl_query, scans, connection.quote(slot),
                                         fmt::format(dead_entries_query, catalogs)),
                             "check a streamed transaction");
  if (!results.back().succeeded()) throw Error{ErrorKind::server, results.back().error_message()};
  return results.at(0).value("count") != "0" || !results.at(3).is_true("is_counted") ||
         results.at(3).value("entries") != results.at(1).value("entries");
}

}  // namespace

void ServerAudit::ask(std::uint32_t xid, const plugin::XidSet& subtransactions) {
  if (!worker_) worker_.emplace(parameters_, answered_);
  const auto& words = subtransactions.words();
  std::string query =
      fmt::format(rollback_query, fmt::join(words | std::views::keys, ","),
                  fmt::join(words | std::views::values, ","), plugin::XidSet::word_size, xid);
  answer_ = worker_->submit([query = std::move(query), slot = slot_](pg::QueryWorker& worker) {
    pg::Connection& connection = worker.connection();
    std::string doubt = connection.query(query, "check a streamed transaction").value("doubt");
    if (doubt.empty() && may_have_had_ddl(connection, slot))
      doubt = "a large transaction may have changed a publication, a schema or a type";
    worker.disconnect();
    return doubt;
  });
}

bool ServerAudit::has_passed() {
  answered_.clear();
  if (!is_ready(answer_)) return false;
  std::string doubt;
  try {
    doubt = answer_.get();
  } catch (const Error& error) {
    doubt = error.what();
  }
  if (!doubt.empty()) throw Error{ErrorKind::cannot_reassemble, doubt};
  return true;
}

}  // namespace walcat::app
