#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/place.hpp"
#include "walcat/pg/slot_state.hpp"
#include "walcat/pg/system.hpp"

namespace walcat::stream {

/// What a server says of itself and of the slot.
struct ServerView {
  pg::System system;
  pg::SlotState slot;
  pg::SwitchPoints switch_points;

  Place place(Lsn position) const {
    return {system.cluster, system.timeline, slot.on_standby, position};
  }
};

/// Whether a server can continue a stream. It accepts any start position, so we have to check.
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
  /// Why it is not intact, with both positions.
  std::string reason;
};

Continuity assess(const Place& ours, const ServerView& server);

}  // namespace walcat::stream
