#pragma once

#include "walcat/pg/connector.hpp"
#include "walcat/pg/system.hpp"

namespace walcat::stream {

/// A replication connection, and the server that it reached.
///
/// It must run no query that touches the user's tables or publications. The server would keep
/// today's definitions in its caches, and decode the backlog with them.
struct Link {
  pg::Connection connection;
  pg::System system;
  pg::Backend backend;
};

/// Connects, and gives new files the same access for the group as the server's own have.
Link open_link(pg::Connector& connector);

}  // namespace walcat::stream
