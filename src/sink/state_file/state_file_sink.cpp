#include "walcat/sink/state_file/state_file_sink.hpp"

#include <algorithm>
#include <utility>

namespace walcat::sink {
namespace {

using namespace std::chrono_literals;

// For a sink whose records become durable without a sync.
constexpr Duration time_between_stores = 1s;

}  // namespace

StateFileSink::StateFileSink(std::unique_ptr<Sink> inner, std::optional<ResumePoint> stored,
                             Store store)
    : inner_(std::move(inner)), found_(std::move(stored)), store_(std::move(store)) {}

Traits StateFileSink::traits() const {
  Traits traits = inner_->traits();
  traits.stores_states = true;
  return traits;
}

void StateFileSink::open(const Opening& opening) {
  inner_->open(opening);
  steps_.push_back(
      {.mark = marks_, .position = opening.point.position(), .opening = opening.point});
}

void StateFileSink::mark(Lsn position) {
  inner_->mark(Lsn{++marks_});
  // Each commit changes a state, so the marks between two polls share a step.
  if (steps_.empty() || !steps_.back().is_replaceable) steps_.push_back({.is_replaceable = true});
  Step& step = steps_.back();
  step.mark = marks_;
  step.position = position;
  for (auto& [name, state] : std::exchange(state_changes_, {}))
    step.changes[name] = std::move(state);
}

void StateFileSink::sync() {
  keep_last_step();
  sync_wanted_ = true;
  inner_->sync();
}

void StateFileSink::finish(Finish why) {
  keep_last_step();
  sync_wanted_ = true;
  inner_->finish(why);
}

void StateFileSink::retry() {
  failure_.reset();
  inner_->retry();
}

State StateFileSink::poll() {
  keep_last_step();
  State state = inner_->poll();
  take_steps(state);
  finish_storing();
  if (!storing_.valid() && !failure_) {
    const bool for_sync = !state.syncing && std::exchange(sync_wanted_, false);
    if (is_dirty_ && (for_sync || Clock::now() >= next_store_)) begin_storing(for_sync);
  }
  state.accepted = accepted_;
  state.durable = durable_;
  if (!state.failure) state.failure = failure_;
  state.syncing = state.syncing || ((sync_wanted_ || is_storing_for_sync_) && !state.failure);
  return state;
}

Watch StateFileSink::watch() const {
  Watch watch = inner_->watch();
  if (storing_.valid()) {
    watch.second_fd = stored_.fd();
  } else if (is_dirty_ && !failure_) {
    watch.deadline = std::min(watch.deadline, next_store_);
  }
  return watch;
}

void StateFileSink::keep_last_step() {
  if (!steps_.empty()) steps_.back().is_replaceable = false;
}

void StateFileSink::take_steps(const State& inner) {
  const auto unaccepted = std::ranges::upper_bound(steps_, inner.accepted.value(), {}, &Step::mark);
  if (unaccepted != steps_.begin()) accepted_ = std::prev(unaccepted)->position;
  for (; !steps_.empty() && steps_.front().mark <= inner.durable.value(); steps_.pop_front()) {
    Step& step = steps_.front();
    const bool moves =
        step.opening || !step.changes.empty() || !point_ || point_->position() != step.position;
    if (step.opening) point_ = std::move(step.opening);
    if (point_) point_->move_to(step.position, step.changes);
    // A snapshot begins anew without any state.
    if (point_ && point_->is_provisional()) {
      durable_ = step.position;
    } else {
      is_dirty_ = is_dirty_ || moves;
    }
  }
}

void StateFileSink::begin_storing(bool for_sync) {
  if (!point_) return;
  is_dirty_ = false;
  is_storing_for_sync_ = for_sync;
  storing_ = worker_.submit([this, point = *point_](Waiter& /*waiter*/) {
    store_(point);
    return point.position();
  });
}

void StateFileSink::finish_storing() {
  if (!storing_.valid()) return;
  stored_.clear();
  if (!is_ready(storing_)) return;
  is_storing_for_sync_ = false;
  next_store_ = Clock::now() + time_between_stores;
  try {
    durable_ = storing_.get();
  } catch (const Error& error) {
    failure_ = error;
    is_dirty_ = true;
  }
}

}  // namespace walcat::sink
