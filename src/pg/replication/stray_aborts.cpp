#include "walcat/pg/replication/stray_aborts.hpp"

#include "walcat/base/server_version.hpp"

namespace walcat::pg {

bool suffers_from_stray_aborts(int server_version, const plugin::Plugin& plugin) {
  return has_stray_aborts(server_version) && !plugin.traits().survives_stray_aborts;
}

// A large logical_decoding_work_mem would be faster, but lets one transaction use up the server's
// memory.
bool avoid_stray_aborts(Connection& connection) {
  // Not the view pg_settings, which some servers keep from ordinary roles.
  const Result setting = connection.execute(
      "SELECT source = 'client' AS is_chosen FROM pg_catalog.pg_show_all_settings() "
      "WHERE name = 'debug_logical_replication_streaming'");
  if (setting.is_true("is_chosen")) return false;
  connection.query("SET debug_logical_replication_streaming = immediate", "set up the session");
  return true;
}

bool protect_creation(Connection& connection) {
  return has_stray_aborts(connection.server_version()) && avoid_stray_aborts(connection);
}

void allow_stray_aborts(Connection& connection) {
  connection.query("RESET debug_logical_replication_streaming", "set up the session");
}

}  // namespace walcat::pg
