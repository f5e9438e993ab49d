#include "walcat/base/resume_point.hpp"

#include <nlohmann/json.hpp>

namespace walcat {

void update(SourceStates& states, const SourceStates& changes) {
  for (const auto& [name, state] : changes) {
    if (state.empty()) {
      states.erase(name);
    } else {
      states[name] = state;
    }
  }
}

nlohmann::json encode(const ResumePoint& point) {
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

}  // namespace walcat
