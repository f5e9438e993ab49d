#include "walcat/source/snapshot/reader.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/source/snapshot/copy_text.hpp"

namespace walcat::source::snapshot {
namespace {

// A query locks its table's indexes too, and the server's lock table may not have room for all of
// those. So this statement runs between two queries, and releases the index locks.
constexpr const char* release_index_locks = "ROLLBACK TO walcat;";

// Compares pg_class as of the snapshot with functions that see the present state. After a TRUNCATE
// or a rewrite, an older snapshot would see an empty table.
constexpr const char* disturbed_tables_query = R"(
  SELECT c.oid, c.relkind = 'r' AND c.relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid)
           OR c.oid::regclass::text <> format('%I.%I', n.nspname, c.relname) AS disturbed
  FROM unnest('{{{}}}'::oid[]) locked (oid) JOIN pg_class c ON c.oid = locked.oid
  JOIN pg_namespace n ON n.oid = c.relnamespace)";

constexpr const char* parents_query = R"(
  SELECT oid, (SELECT relid::oid FROM pg_partition_ancestors(oid) OFFSET 1 LIMIT 1) AS parent
  FROM pg_class WHERE relkind IN ('r', 'p'))";

// Finds columns renamed since the snapshot, because another column may have taken over the name.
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

/// Queries are built from the snapshot's catalog, so an invalid one names an object that has gone.
bool has_gone(const pg::Result& result) { return result.is_invalid_query(); }

/// Throws the error for a query on the table that has failed.
[[noreturn]] void throw_unreadable(const std::string& table, const pg::Result& result) {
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
  // LOCK TABLE needs a privilege on the whole table, but a query needs one on a single column.
  for (const Part& part : parts) {
    if (part.is_direct) continue;
    const pg::Result result =
        connection.execute(fmt::format("SELECT {} LIMIT 0", part.root.clause()));
    if (!result.succeeded()) throw_unreadable(part.source.table->in_sql, result);
  }
}

/// Locks the tables, but not their indexes, and makes sure that they are still as the snapshot
/// shows them.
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

void require_same_parents(pg::Connection& connection, const pg::Survey& survey) {
  const pg::Result rows = connection.query(parents_query, "read the catalog");
  for (int row = 0; row < rows.rows(); ++row) {
    const auto table = survey.catalog().table(rows.oid("oid", row));
    if (table && rows.oid("parent", row) != (table->is_detaching ? 0 : table->parent) &&
        table->is_publishable() && survey.is_wanted(*table))
      throw disturbed(table->in_sql);
  }
}

Reader::Reader(pg::Connection& connection, std::vector<Part> parts)
    : connection_(connection), text_(connection.server_encoding()), parts_(std::move(parts)) {
  lock_tables(connection, parts_);
  connection.query("SAVEPOINT walcat", "set up the session");
  check_queries();
}

// Runs each query with LIMIT 0, so that a missing privilege is reported before the first row.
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
