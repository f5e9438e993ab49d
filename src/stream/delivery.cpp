#include "walcat/stream/delivery.hpp"

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::stream {

Delivery::Delivery(std::unique_ptr<sink::Sink> sink, const StreamSettings& settings,
                   Monitor& monitor, Waiter& waiter)
    : sink_(std::move(sink)),
      monitor_(monitor),
      waiter_(waiter),
      positions_(settings.fsync_interval, settings.status_interval),
      relay_(*sink_, positions_, settings, monitor.watched()),
      has_next_run_(settings.has_next_run()) {}

const sink::State& Delivery::tend() {
  if (waiter_.take_hangup()) sink_->reopen();
  if (!state_.failure) relay_.catch_up();
  const std::uint64_t progress = state_.progress;
  state_ = sink_->poll();
  if (state_.progress != progress) last_progress_ = Clock::now();
  if (!state_.undelivered && !state_.unread) {
    stuck_since_ = never;
  } else if (stuck_since_ == never || state_.progress != progress) {
    stuck_since_ = Clock::now();
  }
  update_meter();
  return state_;
}

void Delivery::sync() {
  sink_->sync();
  state_.syncing = true;  // Or one that is over by the next `tend` would not be counted.
  update_meter();
}

void Delivery::update_meter() {
  if (!monitor_.watched()) return;
  Lsn delivered = state_.undelivered ? state_.accepted : positions_.received();
  if (state_.unread) delivered = state_.durable;
  meter().note_flow({.changes = relay_.take_changes(),
                     .bytes = relay_.outlet().take_bytes(),
                     .received = positions_.received(),
                     .reached = relay_.reached(),
                     .delivered = delivered,
                     .blocked = sink_->full(),
                     .syncing = state_.syncing},
                    Clock::now());
}

Watch Delivery::watch() const {
  Watch watch = sink_->watch();
  // A sink does not tell of every write, and the meter should not show a lag that is over.
  if (monitor_.watched() && (state_.undelivered || state_.unread))
    watch.deadline = std::min(watch.deadline, Clock::now() + std::chrono::milliseconds{200});
  if (relay_.backed_up() && !sink_->full() && !state_.failure) watch.deadline = Clock::now();
  return watch;
}

void Delivery::idle_until(Instant deadline) {
  tend_until(
      [&] {
        return waiter_.stop_requested() || (state_.failure && !advise(*state_.failure).retry);
      },
      {}, deadline);
}

void Delivery::await_movement(const Check& check) {
  const Instant since = stuck_since_;
  sink_->sync();  // A sink keeps watch on its destination only for a sync.
  tend_until([&] { return stuck_since_ != since || state_.failure; }, check);
}

void Delivery::recover(const Check& check) {
  tend();
  if (state_.failure && advise(*state_.failure).retry) {
    sink_->retry();
    flush(check);
  }
  tend_until([&] { return !relay_.backed_up() || state_.failure; }, check);
  if (state_.failure) throw Error{*state_.failure};
  if (relay_.backed_up()) throw Error{ErrorKind::interrupted, "interrupted"};
}

void Delivery::flush(const Check& check) {
  tend_until([&] { return !relay_.backed_up() || state_.failure; }, check);
  sink_->sync();
  tend_until([&] { return (!state_.undelivered && !state_.awaits_reader) || state_.failure; },
             check);
}

void Delivery::lose_patience() {
  patience_ = timeouts::scaled(timeouts::output_after_failure);
  last_progress_ = Clock::now();
}

void Delivery::close() {
  if (std::exchange(closed_, true)) return;
  waiter_.allow(parting_grace);
  failure_at_close_ = tend().failure;
  if (Clock::now() >= expiry(last_progress_, patience_) && !failure_at_close_) {
    log::warn("the output has stalled; giving up what it has not taken");
  }
  last_progress_ = std::max(last_progress_, Clock::now() - patience_ + parting_grace);
  relay_.give_up();
  positions_.note_halt();
  sink_->halt();
  flush();
  if (state_.undelivered && state_.has_reader && !state_.failure) {
    log::warn("the pipe has no room for the rest of its last line, which stays incomplete");
  }
}

void Delivery::tend_until(const std::function<bool()>& done, const Check& check, Instant deadline) {
  const Duration between_checks = check ? timeouts::scaled(timeouts::silence) : Duration{};
  Instant next_check = expiry(Clock::now(), between_checks);
  for (tend(); !done() && !waiter_.out_of_time(); tend()) {
    const Instant end = std::min(deadline, expiry(last_progress_, patience_));
    if (Clock::now() >= end) return;
    waiter_.wait(watch(), {.deadline = std::min(end, next_check)});
    if (Clock::now() < next_check) continue;
    check();
    next_check = Clock::now() + between_checks;
  }
}

}  // namespace walcat::stream
