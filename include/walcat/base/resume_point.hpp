#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "walcat/base/interface.hpp"
#include "walcat/base/lsn.hpp"

namespace walcat {

/// A position with its cluster and timeline, which show whether it is valid on another server.
struct ClusterPosition {
  std::string cluster;  ///< The system identifier.
  std::uint32_t timeline = 0;
  /// A standby changes its timeline without telling its clients, so `timeline` is then a lower
  /// bound.
  bool on_standby = false;
  Lsn position;

  bool operator==(const ClusterPosition&) const = default;
};

/// What sources need in order to resume, each under a name of its own. Text is in UTF-8. In a set
/// of changes, an empty state removes its name.
using SourceStates = std::map<std::string, std::string>;

/// Applies the changes.
void update(SourceStates& states, const SourceStates& changes);
/// Makes one set of changes of two.
void add_changes(SourceStates& changes, SourceStates later);

/// The states that go with the output.
class StateStore : public Interface {
 public:
  /// Whether the next run gets the states too.
  virtual bool outlasts_run() const = 0;
  virtual const SourceStates& states() const = 0;
  /// The resume point has the change from the next mark on. An empty state removes its name.
  virtual void set_state(const std::string& name, const std::string& state) = 0;
  /// For a state that follows from the stream, so that it is no reason for an early sync.
  virtual void set_derived_state(const std::string& name, const std::string& state) {
    set_state(name, state);
  }
};

/// A restored server uses the same positions and transaction IDs again, so those cannot tell two
/// commits apart.
struct StampedCommit {
  Lsn end;
  /// The commit's time or, if the plugin does not send that, a hash of its transaction.
  std::uint64_t stamp = 0;

  bool operator==(const StampedCommit&) const = default;
};

/// The last stretch that was read: between `begin` and `end`, the plugin sent this commit and no
/// other. A server that has the same history will do so again.
struct StreamTail {
  Lsn begin;
  /// Empty if the plugin sent none.
  StampedCommit commit;
  Lsn end;
  /// A checksum of the plugin's options. Under other options it may send other commits.
  std::uint32_t options = 0;

  void add(const StampedCommit& next) {
    begin = std::max(begin, end);
    commit = next;
  }

  bool operator==(const StreamTail&) const = default;
};

/// The change that stores the tail as a state. An empty tail changes nothing.
SourceStates changes_for(const StreamTail& tail);
/// Gives an empty tail if the states have none. Throws `refused` if it is damaged.
StreamTail load_tail(const SourceStates& states);

/// Where a later run goes on. A sink stores the encoding, and otherwise uses only the member
/// functions.
struct ResumePoint {
  /// A snapshot is provisional until a stream follows it. Until its rows are marked, the position
  /// is 0/0.
  enum class Snapshot : std::uint8_t { none, provisional, complete };

  ClusterPosition at;
  std::string plugin;
  Snapshot snapshot = Snapshot::none;
  /// The position of the snapshot's slot. Set only for a sink with atomic commits.
  Lsn snapshot_start;

  Lsn position() const { return at.position; }
  void move_to(Lsn position) { at.position = position; }
  /// Whether the next run may take back what was written since the point became provisional.
  bool is_provisional() const { return snapshot == Snapshot::provisional; }
  /// Whether a stream from this point sends the same records again as one from `earlier` did.
  bool continues(const ResumePoint& earlier) const {
    return at.cluster == earlier.at.cluster && at.position == earlier.at.position;
  }

  bool operator==(const ResumePoint&) const = default;
};

/// The one encoding: members of a JSON object, beside which a sink puts its own. If there is a
/// snapshot that can be taken back, a sink may also add to the object `snapshot`.
nlohmann::json encode(const ResumePoint& point);
/// Nothing if a position is malformed. Throws nlohmann::json::exception if a member is missing or
/// has the wrong type.
std::optional<ResumePoint> decode_resume_point(const nlohmann::json& object);

}  // namespace walcat
