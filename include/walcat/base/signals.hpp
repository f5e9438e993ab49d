#pragma once

#include <array>
#include <csignal>
#include <vector>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/interruptions.hpp"

namespace walcat {

/// While it lives, SIGINT, SIGTERM and SIGHUP are queued instead of ending the process, and a
/// closed pipe or a file size limit is an error from write(). Children can be waited for, even if
/// our parent ignores SIGCHLD. There can be one at a time.
///
/// Helper threads need not block these signals. The handler only writes to a pipe and sets an
/// alarm, which works from any thread, and an interrupted call is made again.
class Signals final : public Interruptions {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() override;

  int fd() const override { return queue_.get(); }
  std::vector<int> take() const override;

 private:
  Descriptor queue_;
  Descriptor queue_write_end_;
  std::array<struct sigaction, 6> previous_{};
};

/// A process that is still there 12 seconds after a stop signal exits with this status. It is 1
/// unless set.
void set_status_of_forced_exit(int status);

}  // namespace walcat
