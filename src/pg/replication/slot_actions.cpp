#include "walcat/pg/replication/slot_actions.hpp"

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/session.hpp"
#include "walcat/pg/replication/commands.hpp"
#include "walcat/pg/replication/creation_wait.hpp"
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

/// Closing the connection would not do: the server would notice only once the slot was made.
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

NewSlot create_slot(Connection& connection, Connector& connector, const std::string& slot,
                    const SlotSettings& settings) {
  log::debug("creating replication slot \"{}\"", slot);
  if (settings.temporary && connection.server_version() < since::temporary_slots) {
    throw Error{ErrorKind::refused, "--temporary needs PostgreSQL 10 or later"};
  }
  warn_of_missing_features(settings, connection.server_version());
  const std::string command = create_slot_command(slot, settings, connection.server_version());
  // Creating a slot decodes too. The protection costs little there, so it is always on.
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
  // The plugin is loaded before the wait for open transactions, which we need not sit out.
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

void copy_slot(Connection& connection, const std::string& from, const std::string& to) {
  log::debug("creating replication slot \"{}\"", to);
  connection.query(
      fmt::format("{}SELECT pg_copy_logical_replication_slot({}, {}, false)",
                  session::as_replicating_role, connection.quote(from), connection.quote(to)),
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
