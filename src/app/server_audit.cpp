#include "walcat/app/server_audit.hpp"

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/server_version.hpp"

namespace walcat::app {
namespace {

// The server sends no abort for a large subtransaction that it has spilled before streaming it.
// Between a transaction's blocks, others can fill the server's caches with what was before its DDL,
// unless that DDL locks them out. An ID gets the epoch that brings it closest to the newest one.
constexpr const char* doubt_query = R"(
SELECT CASE WHEN NOT pg_visible_in_snapshot((newest + ({3} - newest)::bit(32)::int4)::text::xid8, now)
THEN 'a large transaction is not visible to other sessions yet' WHEN EXISTS (
  SELECT FROM unnest('{{{0}}}'::int8[], '{{{1}}}'::int8[]) w (word, bits), generate_series(0, {2} - 1) b
  WHERE CASE WHEN bits >> b & 1 = 1 THEN coalesce(pg_xact_status(
    (newest + (word * {2} + b - newest)::bit(32)::int4)::text::xid8), 'aborted') = 'aborted' END)
THEN 'a large transaction has rolled back to a savepoint' WHEN EXISTS (
  SELECT FROM (
    SELECT xmin FROM pg_publication UNION ALL SELECT xmin FROM pg_publication_rel UNION ALL {4}
    SELECT xmin FROM pg_namespace WHERE nspname !~ '^pg_' UNION ALL SELECT xmin FROM pg_enum UNION ALL
    SELECT xmin FROM pg_class WHERE relkind = 'c') changed (writer)
  WHERE age(writer) BETWEEN 0 AND age('{3}'::xid))
THEN 'a large transaction may have changed a publication, a schema or a type' ELSE '' END AS doubt
FROM pg_current_snapshot() now, CAST(pg_snapshot_xmax(now)::text AS int8) newest)";

}  // namespace

void ServerAudit::ask(std::uint32_t xid, const plugin::XidSet& subtransactions) {
  if (!worker_) worker_.emplace(parameters_, answered_);
  answer_ = worker_->submit([xid, words = subtransactions.words()](pg::QueryWorker& worker) {
    pg::Connection& connection = worker.connection();
    const std::string query =
        fmt::format(doubt_query, fmt::join(words | std::views::keys, ","),
                    fmt::join(words | std::views::values, ","), plugin::XidSet::word_size, xid,
                    connection.server_version() >= since::row_filters
                        ? "SELECT xmin FROM pg_publication_namespace UNION ALL"
                        : "");
    std::string doubt = connection.query(query, "check a streamed transaction").value("doubt");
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
