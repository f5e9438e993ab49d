#pragma once

#include <string>
#include <vector>

#include "walcat/sink/kafka/settings.hpp"

namespace walcat::sink::kafka {

struct Property {
  std::string name;
  std::string value;   ///< May be a secret.
  std::string origin;  ///< Where it was given, for messages.
};

inline constexpr const char* option_origin = "--kafka-option";

/// Those of --kafka-config, which is in kcat's format, and then those of --kafka-option. Throws
/// `refused`, without quoting a line.
std::vector<Property> users_properties(const Settings& settings);

}  // namespace walcat::sink::kafka
