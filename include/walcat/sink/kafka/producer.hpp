#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "walcat/base/error.hpp"
#include "walcat/sink/kafka/pending_records.hpp"
#include "walcat/sink/kafka/router.hpp"

namespace walcat::sink::kafka {

/// Sends records, and keeps count of what Kafka has acknowledged. No call blocks. After the first
/// failure it sends nothing more.
class Producer {
 public:
  Producer(std::unique_ptr<Client> client, const Config& config, const std::string& slot,
           const Settings& settings);
  ~Producer();

  Client& client() const { return *client_; }

  void write(const Record& record);
  /// Sends a position or a state to partition 0 of the target. An empty value deletes the key.
  void write_to(const Router::Target& target, std::string_view key, std::string_view value);
  void mark(const Mark& mark);
  void forget_unfinished_line();

  /// Takes in Kafka's answers.
  void serve();
  /// Logs when Kafka stops making `progress` although the sink is `waiting`, and when it resumes.
  void watch_for_outage(bool waiting, std::uint64_t progress);
  bool has_outage() const { return has_outage_; }
  Watch watch() const;

  bool full() const;
  bool awaits_answers() const { return unanswered_ > 0; }
  std::uint64_t acknowledged_records() const { return acknowledged_; }
  const PendingRecords& pending() const { return pending_; }

  void fail(Error error);
  bool has_failed() const { return failure_.has_value(); }
  /// A failure is reported after a short delay, so that earlier records can be acknowledged or show
  /// its cause.
  std::optional<Error> failure() const;

 private:
  using Headers = Owned<rd_kafka_headers_t, rd_kafka_headers_destroy>;

  struct Message {
    const Router::Target& target;
    std::int32_t partition = 0;
    std::string_view key;  ///< A null data() means no key, and likewise no value.
    std::string_view value;
    Lsn lsn;
    Headers headers;
    bool broadcast = false;
    std::string_view large_row;  ///< Valid only until the message has its entry.
  };

  /// A message that waits in `waiting_`, and has not been given to librdkafka yet.
  struct Waiting {
    Message message;
    PendingRecords::Entry* entry = nullptr;
    // What the message's views point to.
    std::string key;
    std::string value;
  };

  void send_line(std::string_view line, const Envelope* envelope);
  static Headers copy_headers(const Envelope& envelope);
  void send(Message message);
  /// Gives librdkafka a message. On success, librdkafka owns the message's headers.
  rd_kafka_resp_err_t produce(Message& message, PendingRecords::Entry& entry);
  void require_produced(rd_kafka_resp_err_t code, const Message& message,
                        const PendingRecords::Entry& entry);
  /// Sends a copy to this partition. False if the topic has no such partition.
  bool send_copy(const Waiting& broadcast, std::int32_t partition);
  /// Sends the queue's messages up to the first broadcast, and that one to partition 0.
  void send_waiting(std::deque<Waiting>& queue);
  void continue_broadcasts();
  void take_reports(rd_kafka_event_t& event);
  void note_fatal_error();

  std::unique_ptr<Client> client_;
  PendingRecords pending_;
  Router router_;

  std::size_t largest_record_;
  // The limits for `full`. They are half of queue.buffering.max.kbytes and .messages, because one
  // message from the server can make several records.
  std::size_t most_bytes_;
  std::size_t most_records_;

  /// For each topic with a broadcast under way: the broadcast, and the messages that wait behind
  /// it. librdkafka is sure to know a topic's partitions only once the topic has taken a record, so
  /// a broadcast goes to partition 0 first, and to the others after the acknowledgement. Tables
  /// that share a topic share its handle, and so stay in order.
  std::map<const rd_kafka_topic_t*, std::deque<Waiting>> waiting_;
  std::size_t unanswered_ = 0;
  std::uint64_t acknowledged_ = 0;
  Lsn last_mark_;
  std::string line_;
  std::size_t line_size_ = 0;  ///< Exceeds the size of `line_` if the line is too large to send.

  std::optional<Error> failure_;
  Instant report_failure_at_ = never;
  std::uint64_t progress_ = 0;
  Instant outage_at_ = never;
  bool has_outage_ = false;
};

}  // namespace walcat::sink::kafka
