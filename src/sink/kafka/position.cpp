#include "walcat/sink/kafka/position.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/stored_json.hpp"
#include "walcat/base/text.hpp"

namespace walcat::sink::kafka {
namespace {

// Version 1 has no states, and is still written where there are none.
constexpr int version_with_states = 2;

int version_of(const Position& position) {
  return position.state_count > 0 ? version_with_states : 1;
}

constexpr int call_timeout_ms = call_timeout.count();

constexpr const char* how_to_create =
    "--exactly-once keeps its position there. Create it with one partition and "
    "cleanup.policy=compact, and allow this principal to read and write it.";

bool may_pass(rd_kafka_resp_err_t code) {
  constexpr std::array passing{RD_KAFKA_RESP_ERR__TIMED_OUT,
                               RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE,
                               RD_KAFKA_RESP_ERR__TRANSPORT,
                               RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN,
                               RD_KAFKA_RESP_ERR__RESOLVE,
                               RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT,
                               RD_KAFKA_RESP_ERR_NOT_CONTROLLER,
                               RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION,
                               RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE,
                               RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED};
  return std::ranges::count(passing, code) > 0;
}

std::string_view bytes_of(const void* data, std::size_t size) {
  return {static_cast<const char*>(data), size};
}

}  // namespace

std::string encode(const Position& position) {
  nlohmann::json fields = encode(position.point);
  // Readers of version 1 require snapshot_start, even without a snapshot.
  fields.update({{"version", version_of(position)},
                 {"snapshot_start", position.point.snapshot_start.text()},
                 {"slot", position.slot},
                 {"topic", position.topic},
                 {"owner", position.owner}});
  if (position.state_count > 0) fields["state_count"] = position.state_count;
  return fields.dump();
}

Position decode_position(std::string_view text, const std::string& topic) try {
  const nlohmann::json fields = parse_stored_json(text);
  require_known_format(fmt::format("the position in topic \"{}\"", topic), fields.at("version"),
                       version_with_states);
  const auto point = decode_resume_point(fields);
  Position position{.point = point.value_or(ResumePoint{})};
  fields.at("slot").get_to(position.slot);
  fields.at("topic").get_to(position.topic);
  fields.at("owner").get_to(position.owner);
  position.state_count = fields.value("state_count", std::size_t{0});
  if (!point || fields.at("version") != version_of(position)) throw damaged_position(topic);
  return position;
} catch (const nlohmann::json::exception&) {
  throw damaged_position(topic);
}

Error damaged_position(const std::string& topic) {
  return {ErrorKind::refused, fmt::format("the position in topic \"{}\" is damaged", topic),
          "The topic needs cleanup.policy=compact. If you delete it, the stream goes on from the "
          "slot's position, and may repeat changes."};
}

std::string position_topic_name(const Config& config) {
  const std::string id = config.get("transactional.id");
  const std::string name = id + ".position";
  const auto parsed = TopicTemplate::parse(name);
  if (id.empty() || !parsed || parsed->fill({}, {}, {}) != name) {
    throw Error{ErrorKind::refused, "the transactional.id cannot be part of a topic's name",
                "Give one of up to 240 letters, digits, dots, hyphens and underscores."};
  }
  return name;
}

PositionTopic::PositionTopic(const Config& config)
    : name_(position_topic_name(config)), consumer_(RD_KAFKA_CONSUMER, config.for_consumer()) {
  const std::optional<Error> refusal = create();
  // A consumer that may not see the topic, or finds none, would only time out.
  const auto code = consumer_.look_for(*consumer_.topic(name_), call_timeout_ms);
  const bool is_unknown = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
  if (is_unknown && refusal) throw Error{*refusal};
  if (!is_unknown && code != RD_KAFKA_RESP_ERR_NO_ERROR) throw failure("read", code);
}

// Asks for three replicas, then two, then the brokers' default. That is often one, and the position
// would then be lost with one disk. Counting the brokers would not do, because some may be down.
std::optional<Error> PositionTopic::create() {
  constexpr int brokers_default = -1;
  auto answer = ask_to_create(3);
  for (const int replicas : {2, brokers_default}) {
    if (answer.first == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR ||
        answer.first == RD_KAFKA_RESP_ERR_POLICY_VIOLATION)
      answer = ask_to_create(replicas);
  }
  const auto& [code, reason] = answer;
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
    return std::nullopt;
  if (may_pass(code)) throw failure("create", code);
  // Return the error and do not throw it: a principal that may not create topics gets it even if
  // the topic exists.
  return Error{ErrorKind::refused,
               fmt::format("could not create topic \"{}\": {}", name_, printable(reason)),
               how_to_create};
}

std::pair<rd_kafka_resp_err_t, std::string> PositionTopic::ask_to_create(int replicas) {
  std::array<char, 512> why{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic{
      rd_kafka_NewTopic_new(name_.c_str(), 1, replicas, why.data(), why.size())};
  rd_kafka_NewTopic_set_config(topic.get(), "cleanup.policy", "compact");
  // Small, so that compaction comes soon. Confluent Cloud takes no less than this.
  rd_kafka_NewTopic_set_config(topic.get(), "segment.bytes", "52428800");

  const Queue answers{rd_kafka_queue_new(consumer_.handle())};
  rd_kafka_NewTopic_t* list = topic.get();
  rd_kafka_CreateTopics(consumer_.handle(), &list, 1, nullptr, answers.get());
  const Event answer{rd_kafka_queue_poll(answers.get(), call_timeout_ms)};
  auto code = answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  const char* reason = answer ? rd_kafka_event_error_string(answer.get()) : nullptr;
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    std::size_t count = 0;
    const rd_kafka_topic_result_t* const result = *rd_kafka_CreateTopics_result_topics(
        rd_kafka_event_CreateTopics_result(answer.get()), &count);
    code = rd_kafka_topic_result_error(result);
    reason = rd_kafka_topic_result_error_string(result);
  }
  return {code, reason != nullptr ? reason : rd_kafka_err2str(code)};
}

std::optional<Position> PositionTopic::read() {
  // The last 100 offsets may hold only transaction markers and aborted records. Then read all.
  for (const std::int64_t offset : {RD_KAFKA_OFFSET_TAIL(100), RD_KAFKA_OFFSET_BEGINNING}) {
    const auto values = last_values_from(offset);
    if (const auto found = values.find(std::string{position_key}); found != values.end())
      return decode_position(found->second, name_);
  }
  std::int64_t first = 0;
  std::int64_t end = 0;
  if (const auto code = rd_kafka_query_watermark_offsets(consumer_.handle(), name_.c_str(), 0,
                                                         &first, &end, call_timeout_ms))
    throw failure("read", code);
  if (first == 0) return std::nullopt;
  throw Error{ErrorKind::refused,
              fmt::format("the position in topic \"{}\" has expired or was deleted", name_),
              "The topic needs cleanup.policy=compact. If you delete it, the stream goes on from "
              "the slot's position, and may repeat or lack changes."};
}

SourceStates PositionTopic::read_states(const Position& position) {
  SourceStates states;
  if (position.state_count == 0) return states;
  for (auto& [key, value] : last_values_from(RD_KAFKA_OFFSET_BEGINNING)) {
    if (key.starts_with(state_key_prefix) && !value.empty())
      states[key.substr(state_key_prefix.size())] = std::move(value);
  }
  // A topic that is not compacted loses old states, although the position stays fresh.
  if (states.size() != position.state_count) throw damaged_position(name_);
  return states;
}

std::map<std::string, std::string> PositionTopic::last_values_from(std::int64_t offset) {
  const Topic topic = consumer_.topic(name_);
  if (rd_kafka_consume_start(topic.get(), 0, offset) != 0)
    throw failure("read", rd_kafka_last_error());
  std::map<std::string, std::string> values;
  auto code = RD_KAFKA_RESP_ERR_NO_ERROR;
  while (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const Owned<rd_kafka_message_t, rd_kafka_message_destroy> record{
        rd_kafka_consume(topic.get(), 0, 2 * call_timeout_ms)};
    code = record ? record->err : rd_kafka_last_error();
    if (record && code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      values[std::string{bytes_of(record->key, record->key_len)}] =
          bytes_of(record->payload, record->len);
    }
  }
  rd_kafka_consume_stop(topic.get(), 0);
  if (code != RD_KAFKA_RESP_ERR__PARTITION_EOF) throw failure("read", code);
  return values;
}

Error PositionTopic::failure(std::string_view action, rd_kafka_resp_err_t code) const {
  const std::string message =
      fmt::format("could not {} topic \"{}\": {}", action, name_, rd_kafka_err2str(code));
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return {ErrorKind::refused, message, how_to_create};
    default:
      return {ErrorKind::disconnected, message};
  }
}

}  // namespace walcat::sink::kafka
