#include "walcat/sink/kafka/position.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"
#include "walcat/base/stored_json.hpp"

namespace walcat::sink::kafka {
namespace {

using nlohmann::json;

std::optional<Position> read_fields(const json& fields,
                                    const std::function<SourceStates()>& read_states) {
  // A topic that is not compacted loses old states, although the position stays fresh.
  auto point = decode_resume_point(fields, read_states);
  if (!point || fields.at("version") != point->format_version()) return std::nullopt;
  Position position{.point = *std::move(point)};
  fields.at("slot").get_to(position.slot);
  fields.at("topic").get_to(position.topic);
  fields.at("owner").get_to(position.owner);
  return position;
}

}  // namespace

std::string encode(const Position& position) {
  json fields = encode_without_states(position.point);
  fields.update({{"version", position.point.format_version()},
                 {"slot", position.slot},
                 {"topic", position.topic},
                 {"owner", position.owner}});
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
    const json fields = parse_stored_json(text);
    require_known_format(fmt::format("the position in topic \"{}\"", topic), fields.at("version"),
                         ResumePoint::latest_format_version);
    if (const auto position = read_fields(fields, read_states)) return *position;
  } catch (const json::exception&) {
    throw damaged();
  }
  throw damaged();
}

}  // namespace walcat::sink::kafka
