#include "walcat/pg/replication/stray_aborts.hpp"

#include "walcat/base/server_version.hpp"

namespace walcat::pg {

bool suffers_from_stray_aborts(int server_version, const plugin::Plugin& plugin) {
  return server_version >= since::stray_stream_aborts && !plugin.traits().survives_stray_aborts;
}

// A large logical_decoding_work_mem would be faster, but lets one transaction use up the server's
// memory.
bool avoid_stray_aborts(Connection& connection) {
  const Result changed = connection.query(
      "SELECT set_config(name, 'immediate', false) FROM pg_settings "
      "WHERE name = 'debug_logical_replication_streaming' AND source = 'default'",
      "set up the session");
  return changed.rows() > 0;
}

bool protect_creation(Connection& connection) {
  return connection.server_version() >= since::stray_stream_aborts &&
         avoid_stray_aborts(connection);
}

void allow_stray_aborts(Connection& connection) {
  connection.query("RESET debug_logical_replication_streaming", "set up the session");
}

}  // namespace walcat::pg
