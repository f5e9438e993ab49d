#include "walcat/source/snapshot/reader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/pg/catalog/catalog_query.hpp"
#include "walcat/source/snapshot/copy_text.hpp"
#include "walcat/source/snapshot/locks.hpp"
#include "walcat/source/snapshot/published.hpp"

namespace walcat::source::snapshot {
namespace {

// A query locks its table's indexes too, and the server may not have room for the locks of all. So
// this comes between two queries, and gives them back.
constexpr const char* release_index_locks = "ROLLBACK TO walcat;";

}  // namespace

Reader::Reader(pg::Connection& connection, const pg::Parameters& parameters,
               const std::string& snapshot, const Scope& scope)
    : connection_(connection), text_(connection.server_encoding()) {
  const pg::Result begun = connection.query(
      fmt::format(
          "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {}"
          "SELECT (extract(epoch FROM now()) * 1000000)::int8 AS now, pg_backend_pid() AS pid",
          snapshot.empty()
              ? ""
              : fmt::format("SET TRANSACTION SNAPSHOT {}; ", connection.quote(snapshot))),
      "take up the snapshot");
  connection.set_watchdog(parameters, begun.number<int>("pid").value_or(0));
  connection.lift_time_limit();
  // Before the plan, whose conditions are printed and read back under them.
  connection.query(scope.set_up(/*lock_timeout=*/{}), "set up the session");
  time_ = change::Time{std::chrono::microseconds{begun.number<std::int64_t>("now").value_or(0)}};
  const Selection selection{connection, scope};
  if (const auto& children = selection.unpublished_children; children && scope.must_be_whole)
    throw Error{ErrorKind::refused, "cannot take a snapshot: " + children->message, children->hint};
  const std::vector<Selected> selected = as_published(connection, selection.selected);
  estimated_rows_ = lock_tables(connection, selected);
  require_same_parents(connection, selection.tables, scope.filter);
  catalog_ = pg::read_catalog(connection,
                              {.needs = {.types = true, .defaults = true, .unique_keys = true}});
  parts_ = plan(selected, catalog_, scope);
  std::erase_if(parts_, [](const Part& part) { return part.relations.empty(); });
  connection.query("SAVEPOINT walcat", "set up the session");
  check_queries();
}

// Planning a query checks its rights, so a refusal comes before the first row.
void Reader::check_queries() {
  constexpr std::size_t queries_at_once = 500;
  std::string batch;
  std::vector<const Part*> owners;
  const auto send = [&] {
    const auto results = connection_.execute_all(std::exchange(batch, {}), "check the tables");
    if (!results.back().succeeded())
      throw_unreadable(owners[std::min(results.size(), owners.size()) - 1]->in_sql, results.back());
    owners.clear();
  };
  for (const Part& part : parts_) {
    for (const Relation& relation : part.relations) {
      batch += fmt::format("{} LIMIT 0;{}", part.query(relation), release_index_locks);
      owners.push_back(&part);
      if (owners.size() == queries_at_once) send();
    }
  }
  if (!owners.empty()) send();
}

std::optional<change::Change> Reader::next() {
  const auto line = next_line();
  if (!line) return std::nullopt;
  read_copy_line(*line, table(), row_, unescaped_);
  text_.release();
  text_.convert(row_);
  return change::Change{.op = change::Op::insert, .new_row = &row_};
}

std::optional<std::string_view> Reader::next_line() {
  // Twice, because TLS can leave the end of a record where poll() does not see it.
  for (int reads = 0;; ++reads) {
    const std::optional<std::string_view> line = take_buffered();
    if (line || done()) return line;
    if (reads == 2) break;
    if (!connection_.read_socket()) throw lost_connection();
  }
  connection_.check_liveness();
  return std::nullopt;
}

Watch Reader::watch() const {
  Watch watch = connection_.watch();
  // A long query may not fit the socket's buffer.
  if (stage_ == Stage::starting && PQflush(connection_.handle()) > 0)
    watch.events = POLLIN | POLLOUT;
  return watch;
}

std::optional<std::string_view> Reader::take_buffered() {
  while (!done()) {
    if (stage_ == Stage::idle) begin_copy();
    if (stage_ == Stage::rows) {
      const int size = connection_.take_copy_data(line_);
      if (size > 0) return std::string_view{line_.get(), static_cast<std::size_t>(size)};
      if (size == 0) break;
      if (size < -1) throw failure(connection_.error_message());
      stage_ = Stage::ending;
    }
    const std::optional<pg::Result> result = connection_.finish(at_once);
    if (!result) break;
    take_result(*result);
  }
  return std::nullopt;
}

void Reader::begin_copy() {
  const Part& part = parts_[part_];
  if (query_ == 0) log::debug("copying table {}", part.in_sql);
  connection_.begin(fmt::format("{}COPY ({}) TO STDOUT", release_index_locks,
                                part.query(part.relations[query_])));
  stage_ = Stage::starting;
}

void Reader::take_result(const pg::Result& result) {
  if (stage_ == Stage::starting) {
    if (result.status() != PGRES_COPY_OUT) throw failure(result.error_message());
    stage_ = Stage::rows;
    return;
  }
  if (!result.succeeded()) throw failure(result.error_message());
  stage_ = Stage::idle;
  query_ = (query_ + 1) % parts_[part_].relations.size();
  if (query_ == 0) ++part_;
}

Error Reader::lost_connection() {
  const std::string message = connection_.error_message();
  // The server may have said why before it closed the connection.
  const pg::Result last = connection_.finish(at_once).value_or(pg::Result{});
  return failure(last.sqlstate().empty() ? message : last.error_message());
}

Error Reader::failure(const std::string& message) const {
  return {ErrorKind::server,
          fmt::format("could not copy table {}: {}", parts_[part_].in_sql, message)};
}

}  // namespace walcat::source::snapshot
