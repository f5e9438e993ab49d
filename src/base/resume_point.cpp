#include "walcat/base/resume_point.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat {
namespace {

/// This state's text has six numbers, with spaces between: the format version 1, `begin`, the
/// commit's end and stamp, `end` and `options`.
constexpr const char* tail_state = "stream_tail";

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

void add_changes(SourceStates& changes, SourceStates later) {
  changes.merge(later);  // The names that both have stay behind in `later`.
  for (auto& [name, state] : later) changes[name] = std::move(state);
}

SourceStates changes_for(const StreamTail& tail) {
  if (!tail.end) return {};
  return {{tail_state, fmt::format("1 {} {} {} {} {}", tail.begin.value(), tail.commit.end.value(),
                                   tail.commit.stamp, tail.end.value(), tail.options)}};
}

StreamTail load_tail(const SourceStates& states) {
  const auto stored = states.find(tail_state);
  if (stored == states.end()) return {};
  const auto parts = split(stored->second, ' ');
  const auto number = [&](std::size_t index) {
    const bool is_known = parts.size() == 6 && parts[0] == "1";
    if (const auto value = parse_number<std::uint64_t>(is_known ? parts[index] : "")) return *value;
    throw Error{ErrorKind::refused, fmt::format("the stored state \"{}\" is damaged", tail_state)};
  };
  return {Lsn{number(1)},
          {Lsn{number(2)}, number(3)},
          Lsn{number(4)},
          static_cast<std::uint32_t>(number(5))};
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
  return object;
}

std::optional<ResumePoint> decode_resume_point(const nlohmann::json& object) {
  const auto position = Lsn::parse(object.at("position").get<std::string>());
  const auto snapshot_start = Lsn::parse(object.value("snapshot_start", "0/0"));
  if (!position || !snapshot_start) return std::nullopt;

  // Assign one by one, because g++ 12 destroys a nested aggregate twice if an initializer throws.
  ResumePoint point;
  object.at("cluster").get_to(point.at.cluster);
  object.at("timeline").get_to(point.at.timeline);
  object.at("on_standby").get_to(point.at.on_standby);
  object.at("plugin").get_to(point.plugin);
  point.at.position = *position;
  point.snapshot_start = *snapshot_start;
  if (*snapshot_start || object.contains("snapshot")) {
    const bool complete =
        *snapshot_start ? *position != Lsn{} : object.at("snapshot").at("complete").get<bool>();
    point.snapshot =
        complete ? ResumePoint::Snapshot::complete : ResumePoint::Snapshot::provisional;
  }
  return point;
}

}  // namespace walcat
