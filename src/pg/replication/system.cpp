#include "walcat/pg/replication/system.hpp"

#include <sys/stat.h>

#include <sstream>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/client/session.hpp"
#include "walcat/pg/client/wal_end.hpp"
#include "walcat/pg/replication/diagnosis.hpp"

namespace walcat::pg {
namespace {

Result ask(Connection& connection, const std::string& command) {
  Result result = connection.execute(command);
  if (!result.succeeded()) throw command_error(command, result);
  return result;
}

bool allows_group_access(Connection& connection) {
  if (connection.server_version() < since::group_access) return false;
  const auto mode = ask(connection, "SHOW data_directory_mode").value("data_directory_mode");
  return (parse_number<mode_t>(mode, 8).value_or(0) & mode_t{S_IRGRP}) != 0;
}

}  // namespace

System identify_system(Connection& connection) {
  const bool group_access = allows_group_access(connection);
  const Result row = ask(connection, "IDENTIFY_SYSTEM");
  const auto timeline = parse_number<std::uint32_t>(row.value("timeline"));
  const auto wal_end = Lsn::parse(row.value("xlogpos"));
  if (!timeline || !wal_end) {
    throw Error{ErrorKind::protocol,
                fmt::format(R"(could not identify system: got timeline "{}" and position "{}")",
                            row.value("timeline"), row.value("xlogpos"))};
  }
  return {.cluster = row.value("systemid"),
          .timeline = *timeline,
          .wal_end = *wal_end,
          .group_access = group_access,
          .version = connection.server_version()};
}

Backend set_up_session(Connection& connection) {
  if (!connection.takes_sql()) return {.pid = PQbackendPID(connection.handle())};
  // Ask for the process number, because a pooler gives libpq one that it has made up.
  const Result row = session::set_up_replication(connection);
  return {row.number<int>("pid").value_or(0), row.value("time")};
}

bool has_crashed_since(Connection& connection, const Backend& earlier) {
  if (earlier.time.empty() || !connection.takes_sql()) return false;
  // Crash recovery resets the statistics. A new postmaster means that the machine or its
  // administrator stopped the server, unless restart_after_crash is off.
  return connection
      .execute(fmt::format("SELECT pg_stat_get_bgwriter_stat_reset_time() > since AND "
                           "(pg_postmaster_start_time() < since "
                           "OR current_setting('restart_after_crash') = 'off') AS crashed FROM "
                           "to_timestamp({}) since",
                           connection.quote(earlier.time)))
      .is_true("crashed");
}

std::string read_start_time(Connection& connection) {
  if (!connection.takes_sql()) return {};
  return connection.execute("SELECT extract(epoch FROM pg_postmaster_start_time()) AS start")
      .value("start");
}

Lsn end_of_backlog(Connection& connection, const System& system) {
  if (!connection.takes_sql()) return system.wal_end;
  // Take the insert location, because an asynchronous commit is acknowledged before it is flushed.
  const Result row = connection.query(
      fmt::format("SELECT {} AS wal_end, {} AS flushed, pg_is_in_recovery() AS on_standby",
                  wal_end_sql(WalEnd::inserted), wal_end_sql(WalEnd::flushed)),
      "find the end of WAL");
  const Lsn end = row.lsn("wal_end");
  // An idle server might never flush that WAL, so commit something. That commit must not wait for a
  // synchronous standby, which may be us.
  if (row.lsn("flushed") < end && !row.is_true("on_standby")) {
    connection.query("SELECT set_config('synchronous_commit', 'local', true), txid_current()",
                     "flush the WAL");
  }
  return end;
}

SwitchPoints read_switch_points(Connection& connection, std::uint32_t timeline) {
  return parse_timeline_history(
      ask(connection, fmt::format("TIMELINE_HISTORY {}", timeline)).value("content"));
}

SwitchPoints parse_timeline_history(std::string_view history) {
  SwitchPoints points;
  std::istringstream lines{std::string{history}};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words{line};
    std::uint32_t timeline = 0;
    std::string position;
    // Blank lines and comments do not begin with a number.
    if (!(words >> timeline >> position)) continue;
    if (const auto end = Lsn::parse(position)) points[timeline] = *end;
  }
  return points;
}

ReplicationConnection open_replication(Connector& connector) {
  Connection connection = connector.replication();
  System system = identify_system(connection);
  Backend backend = set_up_session(connection);
  connector.watch_over(connection, backend.pid);
  // The watchdog replaces the time limit, but it needs SQL to look for our process.
  if (connection.takes_sql() && !connector.unattended()) connection.lift_time_limit();
  return {std::move(connection), std::move(system), std::move(backend)};
}

}  // namespace walcat::pg
