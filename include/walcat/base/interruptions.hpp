#pragma once

#include <stop_token>
#include <vector>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/interface.hpp"

namespace walcat {

/// What can end a thread's waits early.
class Interruptions : public Interface {
 public:
  /// Readable while there is something to take.
  virtual int fd() const = 0;
  /// Returns the signals that have come since the last call.
  virtual std::vector<int> take() const = 0;
};

/// For a helper thread. A request to stop it counts as SIGTERM.
class StopRequests final : public Interruptions {
 public:
  explicit StopRequests(const std::stop_token& stop)
      : stop_(stop), on_stop_(stop, Notify{notifier_}) {}

  int fd() const override { return notifier_.fd(); }
  std::vector<int> take() const override;

 private:
  struct Notify {
    void operator()() const { notifier.notify(); }
    const Notifier& notifier;
  };

  Notifier notifier_;
  std::stop_token stop_;
  std::stop_callback<Notify> on_stop_;
};

}  // namespace walcat
