#include "walcat/source/snapshot/reader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/source/snapshot/copy_text.hpp"
#include "walcat/source/snapshot/locks.hpp"

namespace walcat::source::snapshot {
namespace {

// A query locks its table's indexes too, and the server may not have room for the locks of all. So
// this comes between two queries, and gives them back.
constexpr const char* release_index_locks = "ROLLBACK TO walcat;";

}  // namespace

void take_up_snapshot(pg::Connection& connection, const pg::Parameters& parameters,
                      const std::string& snapshot, const Scope& scope) {
  const pg::Result begun = connection.query(
      fmt::format(
          "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {}SELECT pg_backend_pid() AS pid",
          snapshot.empty()
              ? ""
              : fmt::format("SET TRANSACTION SNAPSHOT {}; ", connection.quote(snapshot))),
      "take up the snapshot");
  connection.set_watchdog(parameters, begun.number<int>("pid").value_or(0));
  connection.lift_time_limit();
  connection.query(scope.set_up(/*lock_timeout=*/{}), "set up the session");
}

Reader::Reader(pg::Connection& connection, std::vector<Part> parts)
    : connection_(connection), text_(connection.server_encoding()), parts_(std::move(parts)) {
  lock_tables(connection, parts_);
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
      throw_unreadable(owners[std::min(results.size(), owners.size()) - 1]->source.table->in_sql,
                       results.back());
    owners.clear();
  };
  for (const Part& part : parts_) {
    for (const From& relation : part.relations) {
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
  const change::Table& table = *parts_[part_].table;
  read_copy_line(*line, table, row_, unescaped_);
  text_.release();
  text_.convert(row_);
  return change::Change{.op = change::Op::insert, .table = &table, .new_row = &row_};
}

std::optional<std::string_view> Reader::next_line() {
  while (!done()) {
    const Part& part = parts_[part_];
    const std::string& name = part.source.table->in_sql;
    if (copy_.is_done()) {
      if (query_ == 0) log::debug("copying table {}", name);
      copy_.begin(fmt::format("{}COPY ({}) TO STDOUT", release_index_locks,
                              part.query(part.relations[query_])));
    }
    const std::optional<std::string_view> line = copy_.next();
    if (!copy_.is_done()) return line;
    if (!copy_.error().empty())
      throw Error{ErrorKind::server,
                  fmt::format("could not copy table {}: {}", name, copy_.error())};
    query_ = (query_ + 1) % part.relations.size();
    if (query_ == 0) ++part_;
  }
  return std::nullopt;
}

}  // namespace walcat::source::snapshot
