#include "walcat/source/parallel/server.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/pg/client/wal_end.hpp"

namespace walcat::source::parallel {
namespace {

using namespace std::chrono_literals;

constexpr int spare_slots = 2;
/// Left free for other clients, and for walcat's own helper connections.
constexpr int spare_connections = 5;
constexpr std::int64_t most_temp_kilobytes = std::int64_t{2} << 20U;

// Any role may see the user and the database of every process.
constexpr const char* room_query = R"(
  SELECT current_setting('max_replication_slots')::int
           - (SELECT count(*) FROM pg_replication_slots) AS slots,
         least(current_setting('max_connections')::int * 9 / 10
                 - current_setting('superuser_reserved_connections')::int
                 - coalesce(current_setting('reserved_connections', true)::int, 0) - used.in_all,
               CASE WHEN NOT rolsuper THEN nullif(rolconnlimit, -1) - used.by_role END,
               CASE WHEN NOT rolsuper THEN nullif(datconnlimit, -1) - used.in_database END)
           AS connections,
         (SELECT setting FROM pg_settings WHERE name = 'temp_file_limit') AS temp_kilobytes
  FROM pg_roles, pg_database,
       (SELECT count(*) AS in_all, count(*) FILTER (WHERE usename = session_user) AS by_role,
               count(*) FILTER (WHERE datname = current_database()) AS in_database
        FROM pg_stat_activity WHERE datname IS NOT NULL) used
  WHERE rolname = session_user AND datname = current_database())";

// A walsender waits for these standbys, but a slot's copy is not a failover slot and would not.
// Decoding also runs to the end of a record that a standby has only in part, so stay 16 MB short.
std::string standbys_position() {
  return fmt::format(
      "(SELECT min(greatest(standby.restart_lsn, '0/1000000')) - 16 * 1024 * 1024 "
      "FROM {} LEFT JOIN pg_replication_slots standby ON standby.slot_name = name)",
      pg::awaited_standbys_sql);
}

}  // namespace

Capacity find_capacity(pg::Connection& connection) {
  const pg::Result row = connection.query(room_query, "count the free slots and connections");
  // The lead takes one slot and one connection.
  const auto jobs_in = [&](const char* column, int spare) {
    return static_cast<std::size_t>(std::max(0, row.number<int>(column).value_or(0) - spare - 1));
  };
  const std::int64_t theirs = row.number<std::int64_t>("temp_kilobytes").value_or(-1);
  const auto kilobytes = theirs < 0 ? most_temp_kilobytes : std::min(theirs, most_temp_kilobytes);
  return {.by_slots = jobs_in("slots", spare_slots),
          .by_connections = jobs_in("connections", spare_connections),
          .temp_file_limit = static_cast<std::uint64_t>(kilobytes) * 1024};
}

std::string backlog_query(const pg::Connection& connection, const std::string& slot,
                          bool waits_for_standbys) {
  return fmt::format(
      "SELECT restart_lsn, confirmed_flush_lsn, least({}, {}) AS wal_end "
      "FROM pg_replication_slots WHERE slot_name = {}",
      pg::wal_end_sql(pg::WalEnd::flushed), waits_for_standbys ? standbys_position() : "NULL",
      connection.quote(slot));
}

Range backlog_in(const pg::Result& row) {
  return {row.lsn("restart_lsn"), row.lsn("confirmed_flush_lsn"), row.lsn("wal_end")};
}

Range measure_backlog(pg::Connection& connection, const std::string& slot,
                      bool waits_for_standbys) {
  return backlog_in(
      connection.query(backlog_query(connection, slot, waits_for_standbys), "measure the backlog"));
}

pg::Connection open_job_connection(const Settings& settings, Waiter& waiter) {
  pg::Connection connection = pg::open_helper_connection(settings.parameters, waiter);
  pg::session::set_up_job(connection, settings.session);
  const pg::Result limited =
      connection.execute(fmt::format("SET temp_file_limit = {}", settings.temp_file_limit / 1024));
  if (!limited.succeeded() && limited.sqlstate() != pg::sqlstate::insufficient_privilege)
    throw Error{ErrorKind::server, "could not set up a job's session: " + limited.error_message()};
  return connection;
}

std::string job_slot_name(const std::string& slot, int lead, std::size_t number) {
  return fmt::format("walcat_job_{:08x}_{}_{}", extend_crc(0, slot), lead, number);
}

void remove_job_slots(pg::Connection& connection, const std::string& slot, int lead) {
  const std::string ours = fmt::format(
      "FROM pg_replication_slots WHERE temporary AND (slot_name = {} AND active_pid = {} "
      "OR regexp_replace(slot_name, '[0-9]+$', '0') = '{}')",
      connection.quote(pg::lead_slot_name(slot)), lead, job_slot_name(slot, lead, 0));
  // Wait a little first, because an idle backend exits by itself and logs nothing.
  const Instant terminate_at = Clock::now() + 30ms;
  const Instant deadline = Clock::now() + timeouts::scaled(timeouts::query);
  while (
      connection
          .query(fmt::format("SELECT {} {}",
                             Clock::now() < terminate_at ? "" : "pg_terminate_backend(active_pid)",
                             ours),
                 "check that the jobs have ended")
          .rows() > 0) {
    if (Clock::now() > deadline) throw Error{ErrorKind::server, "the jobs' processes do not end"};
    connection.waiter().await({.deadline = Clock::now() + 5ms});
  }
}

}  // namespace walcat::source::parallel
