#include "walcat/engine/sink_driver.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "walcat/base/timeouts.hpp"

namespace walcat::engine {

SinkDriver::SinkDriver(std::unique_ptr<sink::Sink> sink, const Settings& settings,
                       report::Meter& meter, const Waiter& waiter)
    : sink_(std::move(sink)),
      traits_(sink_->traits()),
      settings_(settings),
      meter_(meter),
      waiter_(waiter) {
  if (auto stored = sink_->take_stored()) {
    assert(outlasts_run());
    stored_point_ = stored->point;
    source_states_ = std::move(stored->states);
  }
}

bool SinkDriver::change_state(const std::string& name, const std::string& state) {
  const auto found = source_states_.find(name);
  if (found != source_states_.end() ? found->second == state : state.empty()) return false;
  // Record the change first, because `name` or `state` may refer into `source_states_`.
  if (outlasts_run()) state_changes_[name] = state;
  if (state.empty()) {
    source_states_.erase(found);
  } else {
    source_states_.insert_or_assign(found, name, state);
  }
  return true;
}

SourceStates SinkDriver::take_changes() {
  has_states_to_sync_ = false;
  return std::exchange(state_changes_, {});
}

void SinkDriver::open(const ResumePoint& point) {
  assert(!is_halted_);
  sink_->open(point, take_changes());
}

std::uint64_t SinkDriver::mark(Lsn position) {
  ++mark_.number;
  mark_.position = position;
  sink_->mark(mark_, take_changes());
  return mark_.number;
}

void SinkDriver::sync(std::optional<sink::Finish> finish) {
  sink_->sync(finish);
  state_.syncing = true;
  next_poll_ = at_once;
  update_meter();
}

void SinkDriver::idle() {
  sink_->idle();
  next_poll_ = at_once;
}

void SinkDriver::retry() {
  sink_->retry();
  has_failed_ = false;
  next_poll_ = at_once;
}

void SinkDriver::halt() {
  sink_->halt();
  is_halted_ = true;
  next_poll_ = at_once;
}

void SinkDriver::poll() {
  // Without wake-ups for progress, the meter would keep showing an old lag.
  const sink::State before =
      std::exchange(state_, sink_->poll({.is_stopping = waiter_.stop_requested(),
                                         .watches_progress = settings_.is_metered}));
  assert(before.durable.number <= state_.durable.number);
  assert(state_.durable.number <= state_.accepted.number && state_.accepted.number <= mark_.number);
  const bool has_moved = state_.progress != before.progress;
  const bool has_work = state_.undelivered || state_.unconsumed;
  if (has_moved) last_progress_ = waiter_.now();
  if (!has_work) {
    stuck_since_ = never;
  } else if (stuck_since_ == never || has_moved) {
    stuck_since_ = waiter_.now();
  }
  update_meter();

  next_poll_ = never;
  // Report no activity after a halt, or output that the sink gave up would look delivered.
  if (is_halted_ || !settings_.observe) return;
  const bool had_failed = std::exchange(has_failed_, state_.failure.has_value());
  const std::uint64_t retried = state_.failed_attempts - before.failed_attempts;
  const bool is_waiting = has_work || has_failed_;
  settings_.observe({has_moved, is_waiting, retried + (has_failed_ && !had_failed ? 1 : 0)});
  if (is_waiting) next_poll_ = waiter_.now() + timeouts::scaled(std::chrono::seconds{1});
}

Watch SinkDriver::watch() const {
  Watch watch = sink_->watch();
  watch.deadline = std::min(watch.deadline, next_poll_);
  return watch;
}

void SinkDriver::update_meter() {
  if (settings_.is_metered) meter_.note_sink(sink_->full(), state_.syncing, waiter_.now());
}

}  // namespace walcat::engine
