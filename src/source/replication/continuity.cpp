#include "walcat/source/replication/continuity.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace walcat::source {

Continuity check_continuity(const ClusterPosition& ours, const ServerView& server) {
  using enum Continuity::Verdict;
  const pg::System& system = server.system;
  const Lsn slot = server.slot.confirmed;
  const std::string position = ours.position.text();

  if (system.cluster != ours.cluster) {
    return {other_cluster, slot,
            fmt::format("the server is a different cluster: its system identifier is {}, but "
                        "position {} was read from {}",
                        system.cluster, position, ours.cluster)};
  }
  if (!ours.position) return {intact, slot};

  const auto behind = server.slot.on_standby ? not_yet : rewritten;
  if (system.timeline != ours.timeline) {
    const auto ancestor = server.switch_points.find(ours.timeline);
    if (ancestor == server.switch_points.end()) {
      return {system.timeline < ours.timeline ? behind : rewritten, slot,
              fmt::format("position {} is on timeline {}, which the server's timeline {} does not "
                          "come from; the slot is at {}",
                          position, ours.timeline, system.timeline, slot.text())};
    }
    const Lsn switch_point = ancestor->second;
    // A stream from a standby goes on through its promotion. Only then can we have confirmed
    // something beyond the switch.
    const bool followed = ours.on_standby && slot > switch_point;
    if (ours.position > switch_point && !followed) {
      return {rewritten, std::max(switch_point, slot),
              fmt::format("position {} is beyond {}, where the server left timeline {}", position,
                          switch_point.text(), ours.timeline)};
    }
  }
  if (ours.position > system.wal_end) {
    return {behind, slot,
            fmt::format("position {} is beyond the end of the server's WAL at {}", position,
                        system.wal_end.text())};
  }
  if (slot > ours.position) {
    return {slot_ahead, slot,
            fmt::format("the slot is at {}, beyond position {}: it was recreated, or read by "
                        "someone else",
                        slot.text(), position)};
  }
  if (server.replay.position == ours.position && !server.replay.difference.empty()) {
    return {rewritten, slot,
            fmt::format("the server's history before position {} has changed, as after a restore: "
                        "{}; the slot is at {}",
                        position, server.replay.difference, slot.text())};
  }
  return {intact, ours.position};
}

}  // namespace walcat::source
