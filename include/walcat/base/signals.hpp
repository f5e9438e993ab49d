#pragma once

#include <array>
#include <csignal>
#include <vector>

#include "walcat/base/descriptor.hpp"

namespace walcat {

/// While it lives, SIGINT, SIGTERM and SIGHUP are queued instead of ending the process, and a
/// closed pipe or a file size limit is an error from write(). There can be one at a time.
class Signals {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  /// Readable while signals are queued.
  int fd() const { return queue_.get(); }
  std::vector<int> take() const;

 private:
  Descriptor queue_;
  Descriptor queue_entrance_;
  std::array<struct sigaction, 5> previous_{};
};

}  // namespace walcat
