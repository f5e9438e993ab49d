#include "walcat/stream/link.hpp"

#include <sys/stat.h>

namespace walcat::stream {

Link open_link(pg::Connector& connector) {
  pg::Connection connection = connector.replication();
  pg::System system = pg::identify_system(connection);
  ::umask(system.group_access ? S_IWGRP | S_IRWXO : S_IRWXG | S_IRWXO);
  return {std::move(connection), std::move(system)};
}

}  // namespace walcat::stream
