#include "walcat/pg/diagnosis.hpp"

#include <fmt/core.h>

#include "walcat/base/text.hpp"
#include "walcat/pg/slot_state.hpp"

namespace walcat::pg {
namespace {

std::string holder(const SlotState& slot, const Result& result) {
  if (!slot.holder.empty()) return slot.holder;
  // Without a catalog to ask, the message's last word is all there is.
  const std::string_view message = result.error_field(PG_DIAG_MESSAGE_PRIMARY);
  const auto pid = parse_number<int>(message.substr(message.rfind(' ') + 1));
  return pid ? fmt::format("process {}", *pid) : "another process";
}

Error slot_error(Connection& connection, const std::string& message, const Result& result,
                 const std::string& slot, const std::string& plugin) {
  using enum ErrorKind;
  const std::string_view code = result.sqlstate();
  const auto look_up = [&] {
    return connection.is_open() ? read_slot_state(connection, slot) : SlotState{};
  };
  const auto library = [&] { return plugin.empty() ? look_up().plugin : plugin; };

  if (code == sqlstate::duplicate_object) return {slot_exists, message};
  if (code == sqlstate::configuration_limit_exceeded) return {no_free_slot, message};
  if (code == sqlstate::object_in_use) return {slot_busy, message, holder(look_up(), result)};
  if (contains(result.error_message(), "output_plugin_libraries")) {
    return {plugin_not_allowed, message, library()};
  }
  if (code == sqlstate::undefined_file && result.error_field(PG_DIAG_SOURCE_FILE) == "dfmgr.c") {
    return {plugin_not_installed, message, library()};
  }
  if (code == sqlstate::program_limit_exceeded &&
      contains(result.error_field(PG_DIAG_CONTEXT), "wal2json")) {
    return {wal2json_too_large, message};
  }
  if (code != sqlstate::not_in_prerequisite_state) return {server, message};

  const std::string_view primary = result.error_field(PG_DIAG_MESSAGE_PRIMARY);
  const SlotState state = look_up();
  if (!state.other_database.empty()) return {slot_in_other_database, message, state.other_database};
  if (!state.invalidation.empty()) return {slot_invalidated, message, state.invalidation};
  if (contains(primary, "max_replication_slots")) return {no_free_slot, message};
  return {contains(primary, "wal_level") ? wal_level : server, message};
}

}  // namespace

Error connection_error(const std::string& message) {
  // libpq gives no code for these.
  if (contains(message, "max_wal_senders")) {
    const bool none_allowed = contains(message, "(currently 0)");
    return {none_allowed ? ErrorKind::replication_off : ErrorKind::no_free_walsender, message};
  }
  if (contains(message, "to start walsender") || contains(message, "to start WAL sender")) {
    return {ErrorKind::no_replication_right, message};
  }
  return {ErrorKind::disconnected, message};
}

Error command_error(const std::string& command, const Result& result) {
  return {ErrorKind::server, fmt::format("could not send replication command \"{}\": {}", command,
                                         result.error_message())};
}

Error slot_command_error(Connection& connection, const std::string& command, const Result& result,
                         const std::string& slot, const std::string& plugin) {
  return slot_error(connection, command_error(command, result).what(), result, slot, plugin);
}

Error stream_error(Connection& connection, const Result& result, const std::string& slot) {
  return slot_error(connection,
                    "unexpected termination of replication stream: " + result.error_message(),
                    result, slot, {});
}

}  // namespace walcat::pg
