#include "walcat/kafka/destination.hpp"

#include <malloc.h>

#include <random>

#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/kafka/failure.hpp"
#include "walcat/kafka/plain_sink.hpp"
#include "walcat/kafka/position_topic.hpp"
#include "walcat/kafka/transactional_sink.hpp"

namespace walcat::kafka {
namespace {

std::string new_owner() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

void fence_earlier_producers(const Client& client) {
  const CallError error{rd_kafka_init_transactions(client.handle(), 3 * patience.count())};
  if (!error) return;
  const Error failure =
      producer_failure(rd_kafka_error_code(error.get()), "start Kafka transactions",
                       rd_kafka_error_string(error.get()));
  if (failure.kind() != ErrorKind::rolled_back) throw Error{failure};
  throw Error{ErrorKind::disconnected, failure.what()};
}

/// What outlasts the sinks. Its calls block.
class Destination {
 public:
  Destination(const std::string& slot, const KafkaSettings& settings, bool exactly_once,
              Approval approve)
      : settings_(settings),
        approve_(std::move(approve)),
        exactly_once_(exactly_once),
        config_(slot, settings, exactly_once),
        ours_{.slot = slot,
              .topic = settings.topic ? settings.topic->text() : "",
              .owner = new_owner()} {
    if (exactly_once) position_topic_ = position_topic_name(config_);
  }

  std::unique_ptr<sink::Sink> connect() {
    auto client = std::make_unique<Client>(RD_KAFKA_PRODUCER, config_.for_producer());
    client->await_broker();
    const auto checkpoint = exactly_once_ ? take_over(*client) : std::nullopt;
    auto producer = std::make_unique<Producer>(std::move(client), config_, ours_.slot, settings_);
    if (!exactly_once_) return std::make_unique<PlainSink>(std::move(producer));
    return std::make_unique<TransactionalSink>(std::move(producer), config_, ours_, checkpoint,
                                               history_);
  }

 private:
  std::optional<sink::Source> take_over(const Client& client) {
    PositionTopic topic{config_};
    // Before, so as not to fence a stream that is not ours, and after, when it can move no more.
    if (const auto position = topic.read()) {
      require_ours(*position);
      if (!predecessor_) approve_(position->source);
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
    return position ? std::optional{position->source} : std::nullopt;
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

  KafkaSettings settings_;
  Approval approve_;
  bool exactly_once_;
  Config config_;
  Position ours_;
  std::string position_topic_;
  /// Who had written the position when we last took over.
  std::optional<std::string> predecessor_;
  TransactionalSink::History history_;
};

}  // namespace

sink::SinkMaker sink_maker(const std::string& slot, const StreamSettings& settings,
                           const KafkaSettings& kafka, Approval approve, Waiter& waiter) {
  // librdkafka frees small blocks by the ten thousand, which glibc's fast bins leave scattered.
  // Without them a backlog takes about a quarter less CPU.
  ::mallopt(M_MXFAST, 0);
  return [destination =
              std::make_shared<Destination>(slot, kafka, settings.exactly_once, std::move(approve)),
          loop = settings.loop, &waiter] {
    for (;;) {
      try {
        return waiter.await_call([destination] { return destination->connect(); });
      } catch (const Error& error) {
        if (!loop || !advise(error).retry) throw;
        log::write(log::Level::error, error.what());
        log::info("waiting {} seconds to try again", timeouts::retry.count());
        waiter.await({.deadline = Clock::now() + timeouts::scaled(timeouts::retry)});
      }
    }
  };
}

}  // namespace walcat::kafka
