#include "walcat/stream/link.hpp"

#include <sys/stat.h>

namespace walcat::stream {

Link open_link(pg::Connector& connector) {
  pg::Connection connection = connector.replication();
  pg::System system = pg::identify_system(connection);
  pg::Backend backend = pg::set_up_session(connection);
  connector.watch_over(connection, backend.pid);
  // The watchdog replaces the time limit, but it needs SQL to look for our process.
  if (connection.takes_sql() && !connector.unattended()) connection.lift_time_limit();
  ::umask(system.group_access ? S_IWGRP | S_IRWXO : S_IRWXG | S_IRWXO);
  return {std::move(connection), std::move(system), std::move(backend)};
}

}  // namespace walcat::stream
