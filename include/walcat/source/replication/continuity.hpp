#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/resume_point.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/replication/system.hpp"

namespace walcat::source {

/// What a server sent when it was asked again for the stretch before a position.
struct Replay {
  Lsn position;
  /// No output ends between here and the position.
  Lsn quiet_since;
  /// Empty if it sent the same as the first time.
  std::string difference;
};

/// What a server says of itself and of the slot.
struct ServerView {
  pg::System system;
  pg::SlotLookup slot;
  pg::SwitchPoints switch_points;
  Replay replay;

  ClusterPosition at(Lsn position) const {
    return {system.cluster, system.timeline, slot.on_standby, position};
  }
};

/// Whether a server can continue a stream. A server accepts any start position, so we have to
/// check.
struct Continuity {
  enum class Verdict : std::uint8_t {
    intact,
    not_yet,  ///< A standby that has yet to replay what we have seen.
    slot_ahead,
    rewritten,  ///< Our position is not part of the server's history.
    other_cluster,
  };

  Verdict verdict = Verdict::intact;
  /// The best place to go on from.
  Lsn position;
  /// Why the stream is not intact, with both positions.
  std::string reason;
};

Continuity check_continuity(const ClusterPosition& ours, const ServerView& server);

}  // namespace walcat::source
