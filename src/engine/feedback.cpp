#include "walcat/engine/feedback.hpp"

#include <algorithm>
#include <utility>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::engine {
namespace {

// A server with nothing to send reports its position only when it has caught up, which under
// constant writes may be never. It also keeps silent if we have confirmed all that it has. So a run
// that is waiting for its end position asks for a reply at this interval.
constexpr Duration reply_request_interval = std::chrono::seconds{1};

}  // namespace

std::optional<Instant> Feedback::step() {
  if (std::exchange(last_contact_, sources_.last_contact()) != sources_.last_contact()) {
    last_exchange_ = std::max(last_exchange_, last_contact_);
    meter_.set(&report::StreamStats::last_contact, last_contact_);
  }
  if (sink_.state().failure) return std::nullopt;

  const Instant now = waiter_.now();
  finish_if_due();
  positions_.observe(sink_.state(), sources_.listening(), now);
  if (positions_.take_sync(now)) sink_.sync();
  if (positions_.status_due(now) || now >= next_reply_request()) send_status(/*is_last=*/false);

  if (has_finished(now)) return std::nullopt;
  stalled_ = now >= stall_time();
  const std::string_view reason = sources_.restart_reason();
  restarts_ = !reason.empty() && sources_.listening() && !tracker_.stream_is_in_transaction();
  if (restarts_) log::debug("ending the stream, to {}", reason);
  if (stalled_ || restarts_) return std::nullopt;
  const Instant settled = settled_at();
  return std::min(
      {positions_.deadline(), stall_time(), next_reply_request(), settled > now ? settled : never});
}

void Feedback::close(Instant deadline, bool confirm) {
  positions_.observe(sink_.state(), /*listening=*/false, waiter_.now());
  if (confirm) send_status(/*is_last=*/true);
  waiter_.allow(closing_grace);
  stream_.close(deadline);
  tracker_.note_confirmed(reported_);
}

void Feedback::finish_if_due() {
  if (!sources_.should_stop_reading()) return;
  using enum sink::Finish;
  const sink::Finish unstopped = tracker_.drains() ? drained : end_position;
  const sink::Finish why = waiter_.stop_requested() ? stopped : unstopped;
  if (std::exchange(finish_, why) != why) sink_.sync(why);
}

bool Feedback::has_finished(Instant now) const {
  if (!finish_) return false;
  // If nothing is confirmed, there is no need to wait for the sink, which is flushed afterwards.
  return !settings_.confirms || (!sink_.state().syncing && now >= settled_at());
}

Instant Feedback::settled_at() const {
  const bool at_stake = waiter_.stop_requested() && tracker_.has_unconfirmed_output();
  return at_stake ? waiter_.stop_time() + sink_.traits().settle_time : at_once;
}

Instant Feedback::next_reply_request() const {
  if (!sources_.listening() || tracker_.would_misread_a_reply()) return never;
  // Ask after a silence, so that the watchdog counts only a silence in which a reply was due.
  const Instant after_silence = last_exchange_ + timeouts::scaled(timeouts::silence);
  if (tracker_.in_transaction()) return after_silence;
  const bool past_end = settings_.end && positions_.received() >= settings_.end;
  if (tracker_.drains() || past_end) return last_exchange_ + reply_request_interval;
  return std::min(after_silence, expiry(last_exchange_, settings_.contact_interval));
}

Instant Feedback::stall_time() const {
  // A stop signal has its own time limit, and so may a sink's last sync.
  const bool has_own_limit = waiter_.stop_requested() || sink_.state().has_own_limit;
  const Instant since = sink_.stuck_since();
  return since == never || has_own_limit ? never : expiry(since, settings_.stall_timeout);
}

void Feedback::send_status(bool is_last) {
  const Instant now = waiter_.now();
  source::Status status = positions_.report(now);
  status.is_heartbeat = status.is_heartbeat && !is_last;
  if (now < settled_at()) status.durable = reported_;
  if (!settings_.confirms) {
    // Without a flush position, a server that shuts down waits for the write position.
    status.written = positions_.received();
    status.durable = {};
  }
  status.reply_requested = now >= next_reply_request();
  if (status.reply_requested) last_exchange_ = now;
  stream_.confirm(status);
  reported_ = status.durable;
  meter_.note_confirmed(reported_);
}

}  // namespace walcat::engine
