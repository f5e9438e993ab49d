#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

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

/// What sources need in order to resume: UTF-8 texts, called states, by name. The type also holds a
/// set of changes to the states, where an empty text removes the state of that name.
using SourceStates = std::map<std::string, std::string>;

void update(SourceStates& states, const SourceStates& changes);
/// Merges `later` into `changes`. Unlike `update`, it keeps the empty texts that remove a state.
void add_changes(SourceStates& changes, SourceStates later);

/// Gives access to the states that are stored with the output's resume point.
class StateStore : public Interface {
 public:
  /// Whether the next run gets the states too.
  virtual bool outlasts_run() const = 0;
  virtual const SourceStates& states() const = 0;
  /// The change enters the resume point at the next mark. An empty text removes the state.
  virtual void set_state(const std::string& name, const std::string& state) = 0;
  /// For a state that replaying the stream would restore, so that changing it causes no early sync.
  virtual void set_derived_state(const std::string& name, const std::string& state) {
    set_state(name, state);
  }
};

/// For a run that only looks at what a feed has stored.
class FixedStates final : public StateStore {
 public:
  explicit FixedStates(SourceStates states = {}) : states_(std::move(states)) {}

  bool outlasts_run() const override { return false; }
  const SourceStates& states() const override { return states_; }
  void set_state(const std::string& /*name*/, const std::string& /*state*/) override {}

 private:
  SourceStates states_;
};

/// Identifies a commit. A server that was restored from a backup uses the same positions and
/// transaction IDs again, so those alone cannot tell two commits apart.
struct StampedCommit {
  Lsn end;
  /// The commit's time or, if the plugin does not send that, a hash of its transaction.
  std::uint64_t stamp = 0;

  bool operator==(const StampedCommit&) const = default;
};

/// The last stretch of the stream that was read: between `begin` and `end`, the plugin sent this
/// commit and no other. A server with the same history sends the same when it is asked again.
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
/// Returns an empty tail if the states have none. Throws `refused` if the stored tail is damaged.
StreamTail load_tail(const SourceStates& states);

/// Where a later run goes on. A sink stores the result of `encode`. Apart from that it uses only
/// the member functions, and not the fields.
struct ResumePoint {
  /// A snapshot is provisional until a stream follows it. The position is 0/0 until the sink has
  /// been given the mark after the snapshot's rows.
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

/// Encodes the point as members of a JSON object, to which a sink adds its own members. If there is
/// a snapshot that can be taken back, a sink may also add to the object `snapshot`.
nlohmann::json encode(const ResumePoint& point);
/// Nothing if a position is malformed. Throws nlohmann::json::exception if a member is missing or
/// has the wrong type.
std::optional<ResumePoint> decode_resume_point(const nlohmann::json& object);

}  // namespace walcat
