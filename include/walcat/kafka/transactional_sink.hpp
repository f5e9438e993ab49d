#pragma once

#include <memory>
#include <optional>

#include "walcat/kafka/outage.hpp"
#include "walcat/kafka/position.hpp"
#include "walcat/kafka/producer.hpp"
#include "walcat/kafka/topic_check.hpp"
#include "walcat/kafka/transaction_end.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::kafka {

/// Exactly once. Records go into a Kafka transaction, which ends at a mark and holds that mark's
/// position too. The sink is full while one ends. After `rolled_back` only a new sink can go on.
class TransactionalSink final : public sink::Sink {
 public:
  /// What outlives a sink.
  struct History {
    /// The position after which a transaction last took too long.
    std::optional<Lsn> last_timeout;
    bool has_position = false;
  };

  /// `blank` is the position to write, but for its source.
  TransactionalSink(std::unique_ptr<Producer> producer, const Config& config, Position blank,
                    std::optional<sink::Source> checkpoint, History& history);

  std::optional<sink::Source> checkpoint() const override { return checkpoint_; }
  void open(const sink::Source& source) override;
  void write(const Record& record) override;
  void mark(Lsn position) override;
  void retract() override;
  void sync() override;
  void check_claim() override { commit_wanted_ = opened_; }
  void retry() override {}
  void halt() override;

  bool full() const override { return producer_->full() || closing(); }
  sink::State poll() override;
  Watch watch() const override;

 private:
  enum class Phase : std::uint8_t { idle, filling, flushing, committing, aborting, over };

  bool closing() const;
  void begin();
  void advance();
  void finish_commit();
  void wind_up();
  void note_timeout();
  void check_position_topic();
  Instant timeout() const;

  std::unique_ptr<Producer> producer_;
  Router::Target position_topic_;
  std::size_t timeout_ms_;
  std::optional<sink::Source> checkpoint_;
  History& history_;
  OutageWatch outage_;

  Position marked_;
  sink::Source stored_;  ///< As sent in the last transaction, which may be under way.
  Lsn durable_;
  std::uint64_t commits_ = 0;

  Phase phase_ = Phase::idle;
  bool opened_ = false;
  bool unmarked_ = false;  ///< Records follow the last mark.
  bool commit_wanted_ = false;
  Instant began_;
  Instant next_commit_;
  Instant give_up_at_ = never;  ///< Set by `halt`.
  std::optional<Error> timed_out_;
  std::optional<TransactionEnd> end_;
  std::optional<TopicCheck> position_check_;
};

}  // namespace walcat::kafka
