#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "walcat/base/error.hpp"
#include "walcat/sink/kafka/client.hpp"
#include "walcat/sink/kafka/position.hpp"

namespace walcat::sink::kafka {

/// Throws `refused` if the transactional.id makes no name for a topic.
std::string position_topic_name(const Config& config);

/// The compacted topic that keeps a stream's position. Calls block, and throw `disconnected` if
/// Kafka does not answer.
class PositionTopic {
 public:
  /// Creates the topic if it is not there.
  explicit PositionTopic(const Config& config);

  /// The last one that was committed.
  std::optional<Position> read();
  /// Those that go with the position, which must not move meanwhile.
  SourceStates read_states(const Position& position);

 private:
  /// Returns why it cannot be created, if trying again would not help.
  std::optional<Error> create();
  /// Returns the brokers' answer, and their words for it.
  std::pair<rd_kafka_resp_err_t, std::string> ask_to_create(int replicas);
  /// The last value of each key, from the offset on. That of a deleted key is empty.
  std::map<std::string, std::string> last_values_from(std::int64_t offset);
  Error failure(std::string_view action, rd_kafka_resp_err_t code) const;

  std::string name_;
  Client consumer_;
};

}  // namespace walcat::sink::kafka
