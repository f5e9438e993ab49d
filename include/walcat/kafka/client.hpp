#pragma once

#include <functional>
#include <string>

#include "walcat/base/descriptor.hpp"
#include "walcat/kafka/config.hpp"

namespace walcat::kafka {

using Topic = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using CallError = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

/// How long a call that blocks may wait for Kafka.
inline constexpr std::chrono::milliseconds patience{10'000};

/// A handle of librdkafka's, with its events.
class Client {
 public:
  Client(rd_kafka_type_t type, Conf conf);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  rd_kafka_t* handle() const { return handle_.get(); }
  /// It must go before the client does.
  Topic topic(const std::string& name) const;

  /// Blocks. Throws `refused` if the brokers turn us away, and `disconnected` if none answers.
  void await_broker();

  /// Takes the events that have come, and hands on those that report deliveries.
  void serve(const std::function<void(rd_kafka_event_t&)>& take_reports = {});
  /// Rings when there are events.
  const Doorbell& doorbell() const { return doorbell_; }
  /// What last went wrong with a broker; empty if nothing has since `forget_trouble`.
  const std::string& trouble() const { return trouble_; }
  void forget_trouble() { trouble_.clear(); }

 private:
  Doorbell doorbell_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
  Queue events_;
  std::string trouble_;
  bool turned_away_ = false;
};

}  // namespace walcat::kafka
