#include "walcat/target/table_sink.hpp"

#include <algorithm>

#include "walcat/base/timeouts.hpp"

namespace walcat::target {
namespace {

using namespace std::chrono_literals;

/// A batch ends at the first boundary after this many bytes. A transaction that has as many bytes
/// again goes to the target in parts.
constexpr std::size_t batch_limit = std::size_t{8} << 20U;
/// Commits are spaced by a multiple of the time that the last one took, so that batches grow under
/// load, and a lone commit does not wait.
constexpr int spacing_factor = 3;
constexpr Duration longest_spacing = 200ms;
/// Where commits are costly, a complete copy waits this long for others.
constexpr Duration time_to_show_copy = 3s;
constexpr Duration time_between_sequences = 3s;
constexpr Duration time_to_halt = 1500ms;

}  // namespace

TableSink::TableSink(const DatabaseOpener& open_database, std::function<pg::Parameters()> source,
                     const std::vector<std::string>& publications, Waiter& waiter)
    : source_(std::move(source)), batcher_(connect(open_database, publications, waiter)) {}

bool TableSink::connect(const DatabaseOpener& open_database,
                        const std::vector<std::string>& publications, Waiter& waiter) {
  auto connected = worker_.submit([&, source = source_()](Waiter& own_waiter) {
    SourceConnection& connection = connections_.source.emplace(source, publications, own_waiter);
    connections_.database = open_database(connection, own_waiter);
    auto [stored, records, most_tables, bytes_per_commit] = connections_.database->claim();
    connections_.applier.emplace(*connections_.database, connection, std::move(records),
                                 stored ? stored->point.at.cluster : "");
    stored_ = std::move(stored);
    most_tables_ = most_tables;
    bytes_per_commit_ = bytes_per_commit;
    next_commit_ = bytes_per_commit > 0 ? never : at_once;
    return connections_.database->takes_bytes();
  });
  waiter.await({.fd = finished_.fd()});
  return connected.get();
}

void TableSink::open(const ResumePoint& point, const SourceStates& changes) {
  worker_.submit(
      [this, source = source_()](Waiter& /*waiter*/) { connections_.source->redirect(source); });
  point_ = std::make_shared<ResumePoint>(point);
  has_news_ = wants_commit_ = true;
  marked_.position = point.position();
  // A transaction that the last connection cut short goes on, and has no boundary inside it.
  if (batcher_.batch().is_unfinished) {
    add_changes(early_changes_, changes);
  } else {
    batcher_.add(Boundary{marked_, point_, changes});
  }
}

void TableSink::mark(const sink::Mark& mark, const SourceStates& changes) {
  has_news_ = has_news_ || mark.position != marked_.position || mark.tail != marked_.tail ||
              !changes.empty();
  marked_ = mark;
  Boundary boundary{mark, point_, std::exchange(early_changes_, {})};
  add_changes(boundary.changes, changes);
  batcher_.add(std::move(boundary));
  if (batcher_.take_end_of_copy())
    next_commit_ = std::min(next_commit_, Clock::now() + timeouts::scaled(time_to_show_copy));
  // Under a backlog, a poll would rarely come between two transactions.
  submit_if_due();
}

void TableSink::retract() {
  if (batcher_.batch().is_unfinished && !failure_)
    failure_.emplace(ErrorKind::rolled_back, "taking its rows back from the target");
}

void TableSink::sync(std::optional<sink::Finish> finish) {
  task_syncs_ = task_.valid() && task_delivers_;
  if (!point_) return;
  wants_commit_ = wants_commit_ || has_news_ || has_work();
  if (finish) wants_last_sequences_ = finish != sink::Finish::stopped;
}

void TableSink::halt() { give_up_at_ = Clock::now() + time_to_halt; }

bool TableSink::full() const {
  const Batch& batch = batcher_.batch();
  // The target can commit only at a batch's end, and holds each table's locks until then.
  if (!batch.is_unfinished && (is_in_transaction_ || batch.steps.size() >= most_tables_))
    return true;
  const bool may_end_soon = batch.is_unfinished && !is_in_transaction_;
  return failure_ || batcher_.size() >= (may_end_soon ? 2 : 1) * batch_limit;
}

bool TableSink::has_work() const {
  const Batch& batch = batcher_.batch();
  return batch.is_unfinished ? full()
                             : !batch.steps.empty() || is_in_transaction_ || uncommitted_bytes_ > 0;
}

Instant TableSink::next_task() const {
  if (task_.valid() || failure_ || !point_) return never;
  const bool is_halted = give_up_at_ != never;
  if (batcher_.batch().is_unfinished) return full() && !is_halted ? at_once : never;
  if (wants_commit_ || wants_last_sequences_ || full()) return at_once;
  if (has_work()) return next_commit_;
  return is_halted ? never : next_sequences_;
}

Batch TableSink::take_batch() {
  uncommitted_bytes_ += batcher_.size();
  Batch batch = batcher_.take();
  batch.defers_commit = !batch.is_unfinished && !wants_commit_ && !wants_last_sequences_ &&
                        uncommitted_bytes_ < bytes_per_commit_ && Clock::now() < next_commit_;
  // The commit needs a boundary, even if nothing more comes.
  if (batch.defers_commit) batcher_.add(Boundary{marked_, point_});
  if (!batch.commits()) return batch;
  uncommitted_bytes_ = 0;
  next_commit_ = never;
  return batch;
}

void TableSink::submit_if_due() {
  const Instant due = next_task();
  if (due == never || Clock::now() < due) return;
  submitted_at_ = Clock::now();
  std::optional<Batch> batch;
  if (wants_commit_ || has_work()) batch = take_batch();
  task_delivers_ = batch || wants_last_sequences_;
  is_in_transaction_ = batch && batch->is_unfinished;
  const bool is_last = !is_in_transaction_ && std::exchange(wants_last_sequences_, false);
  const bool follows_sequences =
      is_last || (!is_in_transaction_ && submitted_at_ >= next_sequences_ && give_up_at_ == never);
  if (follows_sequences) next_sequences_ = submitted_at_ + timeouts::scaled(time_between_sequences);
  if (!is_in_transaction_) task_syncs_ = std::exchange(wants_commit_, false) || is_last;
  if (batch && !is_in_transaction_) has_news_ = false;
  task_ = worker_.submit(
      [this, batch = std::move(batch), follows_sequences, is_last](Waiter& /*waiter*/) mutable {
        Applier& applier = *connections_.applier;
        Applier::Outcome outcome;
        // Free the batch before the next one is submitted.
        if (batch) outcome = applier.apply(*std::exchange(batch, std::nullopt));
        if (follows_sequences && !outcome.failure)
          connections_.database->follow_sequences(applier.records(), is_last);
        return outcome;
      });
}

void TableSink::collect() {
  finished_.clear();
  if (!is_ready(task_)) return;
  try {
    Applier::Outcome outcome = task_.get();
    if (outcome.committed) durable_ = *outcome.committed;
    batcher_.note_stale(std::move(outcome.stale));
    if (outcome.failure) failure_ = std::move(outcome.failure);
  } catch (const Error& error) {
    const bool is_final = error.kind() == ErrorKind::refused || error.kind() == ErrorKind::rejected;
    failure_ = is_final ? error : Error{ErrorKind::rolled_back, error.what(), error.hint()};
  }
  task_syncs_ = false;
  if (!std::exchange(task_delivers_, false)) return;
  ++progress_;
  if (bytes_per_commit_ > 0) return;
  next_commit_ =
      submitted_at_ + std::min(spacing_factor * (Clock::now() - submitted_at_), longest_spacing);
}

sink::State TableSink::poll(const sink::Polling& /*polling*/) {
  collect();
  submit_if_due();
  const bool is_busy = task_delivers_ || has_work();
  if (!is_busy && !has_news_ && !failure_ && !batcher_.batch().is_unfinished) durable_ = marked_;
  // A target that waits for the time of its next commit is not stuck.
  if (is_busy && !task_.valid() && !failure_) ++progress_;
  const bool is_over = failure_ || Clock::now() >= give_up_at_;
  const bool is_halted = give_up_at_ != never;
  return {.accepted = durable_,
          .durable = durable_,
          .progress = progress_,
          .undelivered = is_busy && !is_over && !(is_halted && is_in_transaction_),
          .syncing = (wants_commit_ || wants_last_sequences_ || task_syncs_) && !is_over,
          .failure = failure_};
}

Watch TableSink::watch() const {
  return {.fd = finished_.fd(), .deadline = std::min(next_task(), give_up_at_)};
}

}  // namespace walcat::target
