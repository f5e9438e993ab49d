#include "walcat/base/waiter.hpp"

#include <algorithm>

#include "walcat/base/error.hpp"

namespace walcat {
namespace {

// timeout(1) signals its child and then the whole group. That is one request, not two.
constexpr Duration same_request_within = std::chrono::milliseconds{50};

}  // namespace

void Waiter::allow(Duration time) {
  if (stop_requested()) give_up_at_ = std::max(give_up_at_, now() + time);
}

void Waiter::extend_grace(Duration grace) {
  if (stop_requested() && !is_forced_) give_up_at_ = std::max(give_up_at_, stop_time_ + grace);
}

void Waiter::await(const Watch& watch) {
  do {
    if (out_of_time()) throw Error{ErrorKind::interrupted, "interrupted"};
  } while (!poll({&watch, 1}) && now() < watch.deadline);
}

bool Waiter::poll(std::span<const Watch> watches) {
  Instant deadline = give_up_at_;
  for (const Watch& watch : watches) deadline = std::min(deadline, watch.deadline);
  const Poller::Events events = poller_->poll(watches, deadline);
  for (const int signal : events.signals) note_signal(signal);
  return events.descriptor_ready;
}

void Waiter::note_signal(int signal) {
  if (signal == SIGHUP && !stops_on_hangup_) {
    hangup_ = true;
  } else if (!stop_requested()) {
    stop_signal_ = signal;
    stop_time_ = now();
    give_up_at_ = stop_time_ + grace_;
  } else if (signal != stop_signal_ || now() > stop_time_ + same_request_within) {
    is_forced_ = true;
    give_up_at_ = now();
  }
}

}  // namespace walcat
