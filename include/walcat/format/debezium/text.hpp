#pragma once

#include <string>
#include <string_view>

#include "walcat/format/json_text.hpp"

// Text and bytes as Java's libraries write them. A key has to match Debezium's byte for byte, or
// Kafka takes it for a different key.
namespace walcat::format::debezium {

inline std::string quoted_text(std::string_view text) {
  return json_string(text, Escapes::connect);
}

/// Each character that Kafka forbids becomes an underscore, and a long name is cut.
std::string legal_topic(std::string_view name);

/// The UUID of version 3 that has these bytes as its name, in no namespace.
std::string uuid_named(std::string_view bytes);

}  // namespace walcat::format::debezium
