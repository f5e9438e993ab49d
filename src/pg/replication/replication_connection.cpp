#include "walcat/pg/replication/replication_connection.hpp"

namespace walcat::pg {

ReplicationConnection open_replication(Connector& connector) {
  Connection connection = connector.replication();
  System system = identify_system(connection);
  Backend backend = set_up_session(connection);
  connector.watch_over(connection, backend.pid);
  // The watchdog replaces the time limit, but it needs SQL to look for our process.
  if (connection.takes_sql() && !connector.unattended()) connection.lift_time_limit();
  return {std::move(connection), std::move(system), std::move(backend)};
}

}  // namespace walcat::pg
