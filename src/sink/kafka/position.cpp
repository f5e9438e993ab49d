#include "walcat/sink/kafka/position.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"

namespace walcat::sink::kafka {
namespace {

using nlohmann::json;

std::optional<Position> read_fields(const json& fields,
                                    const std::function<SourceStates()>& read_states) {
  auto point = decode_resume_point(fields);
  if (!point) return std::nullopt;
  // A topic that is not compacted loses old states, although the position stays fresh.
  const std::size_t state_count = fields.value("state_count", std::size_t{0});
  if (state_count > 0) point->states = read_states();
  if (point->states.size() != state_count || fields.at("version") != point->format_version())
    return std::nullopt;
  Position position{.point = *std::move(point)};
  fields.at("slot").get_to(position.slot);
  fields.at("topic").get_to(position.topic);
  fields.at("owner").get_to(position.owner);
  return position;
}

}  // namespace

std::string encode(const Position& position) {
  // Readers of version 1 require snapshot_start, even without a snapshot.
  json fields{{"version", position.point.format_version()},
              {"slot", position.slot},
              {"topic", position.topic},
              {"owner", position.owner},
              {"snapshot_start", "0/0"}};
  const ResumePoint& point = position.point;
  fields.update(encode(ResumePoint{point.at, point.plugin, point.snapshot, point.snapshot_start}));
  if (!point.states.empty()) fields["state_count"] = point.states.size();
  return fields.dump();
}

Position decode_position(std::string_view text, const std::string& topic,
                         const std::function<SourceStates()>& read_states) {
  const auto damaged = [&] {
    return Error{ErrorKind::refused, fmt::format("the position in topic \"{}\" is damaged", topic),
                 "The topic needs cleanup.policy=compact. If you delete it, the stream goes on "
                 "from the slot's position, and may "
                 "repeat changes."};
  };
  try {
    const json fields = json::parse(text);
    require_known_format(fmt::format("the position in topic \"{}\"", topic), fields.at("version"),
                         ResumePoint::latest_format_version);
    if (const auto position = read_fields(fields, read_states)) return *position;
  } catch (const json::exception&) {
    throw damaged();
  }
  throw damaged();
}

}  // namespace walcat::sink::kafka
