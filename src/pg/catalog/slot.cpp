#include "walcat/pg/catalog/slot.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/pg/client/session.hpp"
#include "walcat/pg/client/wal_end.hpp"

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

/// Reads a row of "SELECT * FROM pg_replication_slots", from a server of any version.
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

constexpr const char* slots_query = R"(
  SELECT s.*, a.application_name, {} AS inactive_microseconds
  FROM pg_replication_slots s LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid
  ORDER BY s.slot_name)";

// A restart after a crash keeps the postmaster, but resets the statistics.
constexpr const char* start_time =
    "greatest(pg_postmaster_start_time(), (SELECT stats_reset FROM pg_stat_bgwriter))";

constexpr const char* server_query = R"(
  SELECT system_identifier, current_setting('port') AS port, on_standby, {} AS now,
         {} AS started, {} AS wal_end
  FROM pg_control_system(), pg_is_in_recovery() on_standby)";

/// SQL for a time as a number, which reads the same under any DateStyle.
std::string microseconds_of(std::string_view time) {
  return fmt::format("(extract(epoch FROM {}) * 1000000)::int8", time);
}

std::optional<Timestamp> time_at(const Result& rows, const char* column, int row = 0) {
  const auto count = rows.number<std::int64_t>(column, row);
  return count ? std::optional{Timestamp{std::chrono::microseconds{*count}}} : std::nullopt;
}

Slot listed_slot(const Result& rows, int row, const Encoding& encoding) {
  Slot slot = slot_at(rows, row);
  slot.holder_application = rows.value("application_name", row);
  slot.inactive_since = time_at(rows, "inactive_microseconds", row);
  for (std::string* text : {&slot.plugin, &slot.database, &slot.holder_application})
    *text = encoding.to_utf8(*text);
  return slot;
}

/// `slots` are sorted by name.
void find_jobs(std::vector<Slot>& slots) {
  for (Slot& slot : slots) {
    const std::string name = lead_slot_name(slot.name);
    const auto lead = std::ranges::lower_bound(slots, name, {}, &Slot::name);
    if (lead == slots.end() || lead->name != name || !lead->active()) continue;
    slot.has_jobs = true;
    slot.holder_pid = lead->holder_pid;
    slot.holder_application = lead->holder_application;
    slot.inactive_since.reset();
  }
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

// Uses a hash, because the slot's name may be too long to fit into another slot's name.
std::string lead_slot_name(const std::string& slot) {
  return fmt::format("walcat_lead_{:08x}", extend_crc(0, slot));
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
  // Skip our own process: if the role may not read pg_stat_activity, the error would drop our own
  // temporary slot.
  if (found.holder_pid && found.holder_pid != PQbackendPID(connection.handle()))
    found.holder = describe_process(connection, std::to_string(*found.holder_pid));
  return found;
}

std::optional<std::uint64_t> SlotList::distance(Lsn from) const {
  if (!from) return std::nullopt;
  return wal_end.value() - std::min(from, wal_end).value();
}

SlotList list_slots(Connection& connection) {
  connection.use_server_encoding();
  const bool knows_inactivity = connection.server_version() >= since::inactivity_times;
  // Read the end of WAL before the slots, so that a slot's lag is never overstated.
  const Result server =
      connection.query(fmt::format(server_query, microseconds_of("now()"),
                                   microseconds_of(start_time), wal_end_sql(WalEnd::written)),
                       "identify the server");
  const Result rows = connection.query(
      fmt::format(slots_query, knows_inactivity ? microseconds_of("s.inactive_since") : "NULL"),
      "list the replication slots");

  SlotList list{
      .server = fmt::format("{} port {}", server.value("system_identifier"), server.value("port")),
      .knows_inactivity = knows_inactivity,
      .on_standby = server.is_true("on_standby"),
      .now = time_at(server, "now").value_or(Timestamp{}),
      .started = time_at(server, "started").value_or(Timestamp{}),
      .wal_end = server.lsn("wal_end")};
  if (list.on_standby) {
    list.server += fmt::format(" standby {}", Encoding{}.to_utf8(PQhost(connection.handle())));
  }
  const Encoding encoding = connection.server_encoding();
  for (int row = 0; row < rows.rows(); ++row)
    list.slots.push_back(listed_slot(rows, row, encoding));
  find_jobs(list.slots);
  return list;
}

bool drop_if_unchanged(Connection& connection, const Slot& slot) {
  std::string query = fmt::format(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {} "
      "AND slot_type = 'logical' AND NOT active AND NOT temporary "
      "AND coalesce(confirmed_flush_lsn, '0/0') = '{}' "
      "AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '{}' AND active)",
      connection.quote(slot.name), slot.confirmed.text(), lead_slot_name(slot.name));
  if (connection.server_version() >= since::inactivity_times) {
    query += fmt::format(" AND NOT (synced AND pg_is_in_recovery()) AND coalesce({}, 0) = {}",
                         microseconds_of("inactive_since"),
                         slot.inactive_since.value_or(Timestamp{}).time_since_epoch().count());
  }
  const Result result = connection.execute(session::as_replicating_role + query);
  if (result.succeeded()) return result.rows() > 0;
  // The slot was taken or dropped between the query's condition and the drop.
  if (result.sqlstate() == sqlstate::object_in_use ||
      result.sqlstate() == sqlstate::undefined_object) {
    return false;
  }
  throw Error{ErrorKind::server, fmt::format("could not drop replication slot \"{}\": {}",
                                             slot.name, result.error_message())};
}

}  // namespace walcat::pg
