#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <nlohmann/json_fwd.hpp>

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

/// What sources need in order to resume, each under a name of its own. Text is in UTF-8.
using SourceStates = std::map<std::string, std::string>;

/// Each of the changes replaces the state of its name. An empty one removes it.
void update(SourceStates& states, const SourceStates& changes);

/// The states that go with the output.
class StateStore {
 public:
  StateStore() = default;
  StateStore(const StateStore&) = delete;
  StateStore& operator=(const StateStore&) = delete;
  virtual ~StateStore() = default;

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

/// Where a later run goes on. A sink stores the encoding, and otherwise uses only the member
/// functions.
struct ResumePoint {
  /// A snapshot is provisional until a stream follows it. Until its rows are marked, the position
  /// is 0/0.
  enum class Snapshot : std::uint8_t { none, provisional, complete };

  static constexpr int latest_format_version = 2;

  ClusterPosition at;
  std::string plugin;
  Snapshot snapshot = Snapshot::none;
  /// The position of the snapshot's slot. Set only for a sink with atomic commits.
  Lsn snapshot_start;
  SourceStates states;

  Lsn position() const { return at.position; }
  /// Goes on to a mark, with the changes of the states since the last one.
  void move_to(Lsn position, const SourceStates& changes = {}) {
    at.position = position;
    update_states(changes);
  }
  void update_states(const SourceStates& changes) { update(states, changes); }
  /// The changes that turn the states of `earlier` into this point's.
  SourceStates state_changes_since(const ResumePoint& earlier) const;
  /// For the sinks' formats. Version 1 has no states, and is still written where there are none.
  int format_version() const { return states.empty() ? 1 : latest_format_version; }
  /// Whether the next run may take back what was written since the point became provisional.
  bool is_provisional() const { return snapshot == Snapshot::provisional; }
  /// Whether a stream from this point sends the same records again as one from `earlier` did.
  bool continues(const ResumePoint& earlier) const {
    return at.cluster == earlier.at.cluster && at.position == earlier.at.position;
  }

  bool operator==(const ResumePoint&) const = default;
};

/// The largest file with a resume point that a sink reads back, and so the largest that it writes.
inline constexpr std::uint64_t largest_resume_file = std::uint64_t{256} << 20U;

/// The one encoding: members of a JSON object, beside which a sink puts its own. `states` is left
/// out while it is empty.
nlohmann::json encode(const ResumePoint& point);
/// Nothing if a position is malformed. Throws nlohmann::json::exception if a member is missing or
/// has the wrong type.
std::optional<ResumePoint> decode_resume_point(const nlohmann::json& object);

/// The encoding with a sink's own notes on the snapshot, which are the members of an object. The
/// notes are left out if the point has no snapshot to take back.
nlohmann::json encode(const ResumePoint& point, const nlohmann::json& snapshot_notes);
/// The object that holds those notes, or null if they were left out.
const nlohmann::json* find_snapshot_notes(const nlohmann::json& object);

/// For a sink that stores each state by itself: the encoding holds only the number of states.
nlohmann::json encode_without_states(const ResumePoint& point);
/// Decodes that form, and calls `read_states` if the point has any. Also gives nothing if their
/// number is wrong.
std::optional<ResumePoint> decode_resume_point(const nlohmann::json& object,
                                               const std::function<SourceStates()>& read_states);

}  // namespace walcat
