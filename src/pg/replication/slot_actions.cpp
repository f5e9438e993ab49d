#include "walcat/pg/replication/slot_actions.hpp"

#include <unistd.h>

#include <random>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/session.hpp"
#include "walcat/pg/replication/commands.hpp"
#include "walcat/pg/replication/diagnosis.hpp"
#include "walcat/pg/replication/opengauss.hpp"
#include "walcat/pg/replication/stray_aborts.hpp"

namespace walcat::pg {
namespace {

using namespace std::chrono_literals;

void warn_of_missing_features(const SlotSettings& settings, int server_version) {
  if (settings.two_phase && server_version < since::two_phase) {
    log::warn("ignoring --enable-two-phase, which needs PostgreSQL 15 or later");
  }
  if (settings.failover && server_version < since::failover) {
    log::warn("ignoring --enable-failover, which needs PostgreSQL 17 or later");
  }
}

void warn_of_other_slot(Connection& connection, Connector& connector, const std::string& slot,
                        const SlotSettings& wanted) {
  if (!wanted.plugin_is_named && !wanted.failover && !wanted.two_phase) return;
  const SlotLookup state = connection.dialect() == Dialect::opengauss
                               ? opengauss::read_catalog(connector, slot).slot
                               : look_up_slot(connection, slot);
  if (!state.is_present() && state.plugin.empty()) return;
  if (wanted.plugin_is_named && state.plugin != wanted.plugin) {
    log::warn(R"(replication slot "{}" already exists with plugin "{}", not "{}")", slot,
              state.plugin, wanted.plugin);
  }
  if (wanted.failover && !state.failover && connection.server_version() >= since::failover) {
    log::warn("replication slot \"{}\" already exists without failover, so no standby has a copy",
              slot);
  }
  if (wanted.two_phase && !state.two_phase && connection.server_version() >= since::two_phase) {
    log::warn("replication slot \"{}\" already exists without two-phase decoding", slot);
  }
}

constexpr std::chrono::seconds quiet_time{3};

// This leaves out the transaction's query, which may hold secrets.
constexpr const char* awaited_transaction = R"(
  SELECT on_standby, w.transactionid AS xid, h.pid, p.gid, a.datname, a.state,
         extract(epoch FROM now() - coalesce(a.xact_start, p.prepared))::int AS age
  FROM pg_is_in_recovery() on_standby
  LEFT JOIN pg_locks w ON w.pid = {} AND w.locktype = 'transactionid' AND NOT w.granted
  LEFT JOIN pg_locks h ON h.transactionid = w.transactionid AND h.mode = 'ExclusiveLock'
  LEFT JOIN pg_stat_activity a ON a.pid = h.pid
  LEFT JOIN pg_prepared_xacts p ON p.transaction = w.transactionid)";

struct Blocker {
  std::string xid;
  std::string description = "open transactions to end";
};

Blocker find_blocker(Connection& other, int pid) {
  const Result row =
      other.query(fmt::format(awaited_transaction, pid), "look for open transactions");
  if (row.is_true("on_standby")) {
    return {.description =
                "the primary's open transactions to end; if it has none, run SELECT "
                "pg_log_standby_snapshot() there"};
  }
  const std::string xid = row.value("xid");
  if (xid.empty()) return {};
  std::string whose = row.value("pid").empty() ? fmt::format("prepared as \"{}\"", row.value("gid"))
                                               : describe_process(other, row.value("pid"));
  if (const auto database = row.value("datname"); !database.empty()) {
    whose += fmt::format(", database \"{}\"", database);
  }
  if (const auto state = row.value("state"); !state.empty()) whose += ", " + state;
  if (const auto age = row.number<int>("age")) {
    whose += ", open for " + readable_duration(std::chrono::seconds{*age});
  }
  return {xid, fmt::format("transaction {} to end: {}", xid, printable(whose))};
}

/// Runs a command that creates a slot, which waits for the transactions that are open. After a few
/// seconds it logs which transactions those are, if a second connection can find that out.
Result execute_creation(Connection& connection, Connector& connector, const std::string& command) {
  connection.begin(command);
  std::optional<Connection> other;
  std::optional<std::string> told;
  for (bool can_ask = true;;) {
    if (auto result = connection.finish(can_ask ? Clock::now() + quiet_time : never)) {
      return *std::move(result);
    }
    Blocker blocker;
    try {
      blocker =
          find_blocker(other ? *other : other.emplace(connector.second("see what it waits for")),
                       PQbackendPID(connection.handle()));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      log::debug("{}", error.what());
      can_ask = false;
    }
    if (!told || (!blocker.xid.empty() && blocker.xid != told)) {
      log::info("creating the slot waits for {}", blocker.description);
      told = blocker.xid;
    }
  }
}

/// Cancels the command, and returns the error to throw. Closing the connection is not enough,
/// because the server would notice that only after it has made the slot.
Error cancel_creation(Connection& connection, const std::string& slot) {
  const std::string cancelled =
      fmt::format("canceled the creation of replication slot \"{}\"", slot);
  try {
    const Result result = connection.cancel(5s);
    if (result.succeeded()) drop_slot(connection, slot);
    if (result.succeeded() || !result.sqlstate().empty()) return {ErrorKind::refused, cancelled};
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
  return {ErrorKind::refused,
          fmt::format("could not cancel the creation of replication slot \"{}\"", slot),
          "The slot may exist by now. If so, remove it with --drop-slot."};
}

}  // namespace

void require_slot_name(const std::string& slot) {
  if (!slot.empty() && slot.size() <= longest_name &&
      slot.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos)
    return;
  throw Error{ErrorKind::refused, fmt::format("\"{}\" is no name for a replication slot", slot),
              "Give up to 63 lower-case letters, digits and underscores."};
}

std::string temporary_slot_name() {
  return fmt::format("walcat_{}_{:08x}", ::getpid(), std::random_device{}());
}

NewSlot create_slot(Connection& connection, Connector& connector, const std::string& slot,
                    const SlotSettings& settings) {
  log::debug("creating replication slot \"{}\"", slot);
  if (settings.temporary && connection.server_version() < since::temporary_slots) {
    throw Error{ErrorKind::refused, "--temporary needs PostgreSQL 10 or later"};
  }
  warn_of_missing_features(settings, connection.server_version());
  const std::string command = create_slot_command(slot, settings, connection.server_version());
  // Creating a slot decodes WAL too. Avoiding stray aborts costs little here, so it is always done.
  const bool is_protected = protect_creation(connection);
  Result result;
  try {
    result = execute_creation(connection, connector, command);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::interrupted) throw;
    throw cancel_creation(connection, slot);
  }
  // A further command would end the export of a snapshot.
  if (is_protected && !settings.exports_snapshot && connection.is_open())
    allow_stray_aborts(connection);
  if (result.succeeded()) {
    return {result.lsn("consistent_point"), result.value("snapshot_name"),
            is_protected && settings.exports_snapshot};
  }

  const Error error = slot_command_error(connection, command, result, slot, settings.plugin);
  if (error.kind() != ErrorKind::slot_exists || !settings.if_not_exists) throw Error{error};
  warn_of_other_slot(connection, connector, slot, settings);
  return {};
}

void try_plugin(Connection& connection, const std::string& name) {
  protect_creation(connection);
  // The server loads the plugin before it waits for open transactions, so a timeout is a success.
  connection.query("SET statement_timeout = '1s'", "set up the session");
  const std::string slot = temporary_slot_name();
  const std::string command =
      fmt::format("SELECT pg_catalog.pg_create_logical_replication_slot('{}', {}, true)", slot,
                  connection.quote(name));
  const Result result = connection.execute(command);
  if (result.succeeded()) {
    drop_slot(connection, slot);
  } else if (result.sqlstate() != sqlstate::query_canceled) {
    throw slot_command_error(connection, command, result, slot, name);
  }
}

void copy_slot(Connection& connection, const std::string& from, const std::string& to,
               bool is_temporary) {
  log::debug("creating replication slot \"{}\"", to);
  connection.query(fmt::format("{}SELECT pg_copy_logical_replication_slot({}, {}, {})",
                               session::as_replicating_role, connection.quote(from),
                               connection.quote(to), is_temporary),
                   fmt::format("create replication slot \"{}\"", to));
}

void enable_failover(Connection& connection, const std::string& slot) {
  warn_of_missing_features({.failover = true}, connection.server_version());
  if (connection.server_version() < since::failover) return;
  const std::string command = enable_failover_command(slot);
  const Result result = connection.execute(command);
  if (!result.succeeded()) throw slot_command_error(connection, command, result, slot);
}

void drop_slot(Connection& connection, const std::string& slot, bool if_exists) {
  log::debug("dropping replication slot \"{}\"", slot);
  const std::string command = drop_slot_command(slot);
  const Result result = connection.execute(command);
  if (result.succeeded() || (if_exists && result.sqlstate() == sqlstate::undefined_object)) return;
  throw slot_command_error(connection, command, result, slot);
}

void drop_slot_in_sql(Connection& connection, const std::string& slot,
                      const DropSettings& settings) {
  bool if_exists = settings.if_exists;
  log::debug("dropping replication slot \"{}\"", slot);
  const std::string name = connection.quote(slot);
  const std::string failure = fmt::format("could not drop replication slot \"{}\"", slot);
  for (const Instant deadline = Clock::now() + 10s;;
       if_exists = true) {  // A temporary slot goes with its holder.
    const Result dropped = connection.execute(
        fmt::format("{}SELECT pg_drop_replication_slot({})", session::as_replicating_role, name));
    if (dropped.succeeded() || (if_exists && dropped.sqlstate() == sqlstate::undefined_object))
      return;
    if (!settings.force || dropped.sqlstate() != sqlstate::object_in_use ||
        Clock::now() > deadline) {
      throw Error{ErrorKind::server, fmt::format("{}: {}", failure, dropped.error_message())};
    }
    const Result ended = connection.execute(fmt::format(
        "{}SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = {}",
        session::as_replicating_role, name));
    if (!ended.succeeded()) {
      throw Error{ErrorKind::refused, fmt::format("{}: {}", failure, ended.error_message()),
                  fmt::format("The slot is held by {}. Ending it takes that role or "
                              "pg_signal_backend, and a superuser if that role is one.",
                              look_up_slot(connection, slot).holder)};
    }
    connection.waiter().await({.deadline = Clock::now() + 10ms});
  }
}

}  // namespace walcat::pg
