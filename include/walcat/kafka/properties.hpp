#pragma once

#include <string>
#include <vector>

#include "walcat/base/settings.hpp"

namespace walcat::kafka {

struct Property {
  std::string name;
  std::string value;   ///< May be a secret.
  std::string origin;  ///< Where it was given, for messages.
};

inline constexpr const char* option_origin = "--kafka-option";

/// Those of --kafka-config, which is in kcat's format, and then those of --kafka-option. Throws
/// `refused`, without quoting a line.
std::vector<Property> users_properties(const KafkaSettings& settings);

}  // namespace walcat::kafka
