#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/connection.hpp"

namespace walcat::pg {

/// The server at the other end of a replication connection.
struct System {
  std::string cluster;
  std::uint32_t timeline = 0;
  Lsn wal_end;
  bool group_access = false;  ///< Its data directory is readable by the group.
};

System identify_system(Connection& connection);

/// A position that lies beyond every commit so far, and that the stream is sure to reach.
Lsn end_of_backlog(Connection& connection, const System& system);

/// Where each ancestor of a timeline ended.
using SwitchPoints = std::map<std::uint32_t, Lsn>;

SwitchPoints read_switch_points(Connection& connection, std::uint32_t timeline);
SwitchPoints parse_timeline_history(std::string_view history);

}  // namespace walcat::pg
