#include "walcat/base/poller.hpp"

#include <algorithm>
#include <cerrno>

#include "walcat/base/error.hpp"
#include "walcat/base/signals.hpp"

namespace walcat {
namespace {

timespec time_until(Instant deadline) {
  using namespace std::chrono;
  const Instant now = Clock::now();
  const Duration left = std::max(deadline, now) - now;
  const auto whole = floor<seconds>(left);
  return {.tv_sec = whole.count(), .tv_nsec = nanoseconds{left - whole}.count()};
}

class StopRequests {
 public:
  explicit StopRequests(const std::stop_token& stop)
      : stop_(stop), on_stop_(stop, [this] { notifier_.notify(); }) {}

  int fd() const { return notifier_.fd(); }
  std::vector<int> take() const {
    return stop_.stop_requested() ? std::vector{SIGTERM} : std::vector<int>{};
  }

 private:
  Notifier notifier_;
  std::stop_token stop_;
  std::stop_callback<std::function<void()>> on_stop_;
};

template <typename Interruptions>
class SystemPoller final : public Poller {
 public:
  explicit SystemPoller(const auto&... arguments) : interruptions_(arguments...) {}

  Instant now() const override { return Clock::now(); }

  Events poll(std::span<const Watch> watches, Instant deadline) override {
    fds_.clear();
    for (const Watch& watch : watches) {
      fds_.push_back({.fd = watch.fd, .events = watch.events});
      if (watch.second_fd >= 0) fds_.push_back({.fd = watch.second_fd, .events = POLLIN});
    }
    fds_.push_back({.fd = interruptions_.fd(), .events = POLLIN});
    const timespec timeout = time_until(deadline);
    const int ready =
        ::ppoll(fds_.data(), fds_.size(), deadline == never ? nullptr : &timeout, nullptr);
    if (ready < 0 && errno != EINTR) throw os_error(ErrorKind::refused, errno, "poll() failed");

    const bool signalled = fds_.back().revents != 0;
    Events events{.descriptor_ready = ready > (signalled ? 1 : 0)};
    if (ready < 0 || signalled) events.signals = interruptions_.take();
    return events;
  }

 private:
  Interruptions interruptions_;
  std::vector<pollfd> fds_;
};

}  // namespace

std::unique_ptr<Poller> signal_poller() { return std::make_unique<SystemPoller<Signals>>(); }

std::unique_ptr<Poller> stop_poller(const std::stop_token& stop) {
  return std::make_unique<SystemPoller<StopRequests>>(stop);
}

}  // namespace walcat
