#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "walcat/base/resume_point.hpp"

namespace walcat::sink::kafka {

/// Says how much of a slot's stream Kafka has. It is committed together with the records.
struct Position {
  ResumePoint point;
  std::string slot;
  std::string topic;  ///< --topic; empty for the default.
  std::string owner;  ///< Differs from process to process.

  bool operator==(const Position&) const = default;
};

inline constexpr std::string_view position_key = "position";
/// Each state is a record of its own, under this prefix and its name, and is sent when it changes.
inline constexpr std::string_view state_key_prefix = "state:";

/// Without the states.
std::string encode(const Position& position);
/// Throws `refused` if it is damaged, or from a later version. `topic` is where it was found.
/// `read_states` is called if the position has any.
Position decode_position(std::string_view text, const std::string& topic,
                         const std::function<SourceStates()>& read_states);

}  // namespace walcat::sink::kafka
