#include "walcat/sink/kafka/transactional_sink.hpp"

#include <algorithm>
#include <cassert>

#include "walcat/sink/kafka/failure.hpp"

namespace walcat::sink::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_to_abort = 1500ms;

// Each commit stops the stream for a few round trips, so a busy feed commits less often. The first
// commit after a pause is not delayed.
Duration pause_after_commit(std::uint64_t records) {
  return std::clamp<Duration>(records * 100us, 10ms, 100ms);
}

/// Blocks. When the waiter is asked to stop, it gives up within a moment.
std::optional<Error> commit_or_abort(const Client& client, bool commits, Waiter& waiter) {
  // Call in short slices, to notice a stop. After a timeout, librdkafka resumes the same operation.
  constexpr int slice_ms = 250;
  for (;;) {
    const CallError error{(commits ? rd_kafka_commit_transaction : rd_kafka_abort_transaction)(
        client.handle(), slice_ms)};
    if (!error) return std::nullopt;
    waiter.wait({.deadline = at_once});  // Only a wait hears the request to stop.
    if (rd_kafka_error_is_retriable(error.get()) == 0 || waiter.stop_requested()) {
      return producer_failure(rd_kafka_error_code(error.get()), "end a Kafka transaction",
                              rd_kafka_error_string(error.get()));
    }
  }
}

}  // namespace

TransactionalSink::TransactionalSink(std::unique_ptr<Producer> producer, const Config& config,
                                     Position blank, std::optional<Stored> stored, History& history)
    : producer_(std::move(producer)),
      position_topic_{producer_->client().topic(position_topic_name(config)), position_subject},
      timeout_ms_(config.number("transaction.timeout.ms")),
      stored_(std::move(stored)),
      history_(history),
      position_(std::move(blank)) {
  if (!stored_) return;
  for (const auto& [name, state] : stored_->states) state_names_.insert(name);
}

void TransactionalSink::open(const ResumePoint& point, const SourceStates& changes) {
  position_.point = point;
  marked_.position = point.position();
  add_changes(unsent_, changes);
  producer_->mark(marked_);
  opened_ = commit_wanted_ = true;
}

void TransactionalSink::write(const Record& record) {
  if (phase_ == Phase::idle) begin();
  unmarked_ = true;
  ++records_;
  producer_->write(record);
}

void TransactionalSink::mark(const Mark& mark, const SourceStates& changes) {
  marked_ = mark;
  position_.point.move_to(mark.position);
  add_changes(unsent_, changes);
  producer_->mark(mark);
  unmarked_ = false;
  if (phase_ == Phase::filling && Clock::now() >= next_commit_) commit_wanted_ = true;
}

void TransactionalSink::retract() {
  if (unmarked_) producer_->fail({ErrorKind::rolled_back, "taking its records back from Kafka"});
}

void TransactionalSink::sync(std::optional<Finish> /*finish*/) {
  if (opened_ && (phase_ == Phase::filling || has_unsent())) commit_wanted_ = true;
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

State TransactionalSink::poll(const Polling& /*polling*/) {
  producer_->serve();
  if (phase_ == Phase::committing) finish_commit();
  if (phase_ == Phase::idle && !has_unsent()) durable_ = marked_;
  if (Clock::now() >= timeout()) note_timeout();
  if (give_up_at_ != never) {
    abort_transaction();
  } else if (!producer_->has_failed() && !timed_out_) {
    advance();
  }

  const bool waiting = phase_ != Phase::over && (producer_->awaits_answers() || closing());
  const std::uint64_t progress = producer_->acknowledged_records() + commits_;
  producer_->watch_for_outage(waiting, progress);
  check_position_topic();
  State state{.accepted = durable_,
              .durable = durable_,
              .progress = progress,
              .undelivered = waiting,
              .syncing = closing()};
  // After `halt`, report no failure, because the engine would then stop waiting for the abort.
  if (give_up_at_ == never) state.failure = timed_out_ ? timed_out_ : producer_->failure();
  return state;
}

void TransactionalSink::advance() {
  if (phase_ == Phase::filling && !unmarked_ && Clock::now() >= next_commit_) commit_wanted_ = true;
  if (phase_ <= Phase::filling && closing()) {
    if (phase_ == Phase::idle) begin();
    if (!send_states()) return;
    position_.state_count = state_names_.size();
    producer_->write_to(position_topic_, position_key, encode(position_));
    sent_ = marked_;
    sent_point_ = position_.point;
    commit_wanted_ = false;
    phase_ = Phase::flushing;
  }
  if (phase_ == Phase::flushing && !producer_->awaits_answers() && !producer_->has_failed())
    end_transaction(Phase::committing);
}

bool TransactionalSink::send_states() {
  if (std::exchange(sent_.tail, marked_.tail) != marked_.tail)
    add_changes(unsent_, changes_for(marked_.tail));
  for (; !unsent_.empty() && !producer_->full(); unsent_.erase(unsent_.begin())) {
    const auto& [name, state] = *unsent_.begin();
    if (!state.empty()) {
      state_names_.insert(name);
    } else if (state_names_.erase(name) == 0) {
      continue;
    }
    producer_->write_to(position_topic_, std::string{state_key_prefix} + name, state);
  }
  return unsent_.empty();
}

void TransactionalSink::end_transaction(Phase ending) {
  assert(!ending_.valid());
  phase_ = ending;
  ending_ = worker_.submit([&client = producer_->client(), ending](Waiter& waiter) {
    return commit_or_abort(client, ending == Phase::committing, waiter);
  });
}

void TransactionalSink::finish_commit() {
  if (!is_ready(ending_)) return;
  if (auto failure = ending_.get()) {
    producer_->fail(std::move(*failure));
    phase_ = Phase::flushing;
  } else {
    durable_ = sent_;
    next_commit_ = Clock::now() + pause_after_commit(std::exchange(records_, 0));
    phase_ = Phase::idle;
    ++commits_;
    history_.has_position = true;
  }
}

// A transaction that is left open holds up the consumers of its partitions until it times out.
void TransactionalSink::abort_transaction() {
  if (phase_ == Phase::filling || phase_ == Phase::flushing) end_transaction(Phase::aborting);
  if (!ending_.valid() || is_ready(ending_) || Clock::now() >= give_up_at_) phase_ = Phase::over;
}

// Our own timer expires before the broker's, whose error would only say that we are fenced.
void TransactionalSink::note_timeout() {
  if (producer_->has_outage()) {
    timed_out_.emplace(ErrorKind::rolled_back, "Kafka was away until its transaction timed out");
    return;
  }
  const Lsn after = durable_.position;
  const bool again = std::exchange(history_.last_timeout, after) == after;
  timed_out_ =
      outlasted_timeout(again ? ErrorKind::refused : ErrorKind::rolled_back, timeout_ms_, after);
}

// librdkafka would wait for a deleted topic until the transaction times out.
void TransactionalSink::check_position_topic() {
  if (is_ready(topic_is_missing_) && topic_is_missing_.get())
    producer_->fail(position_topic_missing());
  if (!producer_->has_outage() || producer_->has_failed() || topic_is_missing_.valid()) return;
  topic_is_missing_ = topic_checker_.submit([this](Waiter& waiter) {
    constexpr int answer_ms = 500;  // The sink's destructor waits for this call.
    const bool is_missing = producer_->client().look_for(*position_topic_.topic, answer_ms) ==
                            RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (!is_missing) waiter.wait({.deadline = Clock::now() + 1s});
    return is_missing;
  });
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
  watch.deadline = std::min({watch.deadline, timeout(), give_up_at_, may_commit ? commit : never});
  return watch;
}

}  // namespace walcat::sink::kafka
