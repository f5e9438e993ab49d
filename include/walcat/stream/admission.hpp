#pragma once

#include <optional>
#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/stream/continuity.hpp"
#include "walcat/stream/relay.hpp"

namespace walcat::stream {

/// Decides where a connection takes up the stream, given where earlier ones, or an earlier run,
/// left it. It does no I/O.
class Admission {
 public:
  Admission(const StreamSettings& settings, std::optional<sink::Source> checkpoint)
      : settings_(settings), start_(settings.start), last_(std::move(checkpoint)) {}

  struct Plan {
    Resumption resumption;
    std::string warning;
  };

  void begin_after_snapshot(const sink::Source& source) { last_ = source; }

  /// Whether `plan` needs the server's switch points.
  bool timeline_changed(const pg::System& system) const;
  /// Throws if it is another cluster, unless --accept-gap may settle that.
  void check_cluster(const ServerView& server);
  /// Throws if --exactly-once could not go on from a slot of this plugin that is created now.
  void check_new_slot(const ServerView& server, const std::string& plugin) const;
  /// Throws if the stream cannot go on from this server.
  Plan plan(const ServerView& server) const;

  /// Streaming has begun as planned.
  void commit(const Plan& plan, const ServerView& server);
  /// The stream has got this far.
  void advance(Lsn position);

 private:
  void require_same_plugin(const pg::SlotState& slot) const;
  void require_complete_snapshot() const;
  /// What --accept-gap takes for a gap whose end is not known yet: the first position that the
  /// output lacks. No slot is ever there, because positions are even.
  Lsn start_of_gap() const { return Lsn{last_ ? last_->place.position.value() + 1 : 1}; }
  Error gap(const ServerView& server, const std::string& reason, Lsn acceptance) const;
  /// A --startpos beyond the checkpoint counts as one, and changes `continuity`.
  void require_no_gap(const ServerView& server, Continuity& continuity) const;
  Resumption resumption(const ServerView& server, Lsn position) const;
  Lsn start_on(const ServerView& server) const;
  Continuity first_continuity(const ServerView& server) const;

  const StreamSettings& settings_;
  Lsn start_;
  std::optional<sink::Source> last_;
};

}  // namespace walcat::stream
