#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walcat/sink/kafka/topic.hpp"

namespace walcat::sink::kafka {

struct Settings {
  std::string brokers;
  std::optional<TopicTemplate> topic;
  std::optional<std::string> config_file;
  std::vector<std::string> options;  ///< Each NAME=VALUE.
};

}  // namespace walcat::sink::kafka
