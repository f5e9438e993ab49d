#pragma once

#include <poll.h>

#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/interface.hpp"

namespace walcat {

/// What to wait for: events on a descriptor, a deadline, or both.
struct Watch {
  int fd = -1;
  short events = POLLIN;
  Instant deadline = never;
  /// A second descriptor, watched for input. It lets a wrapper add to the watch of what it wraps.
  int second_fd = -1;
};

/// The clock, the descriptors and the signals under a Waiter. Tests put a simulation in its place.
class Poller : public Interface {
 public:
  struct Events {
    bool descriptor_ready = false;
    std::vector<int> signals;
  };

  virtual Instant now() const = 0;
  /// Returns when a watch's descriptor is ready, a signal comes, or `deadline` passes. It ignores
  /// the watches' own deadlines.
  virtual Events poll(std::span<const Watch> watches, Instant deadline) = 0;
};

/// For the main thread. The poller owns the process's one `Signals` object.
std::unique_ptr<Poller> signal_poller();
/// For a helper thread. The poller reports a request through `stop` as SIGTERM.
std::unique_ptr<Poller> stop_poller(const std::stop_token& stop);

}  // namespace walcat
