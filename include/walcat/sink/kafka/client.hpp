#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "walcat/base/descriptor.hpp"
#include "walcat/sink/kafka/config.hpp"

namespace walcat::sink::kafka {

using Topic = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using CallError = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

/// How long a call that blocks may wait for Kafka.
inline constexpr std::chrono::milliseconds call_timeout{10'000};

/// A handle of librdkafka's, with its events.
class Client {
 public:
  Client(rd_kafka_type_t type, Conf conf);
  ~Client();

  rd_kafka_t* handle() const { return handle_.get(); }
  /// The topic must be destroyed before the client.
  Topic topic(const std::string& name) const;

  /// Blocks. Throws `refused` if the brokers turn us away, and `disconnected` if none answers.
  void await_broker();
  /// Blocks. Asks for the topic's metadata, and returns the request's own error, or the code for an
  /// unknown or forbidden topic. Any other error of the topic counts as none.
  rd_kafka_resp_err_t look_for(rd_kafka_topic_t& topic, int timeout_ms) const;

  /// Handles the events that have come, and passes the delivery reports to `take_reports`.
  void serve(const std::function<void(rd_kafka_event_t&)>& take_reports = {});
  /// Fires when there are events.
  const Notifier& notifier() const { return notifier_; }
  /// What last went wrong with a broker; empty if nothing has since `clear_last_error`.
  const std::string& last_error() const { return last_error_; }
  void clear_last_error() { last_error_.clear(); }

 private:
  Notifier notifier_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
  Queue events_;
  std::string last_error_;
  bool rejected_ = false;
};

}  // namespace walcat::sink::kafka
