#include "walcat/pg/catalog/server_catalog.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/pg/client/wal_end.hpp"

namespace walcat::pg {
namespace {

using namespace change;
using namespace std::chrono_literals;

// Whoever creates or alters a table keeps this lock until its commit can be seen.
constexpr const char* being_defined = R"(
  WITH target AS ({})
  SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
  WHERE l.locktype = 'relation' AND l.mode = 'AccessExclusiveLock' AND l.granted
    AND d.datname = current_database()
    AND CASE WHEN EXISTS (TABLE target) THEN l.relation IN (TABLE target)
             ELSE NOT EXISTS (SELECT FROM pg_class WHERE oid = l.relation) END)";

// A commit stays invisible while it waits for a synchronous standby, and that standby may be us.
constexpr const char* parents_being_extended = R"(
  SELECT DISTINCT parent.relation AS oid
  FROM pg_locks child JOIN pg_locks parent USING (virtualtransaction, database)
  JOIN pg_class c ON c.oid = parent.relation AND c.relkind = 'p'
  JOIN pg_database d ON d.oid = database AND d.datname = current_database()
  WHERE child.mode = 'AccessExclusiveLock' AND {} IN (0, child.relation)
    AND NOT EXISTS (SELECT FROM pg_class WHERE oid = child.relation)
    AND parent.mode IN ('AccessExclusiveLock', 'ShareUpdateExclusiveLock') AND parent.granted)";

constexpr const char* table_and_ancestors = R"(
  WITH RECURSIVE up (oid, depth) AS (
    SELECT oid, 0 FROM ({}) target
    UNION ALL
    SELECT i.inhparent, depth + 1
    FROM up JOIN pg_class c ON c.oid = up.oid JOIN pg_inherits i ON i.inhrelid = c.oid
    WHERE c.relispartition)
  SELECT wal_end, n.nspname, c.relname
  FROM (SELECT {}) server (wal_end)
  LEFT JOIN (up JOIN pg_class c ON c.oid = up.oid
                JOIN pg_namespace n ON n.oid = c.relnamespace) ON true
  ORDER BY depth)";

constexpr const char* table_columns = R"(
  SELECT a.attname, a.attnum, a.atttypid, a.attnotnull, a.attnum = ANY (k.conkey) AS in_key,
         k.condeferrable, {} AS default_value
  FROM pg_attribute a
  LEFT JOIN pg_constraint k ON k.conrelid = a.attrelid AND k.contype = 'p'
  LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum) {}
  WHERE a.attrelid = {} AND a.attnum > 0 AND NOT a.attisdropped
  ORDER BY a.attnum)";

constexpr const char* type_names = R"(
  SELECT format_type(t.oid, {}) AS in_sql, t.typname, b.oid AS base,
         format_type(b.oid, t.typtypmod) AS base_in_sql, b.typname AS base_name
  FROM pg_type t LEFT JOIN pg_type b ON b.oid = t.typbasetype
  WHERE t.oid = {})";

}  // namespace

void ServerCatalog::await_definition(const Table& table) {
  if (Clock::now() < no_waiting_until_) return;
  const std::string query = fmt::format(being_defined, oid_query(table));
  for (const Instant deadline = Clock::now() + 1s; ask(query).rows() > 0;) {
    if (Clock::now() >= deadline) {
      // Some other transaction holds the lock. Do not wait a second for it at every table.
      no_waiting_until_ = deadline + 10s;
      return;
    }
    connection().waiter().await({.deadline = Clock::now() + 10ms});
  }
}

Ancestry ServerCatalog::ancestry(const Table& table) {
  const auto look_up = [&](const std::string& target) {
    return ask(fmt::format(table_and_ancestors, target, wal_end_sql(WalEnd::written)));
  };
  const Result rows = look_up(oid_query(table));
  Ancestry found{.exists = !rows.value("relname").empty(), .position = rows.lsn("wal_end")};
  const auto add = [&](const Result& names, int first) {
    for (int row = first; row < names.rows() && !names.value("relname").empty(); ++row) {
      found.ancestors.push_back({names.value("nspname", row), names.value("relname", row)});
    }
  };
  add(rows, 1);
  if (!found.exists)
    add(look_up(fmt::format(parents_being_extended, fmt::format("{}::oid", table.oid))), 0);
  return found;
}

std::vector<ColumnFacts> ServerCatalog::columns(Oid table, bool with_defaults) {
  // A default names no column, and given the table, pg_get_expr() would wait for a lock on it.
  const Result rows = ask(fmt::format(
      table_columns, with_defaults ? "pg_get_expr(d.adbin, 0)" : "NULL",
      connection().server_version() >= since::generated_columns ? "AND a.attgenerated = ''" : "",
      table));
  std::vector<ColumnFacts> found;
  for (int row = 0; row < rows.rows(); ++row) {
    const std::string default_value = rows.value("default_value", row);
    found.push_back(
        {.name = rows.value("attname", row),
         .position = rows.number<std::size_t>("attnum", row).value_or(0),
         .type_oid = rows.number<Oid>("atttypid", row).value_or(0),
         .not_null = rows.is_true("attnotnull", row),
         .in_primary_key = rows.is_true("in_key", row),
         .key_is_deferrable = rows.is_true("condeferrable", row),
         .default_value = default_value.empty() ? std::nullopt : std::optional{default_value}});
  }
  return found;
}

std::optional<TypeFacts> ServerCatalog::type(Oid type, std::int32_t modifier) {
  const Result row = ask(fmt::format(type_names, modifier, type));
  if (row.rows() == 0) return std::nullopt;
  TypeFacts facts{.own = {type, row.value("in_sql"), row.value("typname")}};
  if (const auto base = row.number<Oid>("base")) {
    facts.base = {*base, row.value("base_in_sql"), row.value("base_name")};
  }
  return facts;
}

std::optional<std::uint32_t> ServerCatalog::origin_id(const std::string& name) {
  return ask("SELECT roident FROM pg_replication_origin WHERE roname = " + connection().quote(name))
      .number<std::uint32_t>("roident");
}

std::chrono::seconds ServerCatalog::utc_offset(Time time) {
  using std::chrono::seconds;
  const Result row = ask(fmt::format("SELECT extract(timezone FROM to_timestamp({}))::int AS east",
                                     floor<seconds>(time.time_since_epoch()).count()));
  return seconds{row.number<int>("east").value_or(0)};
}

Connection& ServerCatalog::connection() {
  if (connection_) return *connection_;
  Connection fresh = connector_.second("read the catalog");
  fresh.use_server_encoding();
  return connection_.emplace(std::move(fresh));
}

Result ServerCatalog::ask(const std::string& query) {
  last_used_ = Clock::now();
  // An older connection may have been closed for being idle, or be stuck, so try a new one.
  for (bool may_retry = connection_.has_value();; may_retry = false) {
    Connection& open = connection();
    try {
      return open.query(query, "read the catalog");
    } catch (const Error& error) {
      disconnect();
      if (error.kind() == ErrorKind::interrupted || !may_retry) throw;
      log::debug("{}", error.what());
    }
  }
}

std::string ServerCatalog::oid_query(const Table& table) {
  if (table.oid != 0) return fmt::format("SELECT {}::oid", table.oid);
  return fmt::format(
      "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
      "WHERE n.nspname = {} AND c.relname = {}",
      connection().quote(table.name.schema), connection().quote(table.name.name));
}

}  // namespace walcat::pg
