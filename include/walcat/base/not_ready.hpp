#pragma once

#include <exception>

#include "walcat/base/poller.hpp"

namespace walcat {

/// Thrown by a call that would have to wait. The call has had no effect. The caller repeats it when
/// the watch fires, and meanwhile goes on with other work.
class NotReady : public std::exception {
 public:
  explicit NotReady(const Watch& watch) : watch_(watch) {}

  const Watch& watch() const { return watch_; }
  const char* what() const noexcept override { return "a call had to wait"; }

 private:
  Watch watch_;
};

}  // namespace walcat
