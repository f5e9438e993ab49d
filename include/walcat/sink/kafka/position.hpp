#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "walcat/base/error.hpp"
#include "walcat/base/resume_point.hpp"
#include "walcat/sink/kafka/client.hpp"

namespace walcat::sink::kafka {

/// Says how much of a slot's stream Kafka has. It is committed together with the records.
struct Position {
  ResumePoint point;
  std::string slot;
  std::string topic;  ///< --topic; empty for the default.
  std::string owner;  ///< A random ID of the walcat process that wrote the position.
  std::size_t state_count = 0;
};

inline constexpr std::string_view position_key = "position";
/// Each state is a record of its own, under this prefix and its name, and is sent when it changes.
inline constexpr std::string_view state_key_prefix = "state:";

std::string encode(const Position& position);
/// Throws `refused` if the text is damaged, or from a later version. `topic` is for the message.
Position decode_position(std::string_view text, const std::string& topic);
Error damaged_position(const std::string& topic);

/// Throws `refused` if the transactional.id makes no name for a topic.
std::string position_topic_name(const Config& config);

/// The compacted topic that keeps a stream's position. Calls block, and throw `disconnected` if
/// Kafka does not answer.
class PositionTopic {
 public:
  /// Creates the topic if it is not there.
  explicit PositionTopic(const Config& config);

  /// Returns the last position that was committed, if any.
  std::optional<Position> read();
  /// Returns the states that go with the position. No producer may commit another meanwhile.
  SourceStates read_states(const Position& position);

 private:
  /// Creates the topic. Returns the error if the brokers refuse, and throws if a retry may succeed.
  std::optional<Error> create();
  /// Returns the brokers' answer, and their words for it.
  std::pair<rd_kafka_resp_err_t, std::string> ask_to_create(int replicas);
  /// The last value of each key, from the offset on. A deleted key has an empty value.
  std::map<std::string, std::string> last_values_from(std::int64_t offset);
  Error failure(std::string_view action, rd_kafka_resp_err_t code) const;

  std::string name_;
  Client consumer_;
};

}  // namespace walcat::sink::kafka
