#include "walcat/sink/kafka/topic_check.hpp"

#include "walcat/base/waiter.hpp"

namespace walcat::sink::kafka {
namespace {

bool is_missing(const Client& client, rd_kafka_topic_t& topic) {
  constexpr int answer_ms = 500;  // Whoever ends the check waits for this call.
  const rd_kafka_metadata_t* answer = nullptr;
  if (rd_kafka_metadata(client.handle(), 0, &topic, &answer, answer_ms) !=
      RD_KAFKA_RESP_ERR_NO_ERROR)
    return false;
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata{answer};
  return metadata->topic_cnt == 1 &&
         metadata->topics->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

}  // namespace

TopicCheck::TopicCheck(const Client& client, rd_kafka_topic_t& topic)
    : thread_([this, &client, &topic](const std::stop_token& stop) {
        Waiter waiter{stop};
        while (!waiter.stop_requested() && !missing_) {
          missing_ = is_missing(client, topic);
          if (missing_) client.notifier().notify();
          waiter.wait({.deadline = Clock::now() + std::chrono::seconds{1}});
        }
      }) {}

}  // namespace walcat::sink::kafka
