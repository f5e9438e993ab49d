#pragma once

#include <atomic>
#include <thread>

#include "walcat/sink/kafka/client.hpp"

namespace walcat::sink::kafka {

/// For as long as it lives, asks the brokers every second whether a topic exists, on a thread of
/// its own. It fires the client's notifier when they say no.
class TopicCheck {
 public:
  TopicCheck(const Client& client, rd_kafka_topic_t& topic);

  bool found_missing() const { return missing_; }

 private:
  std::atomic<bool> missing_ = false;
  std::jthread thread_;
};

}  // namespace walcat::sink::kafka
