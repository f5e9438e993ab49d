#include "walcat/kafka/position.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace walcat::kafka {
namespace {

using nlohmann::json;
using Snapshot = sink::Source::Snapshot;

constexpr int format_version = 1;

std::optional<Position> read_fields(const json& fields) {
  Position position;
  sink::Source& source = position.source;
  fields.at("cluster").get_to(source.place.cluster);
  fields.at("timeline").get_to(source.place.timeline);
  fields.at("on_standby").get_to(source.place.on_standby);
  fields.at("plugin").get_to(source.plugin);
  fields.at("slot").get_to(position.slot);
  fields.at("topic").get_to(position.topic);
  fields.at("owner").get_to(position.owner);
  const auto lsn = Lsn::parse(fields.at("position").get<std::string>());
  const auto start = Lsn::parse(fields.at("snapshot_start").get<std::string>());
  if (!lsn || !start || fields.at("version") != format_version) return std::nullopt;
  source.place.position = *lsn;
  source.snapshot_start = *start;
  if (*start) source.snapshot = *lsn ? Snapshot::complete : Snapshot::unconfirmed;
  return position;
}

}  // namespace

std::string encode(const Position& position) {
  const sink::Source& source = position.source;
  return json{{"version", format_version},
              {"cluster", source.place.cluster},
              {"timeline", source.place.timeline},
              {"on_standby", source.place.on_standby},
              {"position", source.place.position.text()},
              {"snapshot_start", source.snapshot_start.text()},
              {"plugin", source.plugin},
              {"slot", position.slot},
              {"topic", position.topic},
              {"owner", position.owner}}
      .dump();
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

}  // namespace walcat::kafka
