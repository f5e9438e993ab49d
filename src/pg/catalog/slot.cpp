#include "walcat/pg/catalog/slot.hpp"

#include <fmt/core.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/error.hpp"

namespace walcat::pg {
namespace {

// s.*, because the columns differ from version to version. There is always one row.
constexpr const char* lookup_query =
    "SELECT s.*, on_standby, nullif(s.database, pg_catalog.current_database()) AS other_database, "
    "lead.active_pid AS lead_pid FROM pg_catalog.pg_is_in_recovery() on_standby "
    "LEFT JOIN pg_catalog.pg_replication_slots s ON s.slot_name = {} "
    "LEFT JOIN pg_catalog.pg_replication_slots lead ON lead.slot_name = '{}'";

/// Why the slot is invalid; empty if it is not.
std::string invalidation_of(const Result& rows, int row) {
  if (auto reason = rows.value("invalidation_reason", row); !reason.empty()) return reason;
  if (rows.is_true("conflicting", row)) return "conflict with recovery";
  return rows.value("wal_status", row) == "lost" ? "wal_removed" : "";
}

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

// The slot's name may be too long to be part of another.
std::string lead_slot_name(const std::string& slot) {
  return fmt::format("walcat_lead_{:08x}", extend_crc(0, slot));
}

Slot slot_at(const Result& rows, int row) {
  return {.name = rows.value("slot_name", row),
          .logical = rows.value("slot_type", row) == "logical",
          .plugin = rows.value("plugin", row),
          .database = rows.value("database", row),
          .temporary = rows.is_true("temporary", row),
          .synchronized = rows.is_true("synced", row),
          .failover = rows.is_true("failover", row),
          .two_phase = rows.is_true("two_phase", row),
          .holder_pid = rows.number<int>("active_pid", row),
          .restart = rows.lsn("restart_lsn", row),
          .confirmed = rows.lsn("confirmed_flush_lsn", row),
          .catalog_xmin = rows.xid("catalog_xmin", row),
          .wal_status = rows.value("wal_status", row),
          .invalidation = invalidation_of(rows, row)};
}

SlotLookup look_up_slot(Connection& connection, const std::string& slot) {
  const auto name = connection.literal(slot);
  if (!connection.takes_sql() || !name) return {};
  const Result row = connection.execute(fmt::format(lookup_query, *name, lead_slot_name(slot)));
  if (row.sqlstate() == sqlstate::insufficient_privilege) return {};
  if (!row.succeeded()) {
    throw Error{ErrorKind::server, fmt::format("could not read replication slot \"{}\": {}", slot,
                                               row.error_message())};
  }
  if (row.rows() == 0) return {};

  using Presence = SlotLookup::Presence;
  SlotLookup found{slot_at(row, 0)};
  found.presence = found.name.empty() ? Presence::absent : Presence::present;
  found.on_standby = row.is_true("on_standby");
  found.other_database = row.value("other_database");
  if (const auto lead = row.number<int>("lead_pid"); lead && found.is_present()) {
    found.holder_pid = lead;
    found.has_jobs = true;
  }
  // If this role may not see the processes, the error would drop our own temporary slot.
  if (found.holder_pid && found.holder_pid != PQbackendPID(connection.handle()))
    found.holder = describe_process(connection, std::to_string(*found.holder_pid));
  return found;
}

}  // namespace walcat::pg
