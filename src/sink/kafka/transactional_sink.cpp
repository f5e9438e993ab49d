#include "walcat/sink/kafka/transactional_sink.hpp"

#include <algorithm>

#include "walcat/sink/kafka/failure.hpp"
#include "walcat/sink/kafka/position_topic.hpp"

namespace walcat::sink::kafka {
namespace {

using namespace std::chrono_literals;

// A commit stops the stream for a few round trips. The first commit after a pause is not delayed.
constexpr Duration time_between_commits = 100ms;
constexpr Duration time_to_abort = 1500ms;

}  // namespace

TransactionalSink::TransactionalSink(std::unique_ptr<Producer> producer, const Config& config,
                                     Position blank, std::optional<ResumePoint> stored_point,
                                     History& history)
    : producer_(std::move(producer)),
      position_topic_{producer_->client().topic(position_topic_name(config)), position_subject},
      timeout_ms_(config.number("transaction.timeout.ms")),
      stored_point_(std::move(stored_point)),
      history_(history),
      marked_(std::move(blank)) {
  if (!stored_point_) return;
  marked_.point = *stored_point_;
  sent_.update_states(stored_point_->state_changes_since(sent_));
}

void TransactionalSink::open(const Opening& opening) {
  marked_.point = opening.point;
  producer_->mark(opening.point.position());
  opened_ = commit_wanted_ = true;
}

void TransactionalSink::write(const Record& record) {
  if (phase_ == Phase::idle) begin();
  unmarked_ = true;
  producer_->write(record);
}

void TransactionalSink::mark(Lsn position) {
  marked_.point.move_to(position, std::exchange(state_changes_, {}));
  producer_->mark(position);
  unmarked_ = false;
  if (phase_ == Phase::filling && Clock::now() >= next_commit_) commit_wanted_ = true;
}

void TransactionalSink::retract() {
  if (unmarked_) producer_->fail({ErrorKind::rolled_back, "taking its records back from Kafka"});
}

void TransactionalSink::sync() {
  if (opened_ && (phase_ == Phase::filling || marked_.point != sent_)) commit_wanted_ = true;
}

void TransactionalSink::halt() { give_up_at_ = Clock::now() + time_to_abort; }

bool TransactionalSink::closing() const {
  return phase_ != Phase::over && (phase_ >= Phase::flushing || (commit_wanted_ && !unmarked_));
}

void TransactionalSink::begin() {
  phase_ = Phase::filling;
  began_ = Clock::now();
  if (const CallError error{rd_kafka_begin_transaction(producer_->client().handle())}) {
    producer_->fail(producer_failure(rd_kafka_error_code(error.get()), "begin a Kafka transaction",
                                     rd_kafka_error_string(error.get())));
  }
}

State TransactionalSink::poll() {
  producer_->serve();
  if (phase_ == Phase::committing) finish_commit();
  if (Clock::now() >= timeout()) note_timeout();
  if (give_up_at_ != never) {
    abort_transaction();
  } else if (!producer_->has_failed() && !timed_out_) {
    advance();
  }

  const bool waiting = phase_ != Phase::over && (producer_->awaits_answers() || closing());
  const std::uint64_t progress = producer_->acknowledged_records() + commits_;
  outage_.observe(waiting, progress, producer_->client());
  check_position_topic();
  State state{.accepted = durable_,
              .durable = durable_,
              .progress = progress,
              .undelivered = waiting,
              .syncing = closing()};
  // A failure would end the wait for the abort.
  if (give_up_at_ == never) state.failure = timed_out_ ? timed_out_ : producer_->failure();
  return state;
}

void TransactionalSink::advance() {
  if (phase_ == Phase::filling && !unmarked_ && Clock::now() >= next_commit_) commit_wanted_ = true;
  if (phase_ <= Phase::filling && closing()) {
    if (phase_ == Phase::idle) begin();
    if (!send_states()) return;
    producer_->write_to(position_topic_, position_key, encode(marked_));
    sent_ = marked_.point;
    commit_wanted_ = false;
    phase_ = Phase::flushing;
  }
  if (phase_ == Phase::flushing && !producer_->awaits_answers() && !producer_->has_failed()) {
    submit(TransactionEnd::commit);
    phase_ = Phase::committing;
  }
}

bool TransactionalSink::send_states() {
  const SourceStates changes = marked_.point.state_changes_since(sent_);
  return std::ranges::all_of(changes, [&](const auto& change) {
    if (producer_->full()) return false;
    producer_->write_to(position_topic_, std::string{state_key_prefix} + change.first,
                        change.second);
    sent_.update_states({change});
    return true;
  });
}

void TransactionalSink::submit(TransactionEnd end) {
  ending_ = worker_.submit([&client = producer_->client(), end](Waiter& waiter) {
    return end_transaction(client, end, waiter);
  });
}

void TransactionalSink::finish_commit() {
  if (!is_ready(ending_)) return;
  if (auto failure = ending_.get()) {
    producer_->fail(std::move(*failure));
    phase_ = Phase::flushing;
  } else {
    durable_ = sent_.position();
    next_commit_ = Clock::now() + time_between_commits;
    phase_ = Phase::idle;
    ++commits_;
    history_.has_position = true;
  }
}

// A transaction that is left open holds up the consumers of its partitions until it times out.
void TransactionalSink::abort_transaction() {
  if (phase_ == Phase::filling || phase_ == Phase::flushing) {
    submit(TransactionEnd::abort);
    phase_ = Phase::aborting;
  }
  if (!ending_.valid() || is_ready(ending_) || Clock::now() >= give_up_at_) phase_ = Phase::over;
}

// Our own timer ends before the broker's, which would only say that we are fenced.
void TransactionalSink::note_timeout() {
  if (outage_.ongoing()) {
    timed_out_.emplace(ErrorKind::rolled_back, "Kafka was away until its transaction timed out");
    return;
  }
  const bool again = std::exchange(history_.last_timeout, durable_) == durable_;
  timed_out_ =
      outlasted_timeout(again ? ErrorKind::refused : ErrorKind::rolled_back, timeout_ms_, durable_);
}

// librdkafka would wait for a deleted topic until the transaction times out.
void TransactionalSink::check_position_topic() {
  if (!outage_.ongoing()) {
    position_check_.reset();
  } else if (!position_check_) {
    position_check_.emplace(producer_->client(), *position_topic_.topic);
  } else if (position_check_->found_missing()) {
    producer_->fail(position_topic_missing());
  }
}

Instant TransactionalSink::timeout() const {
  const bool running = phase_ != Phase::idle && phase_ < Phase::aborting && !timed_out_;
  return running ? began_ + std::chrono::milliseconds{timeout_ms_} : never;
}

Watch TransactionalSink::watch() const {
  if (phase_ == Phase::over) return {};
  Watch watch = producer_->watch();
  const bool may_commit = phase_ <= Phase::filling && !unmarked_ && !producer_->full() &&
                          !timed_out_ && (commit_wanted_ || phase_ == Phase::filling);
  const Instant commit = commit_wanted_ ? Instant{} : next_commit_;
  watch.deadline = std::min(
      {watch.deadline, outage_.deadline(), timeout(), give_up_at_, may_commit ? commit : never});
  return watch;
}

}  // namespace walcat::sink::kafka
