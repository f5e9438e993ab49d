#pragma once

#include <future>
#include <memory>
#include <optional>

#include "walcat/base/worker.hpp"
#include "walcat/sink/kafka/outage.hpp"
#include "walcat/sink/kafka/position.hpp"
#include "walcat/sink/kafka/producer.hpp"
#include "walcat/sink/kafka/topic_check.hpp"
#include "walcat/sink/kafka/transaction_end.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink::kafka {

/// Exactly once. Records go into a Kafka transaction, which ends at a mark and holds that mark's
/// position too. The sink is full during a commit. After `rolled_back` only a new sink can go on.
class TransactionalSink final : public Sink {
 public:
  /// What outlives a sink.
  struct History {
    /// The position after which a transaction last took too long.
    std::optional<Lsn> last_timeout;
    bool has_position = false;
  };

  /// `blank` has all members of the position to write but the resume point.
  TransactionalSink(std::unique_ptr<Producer> producer, const Config& config, Position blank,
                    std::optional<ResumePoint> stored_point, History& history);

  Traits traits() const override { return {.stores_resume_point = true, .atomic_commits = true}; }
  std::optional<ResumePoint> stored_point() const override { return stored_point_; }
  void open(const Opening& opening) override;
  void write(const Record& record) override;
  void update_states(const SourceStates& changes) override { state_changes_ = changes; }
  void mark(Lsn position) override;
  void retract() override;
  void sync() override;
  /// A commit shows whether a newer walcat has fenced this one.
  void idle() override { commit_wanted_ = opened_; }
  void halt() override;

  bool full() const override { return producer_->full() || closing(); }
  State poll() override;
  Watch watch() const override;

 private:
  enum class Phase : std::uint8_t { idle, filling, flushing, committing, aborting, over };

  bool closing() const;
  void begin();
  void advance();
  /// Sends the states that differ from those in `sent_`, until the producer is full. True if that
  /// was all.
  bool send_states();
  void submit(TransactionEnd end);
  void finish_commit();
  void abort_transaction();
  void note_timeout();
  void check_position_topic();
  Instant timeout() const;

  std::unique_ptr<Producer> producer_;
  Router::Target position_topic_;
  std::size_t timeout_ms_;
  std::optional<ResumePoint> stored_point_;
  History& history_;
  OutageWatch outage_;

  Position marked_;
  SourceStates state_changes_;
  ResumePoint sent_;  ///< As sent in the last transaction, which may be under way.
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
  std::future<std::optional<Error>> ending_;
  Worker worker_{producer_->client().notifier()};
  std::optional<TopicCheck> position_check_;
};

}  // namespace walcat::sink::kafka
