#include "walcat/sink/kafka/position.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"

namespace walcat::sink::kafka {
namespace {

using nlohmann::json;

constexpr int format_version = 1;

std::optional<Position> read_fields(const json& fields) {
  auto point = decode_resume_point(fields);
  if (!point || fields.at("version") != format_version) return std::nullopt;
  Position position{.point = *std::move(point)};
  fields.at("slot").get_to(position.slot);
  fields.at("topic").get_to(position.topic);
  fields.at("owner").get_to(position.owner);
  return position;
}

}  // namespace

std::string encode(const Position& position) {
  // Readers of version 1 require snapshot_start, even without a snapshot.
  json fields{{"version", format_version},
              {"slot", position.slot},
              {"topic", position.topic},
              {"owner", position.owner},
              {"snapshot_start", "0/0"}};
  fields.update(encode(position.point));
  return fields.dump();
}

Position decode_position(std::string_view text, const std::string& topic) {
  const auto damaged = [&] {
    return Error{ErrorKind::refused, fmt::format("the position in topic \"{}\" is damaged", topic),
                 "If you delete the topic, the stream goes on from the slot's position, and may "
                 "repeat changes."};
  };
  try {
    const json fields = json::parse(text);
    require_known_format(fmt::format("the position in topic \"{}\"", topic), fields.at("version"),
                         format_version);
    if (const auto position = read_fields(fields)) return *position;
  } catch (const json::exception&) {
    throw damaged();
  }
  throw damaged();
}

}  // namespace walcat::sink::kafka
