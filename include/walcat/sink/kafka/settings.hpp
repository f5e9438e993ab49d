#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walcat/sink/abilities.hpp"
#include "walcat/sink/kafka/topic.hpp"

namespace walcat::sink::kafka {

inline constexpr Abilities abilities{.name = "Kafka", .exactly_once = true, .has_topics = true};

struct Settings {
  std::string brokers;
  std::optional<TopicTemplate> topic;
  std::optional<std::string> config_file;
  std::vector<std::string> options;  ///< Each NAME=VALUE.
};

}  // namespace walcat::sink::kafka
