#include "walcat/source/snapshot/reader.hpp"

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/source/snapshot/copy_text.hpp"

namespace walcat::source::snapshot {
namespace {

// pg_class is read as of the snapshot, and the functions look at what is there now.
constexpr const char* storage_query = R"(
  SELECT bool_or(relkind = 'r' AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid))
           OR to_regclass({}) IS DISTINCT FROM {}::regclass AS disturbed,
         sum(greatest(reltuples, 0)) FILTER (WHERE relkind = 'r')::int8 AS rows
  FROM pg_class WHERE oid IN ({}))";

Error disturbed(const Part& part) {
  return {
      ErrorKind::snapshot_disturbed,
      fmt::format("table {} was truncated, rewritten or altered just after the snapshot was taken",
                  part.in_sql)};
}

}  // namespace

void lift_timeouts(pg::Connection& connection) {
  connection.query(
      fmt::format(
          "SELECT set_config(name, '0', {}) FROM pg_settings WHERE name IN ('statement_timeout', "
          "'lock_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout', "
          "'transaction_timeout')",
          !connection.is_idle()),
      "lift the server's timeouts");
  connection.lift_time_limit();
}

Reader::Reader(pg::Connection& connection, const pg::Connector& connector,
               const std::string& snapshot, const Scope& scope)
    : connection_(connection) {
  // Without row_security, a query fails where a policy would hide rows.
  const pg::Result begun = connection.query(
      fmt::format(
          "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {}; "
          "SET LOCAL row_security = off; "
          "SELECT (extract(epoch FROM now()) * 1000000)::int8 AS now, pg_backend_pid() AS pid",
          connection.quote(snapshot)),
      "take up the snapshot");
  connector.watch_over(connection, begun.number<int>("pid").value_or(0));
  lift_timeouts(connection);
  // Before the plan, whose conditions are printed and read back under them.
  if (!scope.settings.empty()) connection.query(scope.settings, "set up the session");
  time_ = change::Time{std::chrono::microseconds{begun.number<std::int64_t>("now").value_or(0)}};
  parts_ = plan(connection, scope);
  for (const Part& part : parts_) lock(part);
  for (const Part& part : parts_) require_undisturbed(part);
}

// Planning the real query takes its locks and checks its rights.
void Reader::lock(const Part& part) {
  const pg::Result result = connection_.execute(part.query + " LIMIT 0");
  if (result.succeeded()) return;
  const std::string message =
      fmt::format("cannot take a snapshot of table {}: {}", part.in_sql, result.error_message());
  if (result.sqlstate() == pg::sqlstate::insufficient_privilege) {
    const bool policy = result.error_field(PG_DIAG_SOURCE_FILE) == "rls.c";
    throw Error{ErrorKind::refused, message,
                fmt::format("{}, or leave the table out with --exclude-table.",
                            policy ? "Give the role BYPASSRLS"
                                   : "Grant the role SELECT on it and USAGE on its schema")};
  }
  // The query was made from the catalog as it was, so what it names has gone since.
  if (result.sqlstate().starts_with("42") || result.sqlstate().starts_with("3F"))
    throw disturbed(part);
  throw Error{ErrorKind::server, message};
}

// After a TRUNCATE or a rewrite, an older snapshot sees an empty table.
void Reader::require_undisturbed(const Part& part) {
  const pg::Result row =
      connection_.query(fmt::format(storage_query, connection_.quote(part.in_sql), part.table.oid,
                                    fmt::join(part.storage, ", ")),
                        "read the catalog");
  if (row.is_true("disturbed")) throw disturbed(part);
  estimated_rows_ += row.number<std::uint64_t>("rows").value_or(0);
}

std::optional<change::Change> Reader::next() {
  while (!done()) {
    Part& part = parts_[part_];
    if (!copying_) {
      log::debug("copying table {}", part.in_sql);
      const pg::Result begun = connection_.execute(fmt::format("COPY ({}) TO STDOUT", part.query));
      if (begun.status() != PGRES_COPY_OUT) throw failure(begun.error_message());
      copying_ = true;
    }
    const int size = receive();
    if (size == 0) {
      connection_.check_liveness();
      break;
    }
    if (size > 0) {
      read_copy_line({line_.get(), static_cast<std::size_t>(size)}, part.table, row_, unescaped_);
      return change::Change{.op = change::Op::insert, .table = &part.table, .new_row = &row_};
    }
    const pg::Result ended = connection_.finish().value_or(pg::Result{});
    if (!ended.succeeded()) throw failure(ended.error_message());
    copying_ = false;
    ++part_;
  }
  return std::nullopt;
}

int Reader::receive() {
  // Twice, because TLS can leave the end of a record where poll() does not see it.
  for (int reads = 0;; ++reads) {
    const int size = connection_.take_copy_data(line_);
    if (size < -1) throw failure(connection_.error_message());
    if (size != 0 || reads == 2) return size;
    if (!connection_.read_socket()) throw failure(connection_.error_message());
  }
}

Error Reader::failure(const std::string& message) const {
  return {ErrorKind::server,
          fmt::format("could not copy table {}: {}", parts_[part_].in_sql, message)};
}

}  // namespace walcat::source::snapshot
