#include "walcat/sink/kafka/destination.hpp"

#include <malloc.h>

#include <random>

#include <fmt/core.h>

#include "walcat/base/text.hpp"
#include "walcat/sink/kafka/failure.hpp"
#include "walcat/sink/kafka/position.hpp"
#include "walcat/sink/kafka/transactional_sink.hpp"

namespace walcat::sink::kafka {
namespace {

/// At least once, and in order. What the brokers have acknowledged is durable.
class AtLeastOnceSink final : public RecordSink {
 public:
  explicit AtLeastOnceSink(std::unique_ptr<Producer> producer) : producer_(std::move(producer)) {}

  void write(const Record& record) override { producer_->write(record); }
  void retract() override { producer_->forget_unfinished_line(); }
  void sync(std::optional<Finish> /*finish*/) override { sync_goal_ = last_mark_; }
  void halt() override { halted_ = true; }
  bool full() const override { return producer_->full(); }
  Watch watch() const override { return producer_->watch(); }

  void mark(const Mark& mark, const SourceStates& /*changes*/) override {
    last_mark_ = mark.number;
    producer_->mark(mark);
  }

  State poll(const Polling& /*polling*/) override {
    producer_->serve();
    const bool waiting = producer_->awaits_answers() && !halted_;
    producer_->watch_for_outage(waiting, producer_->acknowledged_records());
    std::optional<Error> failure = producer_->failure();
    // Without a Kafka transaction nothing is rolled back, and records may have been lost. So the
    // failure is final.
    if (failure && failure->kind() == ErrorKind::rolled_back)
      failure = Error{ErrorKind::rejected, failure->what()};
    const Mark& safe = producer_->pending().safe();
    return {.accepted = safe,
            .durable = safe,
            .progress = producer_->acknowledged_records(),
            .undelivered = waiting,
            .syncing = waiting && safe.number < sync_goal_,
            .failure = std::move(failure)};
  }

 private:
  std::unique_ptr<Producer> producer_;
  std::uint64_t last_mark_ = 0;
  std::uint64_t sync_goal_ = 0;
  bool halted_ = false;
};

std::string new_owner() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

void fence_earlier_producers(const Client& client) {
  const CallError error{rd_kafka_init_transactions(client.handle(), 3 * call_timeout.count())};
  if (!error) return;
  const Error failure =
      producer_failure(rd_kafka_error_code(error.get()), "start Kafka transactions",
                       rd_kafka_error_string(error.get()));
  if (failure.kind() != ErrorKind::rolled_back) throw Error{failure};
  throw Error{ErrorKind::disconnected, failure.what()};
}

Description describe() {
  return {"the stream in Kafka", "Begin another stream with --kafka-option=transactional.id=NAME."};
}

/// Makes the sinks of one run, and remembers what they have in common. Its calls block.
class SinkFactory {
 public:
  SinkFactory(const std::string& slot, const Settings& settings, bool exactly_once,
              FencingCheck check)
      : settings_(settings),
        check_(std::move(check)),
        exactly_once_(exactly_once),
        config_(slot, settings, exactly_once),
        ours_{.slot = slot,
              .topic = settings.topic ? settings.topic->text() : "",
              .owner = new_owner()} {
    if (exactly_once) position_topic_ = position_topic_name(config_);
  }

  std::unique_ptr<RecordSink> connect() {
    auto client = std::make_unique<Client>(RD_KAFKA_PRODUCER, config_.for_producer());
    client->await_broker();
    auto stored = exactly_once_ ? take_over(*client) : std::nullopt;
    auto producer = std::make_unique<Producer>(std::move(client), config_, ours_.slot, settings_);
    if (!exactly_once_) return std::make_unique<AtLeastOnceSink>(std::move(producer));
    return std::make_unique<TransactionalSink>(std::move(producer), config_, ours_,
                                               std::move(stored), history_);
  }

 private:
  std::optional<Stored> take_over(const Client& client) {
    PositionTopic topic{config_};
    // Read the position before fencing, so that the producer of another stream is not fenced by
    // mistake. Read it again afterwards, when it can no longer move.
    if (const auto position = topic.read()) {
      require_ours(*position);
      if (!predecessor_) check_(position->point, describe());
    }
    fence_earlier_producers(client);
    const auto position = topic.read();
    if (position) require_ours(*position);
    if (!position && history_.has_position) {
      throw Error{ErrorKind::refused,
                  fmt::format("topic \"{}\" was deleted, and the stream's position with it",
                              position_topic_),
                  "The next run goes on from the slot's position, and may repeat changes."};
    }
    history_.has_position = position.has_value();
    predecessor_ = position ? position->owner : "";
    if (!position) return std::nullopt;
    return Stored{position->point, topic.read_states(*position)};
  }

  void require_ours(const Position& found) const {
    if (found.slot != ours_.slot || found.topic != ours_.topic) {
      throw Error{
          ErrorKind::refused,
          fmt::format(R"(topic "{}" holds the position of slot "{}" with {})", position_topic_,
                      printable(found.slot),
                      found.topic.empty() ? "no --topic" : "--topic=" + printable(found.topic)),
          "Use those, or begin another stream with --kafka-option=transactional.id=NAME."};
    }
    if (predecessor_ && found.owner != *predecessor_ && found.owner != ours_.owner) throw fenced();
  }

  Settings settings_;
  FencingCheck check_;
  bool exactly_once_;
  Config config_;
  Position ours_;
  std::string position_topic_;
  /// The `owner` of the stored position when this run last took the stream over.
  std::optional<std::string> predecessor_;
  TransactionalSink::History history_;
};

}  // namespace

Destination destination(const std::string& slot, const Settings& settings, bool exactly_once,
                        FencingCheck check, Waiter& waiter) {
  // librdkafka frees small blocks by the ten thousand, which glibc's fast bins leave scattered.
  // Without them a backlog takes about a quarter less CPU.
  ::mallopt(M_MXFAST, 0);
  // The factory is shared, because a stop signal may leave a thread running in `connect`.
  const auto factory =
      std::make_shared<SinkFactory>(slot, settings, exactly_once, std::move(check));
  const auto connect = [factory] { return factory->connect(); };
  return {.description = describe(),
          .open = [connect, &waiter] { return waiter.await_call(connect); }};
}

}  // namespace walcat::sink::kafka
