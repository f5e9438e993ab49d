#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "walcat/base/error.hpp"
#include "walcat/base/resume_point.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/replication/system.hpp"

namespace walcat::source {

/// What a server sent when it was asked again for the stretch before a position.
struct Replay {
  Lsn position;
  /// No transaction or message ends between this LSN and `position`.
  Lsn quiet_since;
  /// Empty if the server sent the same as the first time.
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

struct ResumeSettings {
  /// Where the user wants the stream to start; 0/0 leaves it to the slot.
  Lsn start;
  /// The sink stores the resume point, and a gap after that point is an error.
  bool exactly_once = false;
  Lsn accepted_gap;
  // For messages.
  std::string destination;
  std::string how_to_begin_anew;
};

/// Decides where a connection takes up the stream, given where earlier connections or an earlier
/// run left it. It does no I/O.
class ResumePlanner {
 public:
  struct Plan {
    ResumePoint point;
    /// What to ask the server for; 0/0 leaves it to the slot.
    Lsn requested;
    std::string warning;
  };

  ResumePlanner(ResumeSettings settings, std::optional<ResumePoint> stored)
      : settings_(std::move(settings)), last_(std::move(stored)) {}

  void begin_after_snapshot(const ResumePoint& point) { last_ = point; }

  /// Whether `plan` needs the server's switch points.
  bool timeline_changed(const pg::System& system) const;
  /// Throws if the server is another cluster, unless --accept-gap may settle that.
  void check_cluster(const ServerView& server);
  /// Throws if --exactly-once could not go on from a slot of this plugin that is created now.
  void check_new_slot(const ServerView& server, const std::string& plugin) const;
  /// Throws if the stream cannot go on from this server.
  Plan plan(const ServerView& server) const;

  /// Records that streaming has begun as planned.
  void commit(const Plan& plan, const ServerView& server);
  /// Records that the stream has reached this position.
  void advance(Lsn position);

 private:
  void require_same_plugin(const ServerView& server, const std::string& plugin) const;
  void require_complete_snapshot() const;
  /// The value of --accept-gap for a gap whose end is not known yet: the first position that the
  /// output lacks. It cannot be mistaken for a slot's position, because those are always even.
  Lsn start_of_gap() const { return Lsn{last_ ? last_->position().value() + 1 : 1}; }
  Error gap(const ServerView& server, const std::string& reason, Lsn acceptance) const;
  /// A --startpos beyond the stored point counts as a gap, and changes `continuity`.
  void require_no_gap(const ServerView& server, Continuity& continuity) const;
  Plan plan_from(const ServerView& server, Lsn position) const;
  Lsn start_on(const ServerView& server) const;
  Continuity later_continuity(const ClusterPosition& ours, const ServerView& server) const;
  Continuity first_continuity(const ServerView& server) const;

  ResumeSettings settings_;
  std::optional<ResumePoint> last_;
  /// The SlotLookup::server_start of the server that `last_` was read from.
  std::optional<std::string> server_start_;
};

}  // namespace walcat::source
