#include "walcat/sink/kafka/position.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/stored_json.hpp"

namespace walcat::sink::kafka {
namespace {

// Version 1 has no states, and is still written where there are none.
constexpr int version_with_states = 2;

int version_of(const Position& position) {
  return position.state_count > 0 ? version_with_states : 1;
}

}  // namespace

std::string encode(const Position& position) {
  nlohmann::json fields = encode(position.point);
  // Readers of version 1 require snapshot_start, even without a snapshot.
  fields.update({{"version", version_of(position)},
                 {"snapshot_start", position.point.snapshot_start.text()},
                 {"slot", position.slot},
                 {"topic", position.topic},
                 {"owner", position.owner}});
  if (position.state_count > 0) fields["state_count"] = position.state_count;
  return fields.dump();
}

Position decode_position(std::string_view text, const std::string& topic) try {
  const nlohmann::json fields = parse_stored_json(text);
  require_known_format(fmt::format("the position in topic \"{}\"", topic), fields.at("version"),
                       version_with_states);
  const auto point = decode_resume_point(fields);
  Position position{.point = point.value_or(ResumePoint{})};
  fields.at("slot").get_to(position.slot);
  fields.at("topic").get_to(position.topic);
  fields.at("owner").get_to(position.owner);
  position.state_count = fields.value("state_count", std::size_t{0});
  if (!point || fields.at("version") != version_of(position)) throw damaged_position(topic);
  return position;
} catch (const nlohmann::json::exception&) {
  throw damaged_position(topic);
}

Error damaged_position(const std::string& topic) {
  return {ErrorKind::refused, fmt::format("the position in topic \"{}\" is damaged", topic),
          "The topic needs cleanup.policy=compact. If you delete it, the stream goes on from the "
          "slot's position, and may repeat changes."};
}

}  // namespace walcat::sink::kafka
