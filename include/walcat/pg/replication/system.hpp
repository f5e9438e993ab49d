#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::pg {

/// The server at the other end of a replication connection.
struct System {
  std::string cluster;
  std::uint32_t timeline = 0;
  Lsn wal_end;
  bool group_access = false;  ///< Its data directory is readable by the group.
  int version = 0;
};

/// Throws `pooler` if the connection turns out to have reached an ordinary session.
System identify_system(Connection& connection);

/// The server's process for a connection.
struct Backend {
  int pid = 0;
  /// The server's clock at set-up, in seconds since 1970; empty if the connection takes no SQL.
  std::string time;
};

/// Applies walcat's settings to the whole session. Call `identify_system` first, which shows that
/// no pooler shares the session.
Backend set_up_session(Connection& connection);

/// Whether a crashed server process has brought the server down since `earlier` was set up.
bool has_crashed_since(Connection& connection, const Backend& earlier);

/// When the server was started, in a form that is good only for comparing. Empty if it cannot tell.
std::string read_start_time(Connection& connection);

/// A position that lies beyond every commit so far, and that the stream is sure to reach.
Lsn end_of_backlog(Connection& connection, const System& system);

/// Where each ancestor of a timeline ended.
using SwitchPoints = std::map<std::uint32_t, Lsn>;

SwitchPoints read_switch_points(Connection& connection, std::uint32_t timeline);
SwitchPoints parse_timeline_history(std::string_view history);

/// A replication connection, and the server that it reached.
///
/// The connection must run no query that touches the user's tables or publications. The server
/// would keep today's definitions in its caches, and decode the backlog with them.
struct ReplicationConnection {
  Connection connection;
  System system;
  Backend backend;
};

/// Connects, identifies the server, and sets the session up.
ReplicationConnection open_replication(Connector& connector);

}  // namespace walcat::pg
