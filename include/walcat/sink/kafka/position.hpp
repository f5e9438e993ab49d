#pragma once

#include <string>
#include <string_view>

#include "walcat/base/error.hpp"
#include "walcat/base/resume_point.hpp"

namespace walcat::sink::kafka {

/// Says how much of a slot's stream Kafka has. It is committed together with the records.
struct Position {
  ResumePoint point;
  std::string slot;
  std::string topic;  ///< --topic; empty for the default.
  std::string owner;  ///< Differs from process to process.
  std::size_t state_count = 0;
};

inline constexpr std::string_view position_key = "position";
/// Each state is a record of its own, under this prefix and its name, and is sent when it changes.
inline constexpr std::string_view state_key_prefix = "state:";

std::string encode(const Position& position);
/// Throws `refused` if it is damaged, or from a later version. `topic` is where it was found.
Position decode_position(std::string_view text, const std::string& topic);
Error damaged_position(const std::string& topic);

}  // namespace walcat::sink::kafka
