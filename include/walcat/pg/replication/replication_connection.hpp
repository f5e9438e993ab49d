#pragma once

#include "walcat/pg/client/connector.hpp"
#include "walcat/pg/replication/system.hpp"

namespace walcat::pg {

/// A replication connection, and the server that it reached.
///
/// It must run no query that touches the user's tables or publications. The server would keep
/// today's definitions in its caches, and decode the backlog with them.
struct ReplicationConnection {
  Connection connection;
  System system;
  Backend backend;
};

/// Connects, identifies the server, and sets the session up.
ReplicationConnection open_replication(Connector& connector);

}  // namespace walcat::pg
