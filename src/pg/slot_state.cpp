#include "walcat/pg/slot_state.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"

namespace walcat::pg {
namespace {

// s.*, because the columns differ from version to version. There is always one row.
constexpr std::string_view query =
    "SELECT s.*, on_standby, nullif(s.database, pg_catalog.current_database()) AS other_database "
    "FROM pg_catalog.pg_is_in_recovery() on_standby "
    "LEFT JOIN pg_catalog.pg_replication_slots s ON s.slot_name = ";

}  // namespace

std::string describe_process(Connection& connection, const std::string& pid) {
  const Result activity = connection.execute(
      "SELECT application_name, usename, client_addr FROM pg_catalog.pg_stat_activity "
      "WHERE pid = " +
      pid);
  std::string text = "process " + pid;
  if (const auto name = activity.value("application_name"); !name.empty()) {
    text += fmt::format(", application \"{}\"", name);
  }
  if (const auto user = activity.value("usename"); !user.empty()) {
    text += fmt::format(", user \"{}\"", user);
  }
  if (const auto address = activity.value("client_addr"); !address.empty()) {
    text += ", from " + address;
  }
  return text;
}

std::string invalidation_of(const Result& rows, int row) {
  if (auto reason = rows.value("invalidation_reason", row); !reason.empty()) return reason;
  if (rows.is_true("conflicting", row)) return "conflict with recovery";
  return rows.value("wal_status", row) == "lost" ? "wal_removed" : "";
}

SlotState read_slot_state(Connection& connection, const std::string& slot) {
  const auto name = connection.literal(slot);
  if (!connection.takes_sql() || !name) return {};
  const Result row = connection.execute(std::string{query} + *name);
  if (row.sqlstate() == sqlstate::insufficient_privilege) return {};
  if (!row.succeeded()) {
    throw Error{ErrorKind::server, fmt::format("could not read replication slot \"{}\": {}", slot,
                                               row.error_message())};
  }
  if (row.rows() == 0) return {};

  using Presence = SlotState::Presence;
  const std::string pid = row.value("active_pid");
  return {.presence = row.value("slot_name").empty() ? Presence::absent : Presence::present,
          .on_standby = row.is_true("on_standby"),
          .synchronized = row.is_true("synced"),
          .two_phase = row.is_true("two_phase"),
          .failover = row.is_true("failover"),
          .plugin = row.value("plugin"),
          .confirmed = row.lsn("confirmed_flush_lsn"),
          .other_database = row.value("other_database"),
          .holder = pid.empty() ? "" : describe_process(connection, pid),
          .invalidation = invalidation_of(row, 0)};
}

}  // namespace walcat::pg
