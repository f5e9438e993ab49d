#pragma once

#include <array>
#include <csignal>
#include <vector>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/owned.hpp"

namespace walcat {

/// While this object lives, SIGINT, SIGTERM and SIGHUP are queued instead of ending the process,
/// and a closed pipe or a file size limit is an error from write(). Children can be waited for,
/// even if our parent ignores SIGCHLD. Only one such object may exist at a time.
class Signals {
 public:
  Signals();
  ~Signals();

  /// Readable while there is something to take.
  int fd() const { return queue_.read_end.get(); }
  /// Returns the signals that have come since the last call.
  std::vector<int> take() const;

 private:
  PipeEnds queue_;
  std::array<struct sigaction, 6> previous_{};
};

/// Has every later thread begin with signals blocked, so that the main thread gets them all. Only
/// a thread that is created with attributes of its own escapes this, and needs `block_signals`.
void block_signals_in_new_threads();

/// Until the result is destroyed, this thread blocks signals, and so do the threads that it starts.
[[nodiscard]] OnExit block_signals();

/// If walcat is still running 12 seconds after a stop signal, it exits with this status. The
/// default is 1.
void set_status_of_forced_exit(int status);

}  // namespace walcat
