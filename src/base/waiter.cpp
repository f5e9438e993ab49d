#include "walcat/base/waiter.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include "walcat/base/error.hpp"

namespace walcat {
namespace {

// timeout(1) signals its child and then the whole group. That is one request, not two.
constexpr Duration echo = std::chrono::milliseconds{50};

timespec time_until(Instant deadline) {
  using namespace std::chrono;
  const Instant now = Clock::now();
  const Duration left = std::max(deadline, now) - now;
  const auto whole = floor<seconds>(left);
  return {.tv_sec = whole.count(), .tv_nsec = nanoseconds{left - whole}.count()};
}

}  // namespace

void Waiter::allow(Duration time) {
  if (stop_requested()) give_up_at_ = std::max(give_up_at_, Clock::now() + time);
}

void Waiter::wait(const Watch& first, const Watch& second) { poll(first, second); }

void Waiter::await(const Watch& watch) {
  do {
    if (out_of_time()) throw Error{ErrorKind::interrupted, "interrupted"};
  } while (!poll(watch, {}) && Clock::now() < watch.deadline);
}

bool Waiter::poll(const Watch& first, const Watch& second) {
  std::array<pollfd, 3> fds{{{.fd = first.fd, .events = first.events},
                             {.fd = second.fd, .events = second.events},
                             {.fd = interruptions_->fd(), .events = POLLIN}}};
  const Instant deadline = std::min({first.deadline, second.deadline, give_up_at_});
  const timespec timeout = time_until(deadline);
  const int ready =
      ::ppoll(fds.data(), fds.size(), deadline == never ? nullptr : &timeout, nullptr);
  if (ready < 0 && errno != EINTR) throw os_error(ErrorKind::refused, errno, "poll() failed");
  if (ready < 0 || fds[2].revents != 0) note_signals();
  return fds[0].revents != 0;
}

void Waiter::note_signals() {
  for (const int signal : interruptions_->take()) {
    if (signal == SIGHUP) {
      hangup_ = true;
    } else if (!stop_requested()) {
      stop_signal_ = signal;
      stop_time_ = Clock::now();
      give_up_at_ = stop_time_ + grace_;
    } else if (signal != stop_signal_ || Clock::now() > stop_time_ + echo) {
      give_up_at_ = Clock::now();
    }
  }
}

}  // namespace walcat
