#include "walcat/base/resume_point.hpp"

#include <algorithm>
#include <iterator>

#include <nlohmann/json.hpp>

namespace walcat {
namespace {

nlohmann::json encode_all_but_states(const ResumePoint& point) {
  nlohmann::json object{{"cluster", point.at.cluster},
                        {"timeline", point.at.timeline},
                        {"on_standby", point.at.on_standby},
                        {"position", point.at.position.text()},
                        {"plugin", point.plugin}};
  // With atomic commits a snapshot is complete as soon as there is a position.
  if (point.snapshot_start) {
    object["snapshot_start"] = point.snapshot_start.text();
  } else if (point.snapshot != ResumePoint::Snapshot::none) {
    object["snapshot"]["complete"] = point.snapshot == ResumePoint::Snapshot::complete;
  }
  return object;
}

}  // namespace

void update(SourceStates& states, const SourceStates& changes) {
  for (const auto& [name, state] : changes) {
    if (state.empty()) {
      states.erase(name);
    } else {
      states[name] = state;
    }
  }
}

SourceStates ResumePoint::state_changes_since(const ResumePoint& earlier) const {
  SourceStates changes;
  if (states == earlier.states) return changes;
  std::ranges::set_difference(states, earlier.states, std::inserter(changes, changes.end()));
  for (const auto& [name, state] : earlier.states) {
    if (!states.contains(name)) changes.emplace(name, "");
  }
  return changes;
}

nlohmann::json encode(const ResumePoint& point) {
  nlohmann::json object = encode_all_but_states(point);
  if (!point.states.empty()) object["states"] = point.states;
  return object;
}

std::optional<ResumePoint> decode_resume_point(const nlohmann::json& object) {
  const auto position = Lsn::parse(object.at("position").get<std::string>());
  const auto snapshot_start = Lsn::parse(object.value("snapshot_start", "0/0"));
  if (!position || !snapshot_start) return std::nullopt;

  // One by one: g++ 12 destroys a nested aggregate twice if a later initializer throws.
  ResumePoint point;
  object.at("cluster").get_to(point.at.cluster);
  object.at("timeline").get_to(point.at.timeline);
  object.at("on_standby").get_to(point.at.on_standby);
  object.at("plugin").get_to(point.plugin);
  point.at.position = *position;
  point.snapshot_start = *snapshot_start;
  point.states = object.value("states", SourceStates{});
  if (*snapshot_start || object.contains("snapshot")) {
    const bool complete =
        *snapshot_start ? *position != Lsn{} : object.at("snapshot").at("complete").get<bool>();
    point.snapshot =
        complete ? ResumePoint::Snapshot::complete : ResumePoint::Snapshot::provisional;
  }
  return point;
}

nlohmann::json encode(const ResumePoint& point, const nlohmann::json& snapshot_notes) {
  nlohmann::json object = encode(point);
  if (object.contains("snapshot")) object["snapshot"].update(snapshot_notes);
  return object;
}

const nlohmann::json* find_snapshot_notes(const nlohmann::json& object) {
  return object.contains("snapshot") ? &object.at("snapshot") : nullptr;
}

nlohmann::json encode_without_states(const ResumePoint& point) {
  nlohmann::json object = encode_all_but_states(point);
  // Readers of version 1 require snapshot_start, even without a snapshot.
  object["snapshot_start"] = point.snapshot_start.text();
  if (!point.states.empty()) object["state_count"] = point.states.size();
  return object;
}

std::optional<ResumePoint> decode_resume_point(const nlohmann::json& object,
                                               const std::function<SourceStates()>& read_states) {
  std::optional<ResumePoint> point = decode_resume_point(object);
  if (!point) return std::nullopt;
  const std::size_t state_count = object.value("state_count", std::size_t{0});
  if (state_count > 0) point->states = read_states();
  if (point->states.size() != state_count) return std::nullopt;
  return point;
}

}  // namespace walcat
