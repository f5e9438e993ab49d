#include "walcat/pg/replication/diagnosis.hpp"

#include <optional>

#include <fmt/core.h>

#include "walcat/base/text.hpp"
#include "walcat/pg/replication/stray_aborts.hpp"

namespace walcat::pg {
namespace {

std::string holder(const SlotLookup& slot, const Result& result) {
  if (!slot.holder.empty()) return slot.holder;
  // If the lookup has not named the process, take its ID from the end of the message.
  const std::string_view message = result.error_field(PG_DIAG_MESSAGE_PRIMARY);
  const auto pid = parse_number<int>(message.substr(message.rfind(' ') + 1));
  return pid ? fmt::format("process {}", *pid) : "another process";
}

/// Returns a hint, which may be empty, if decoding will fail the same way at every retry.
std::optional<std::string> hint_for_decoding(const Result& result) {
  const std::string_view source = result.error_field(PG_DIAG_SOURCE_FUNCTION);
  const std::string_view context = result.error_field(PG_DIAG_CONTEXT);
  if (source == "stream_abort_cb_wrapper") return std::string{stray_aborts_hint};
  // The SQLSTATE classes "feature not supported", "data exception" and "program limit exceeded".
  const std::string_view kind = result.sqlstate().substr(0, 2);
  if (context.empty() || (kind != "0A" && kind != "22" && kind != "54")) return std::nullopt;
  if (kind == "54" && contains(context, "wal2json")) {
    return "wal2json's format 1 cannot hold a transaction of more than 1 GB. Use -o "
           "format-version=2.";
  }
  if (source == "pgoutput_column_list_init" || source == "check_and_init_gencol") {
    return "The server goes by the publications as they were at each change, so altering them now "
           "does not help. Read the backlog through only one of them.";
  }
  return "";
}

Error slot_error(Connection& connection, const std::string& message, const Result& result,
                 const std::string& slot, const std::string& plugin) {
  using enum ErrorKind;
  const std::string_view code = result.sqlstate();
  const auto look_up = [&] {
    return connection.is_open() ? look_up_slot(connection, slot) : SlotLookup{};
  };
  const auto library = [&] { return plugin.empty() ? look_up().plugin : plugin; };

  // RDS lets the role connect, and refuses only now.
  if (contains(result.error_message(), "rds_replication")) return {no_replication_right, message};
  if (code == sqlstate::duplicate_object) return {slot_exists, message};
  if (code == sqlstate::configuration_limit_exceeded) return {no_free_slot, message};
  if (code == sqlstate::object_in_use)
    return {slot_busy, message, Subject{holder(look_up(), result)}};
  if (contains(result.error_message(), "output_plugin_libraries")) {
    return {plugin_not_allowed, message, Subject{library()}};
  }
  if (code == sqlstate::undefined_file && result.error_field(PG_DIAG_SOURCE_FILE) == "dfmgr.c") {
    return {plugin_not_installed, message, Subject{library()}};
  }
  if (result.error_field(PG_DIAG_SOURCE_FUNCTION) == "LoadOutputPlugin")
    return {not_a_plugin, message};
  if (auto hint = hint_for_decoding(result)) return {decoding_fails, message, *std::move(hint)};
  if (code != sqlstate::not_in_prerequisite_state) return {server, message};

  const std::string_view primary = result.error_field(PG_DIAG_MESSAGE_PRIMARY);
  const SlotLookup state = look_up();
  if (!state.other_database.empty())
    return {slot_in_other_database, message, Subject{state.other_database}};
  if (!state.invalidation.empty()) return {slot_invalidated, message, Subject{state.invalidation}};
  if (contains(primary, "max_replication_slots")) return {no_free_slot, message};
  if (contains(primary, "effective_wal_level")) {
    return {decoding_fails, message,
            "On the primary, create a logical slot and keep it, or set wal_level = logical."};
  }
  return {contains(primary, "wal_level") ? wal_level : server, message};
}

}  // namespace

Error slot_busy_error(const std::string& name, const SlotLookup& slot) {
  return {ErrorKind::slot_busy, fmt::format("replication slot \"{}\" is active", name),
          Subject{slot.holder}};
}

Error command_error(const std::string& command, const Result& result) {
  // A syntax error for this command means that it reached an ordinary session, as through a pooler.
  const bool pooled = command == "IDENTIFY_SYSTEM" && result.sqlstate() == sqlstate::syntax_error;
  return {pooled ? ErrorKind::pooler : ErrorKind::server,
          fmt::format("could not send replication command \"{}\": {}", command,
                      result.error_message())};
}

Error slot_command_error(Connection& connection, const std::string& command, const Result& result,
                         const std::string& slot, const std::string& plugin) {
  const std::string message = command_error(command, result).what();
  if (command.starts_with("START_REPLICATION") && result.sqlstate() == sqlstate::undefined_object)
    return {ErrorKind::no_such_slot, message};
  return slot_error(connection, message, result, slot, plugin);
}

Error stream_error(Connection& connection, const Result& result, const std::string& slot) {
  const std::string message =
      "unexpected termination of replication stream: " + result.error_message();
  // The SQLSTATE classes "operator intervention" and, for a conflict on a standby, "rollback".
  if (result.sqlstate().starts_with("57") || result.sqlstate().starts_with("40"))
    return {ErrorKind::disconnected, message};
  return slot_error(connection, message, result, slot, {});
}

}  // namespace walcat::pg
