#pragma once

#include <future>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "walcat/base/worker.hpp"
#include "walcat/sink/kafka/position.hpp"
#include "walcat/sink/kafka/producer.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink::kafka {

/// Exactly once. Records go into a Kafka transaction, which ends at a mark and holds that mark's
/// position too. The sink is full during a commit. After `rolled_back` only a new sink can go on.
class TransactionalSink final : public RecordSink {
 public:
  /// What a sink leaves to the next sink of the same run, after a rollback.
  struct History {
    /// The position at which the last Kafka transaction that timed out had begun.
    std::optional<Lsn> last_timeout;
    bool has_position = false;
  };

  /// `blank` is the Position to store, complete except for its resume point and count of states.
  TransactionalSink(std::unique_ptr<Producer> producer, const Config& config, Position blank,
                    std::optional<Stored> stored, History& history);

  Traits traits() const override { return {.stores_resume_point = true, .atomic_commits = true}; }
  std::optional<Stored> take_stored() override { return std::exchange(stored_, std::nullopt); }
  void open(const ResumePoint& point, const SourceStates& changes) override;
  void write(const Record& record) override;
  void mark(const Mark& mark, const SourceStates& changes) override;
  void retract() override;
  void sync(std::optional<Finish> finish) override;
  /// A commit shows whether a newer walcat has fenced this one.
  void idle() override { commit_wanted_ = opened_; }
  void halt() override;

  bool full() const override { return producer_->full() || closing(); }
  State poll(const Polling& polling) override;
  Watch watch() const override;

 private:
  enum class Phase : std::uint8_t { idle, filling, flushing, committing, aborting, over };

  bool closing() const;
  bool has_unsent() const { return position_.point != sent_point_ || !unsent_.empty(); }
  void begin();
  void advance();
  /// Sends changed states until the producer is full. Returns true if none is left to send.
  bool send_states();
  /// Begins the phase `committing` or `aborting`.
  void end_transaction(Phase ending);
  void finish_commit();
  void abort_transaction();
  void note_timeout();
  void check_position_topic();
  Instant timeout() const;

  std::unique_ptr<Producer> producer_;
  Router::Target position_topic_;
  std::size_t timeout_ms_;
  std::optional<Stored> stored_;
  History& history_;

  // As of the last mark.
  Mark marked_;
  Position position_;
  SourceStates unsent_;
  // As sent in the last transaction, which may be under way.
  Mark sent_;
  ResumePoint sent_point_;
  std::set<std::string> state_names_;

  Mark durable_;
  std::uint64_t commits_ = 0;
  std::uint64_t records_ = 0;  ///< Since the last commit.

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
  std::future<bool> topic_is_missing_;
  Worker topic_checker_{producer_->client().notifier()};
};

}  // namespace walcat::sink::kafka
