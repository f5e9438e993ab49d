#include "walcat/engine/sink_driver.hpp"

namespace walcat::engine {

SinkDriver::SinkDriver(std::unique_ptr<sink::Sink> sink, report::Meter* meter, const Waiter& waiter)
    : sink_(std::move(sink)), traits_(sink_->traits()), meter_(meter), waiter_(waiter) {
  if (const auto stored = sink_->stored_point()) source_states_ = stored->states;
  // Without these wake-ups the meter would keep showing an old lag.
  if (meter_ != nullptr) sink_->watch_progress();
}

void SinkDriver::open(sink::Opening opening) {
  opening.point.states = source_states_;
  state_changes_.clear();
  has_states_to_sync_ = false;
  sink_->open(opening);
}

void SinkDriver::set_state(const std::string& name, const std::string& state) {
  const auto found = source_states_.find(name);
  if (found != source_states_.end() ? found->second == state : state.empty()) return;
  has_states_to_sync_ = outlasts_run();
  set_derived_state(name, state);
}

void SinkDriver::set_derived_state(const std::string& name, const std::string& state) {
  if (outlasts_run()) state_changes_[name] = state;
  update(source_states_, {{name, state}});
}

void SinkDriver::mark(Lsn position) {
  if (!state_changes_.empty()) sink_->update_states(std::exchange(state_changes_, {}));
  has_states_to_sync_ = false;
  sink_->mark(position);
}

void SinkDriver::sync() {
  sink_->sync();
  note_sync();
}

void SinkDriver::finish(sink::Finish why) {
  sink_->finish(why);
  note_sync();
}

void SinkDriver::idle() {
  sink_->idle();
  poll_due_ = true;
}

void SinkDriver::retry() {
  sink_->retry();
  poll_due_ = true;
}

void SinkDriver::halt() {
  sink_->halt();
  poll_due_ = true;
}

void SinkDriver::poll() {
  poll_due_ = false;
  if (waiter_.stop_requested()) sink_->note_stop();
  const std::uint64_t progress = state_.progress;
  state_ = sink_->poll();
  const bool moved = state_.progress != progress;
  if (moved) last_progress_ = waiter_.now();
  if (!state_.undelivered && !state_.unconsumed) {
    stuck_since_ = never;
  } else if (stuck_since_ == never || moved) {
    stuck_since_ = waiter_.now();
  }
  update_meter();
}

Watch SinkDriver::watch() const { return poll_due_ ? Watch{.deadline = at_once} : sink_->watch(); }

void SinkDriver::note_sync() {
  poll_due_ = state_.syncing = true;
  update_meter();
}

void SinkDriver::update_meter() {
  if (meter_ != nullptr) meter_->note_sink(sink_->full(), state_.syncing, waiter_.now());
}

}  // namespace walcat::engine
