#pragma once

#include <csignal>
#include <future>
#include <memory>
#include <span>
#include <thread>
#include <type_traits>
#include <utility>

#include "walcat/base/clock.hpp"
#include "walcat/base/descriptor.hpp"
#include "walcat/base/poller.hpp"

namespace walcat {

/// The one place where a thread waits, so that a signal ends every wait.
///
/// SIGINT or SIGTERM asks for a stop. The current work may go on for a grace period, which is zero
/// by default. After that period, or after a further signal, the waiter is "out of time".
class Waiter {
 public:
  /// For the main thread.
  Waiter() : Waiter(signal_poller()) {}
  /// For a helper thread, which hears no signals and is out of time once it is asked to stop.
  explicit Waiter(const std::stop_token& stop) : Waiter(stop_poller(stop)) {}
  explicit Waiter(std::unique_ptr<Poller> poller) : poller_(std::move(poller)) {}

  Instant now() const { return poller_->now(); }

  /// The signal that asked for a stop, or 0.
  int stop_signal() const { return stop_signal_; }
  bool stop_requested() const { return stop_signal_ != 0; }
  /// When that signal came.
  Instant stop_time() const { return stop_time_; }
  bool out_of_time() const { return stop_requested() && now() >= give_up_at_; }
  /// From now on SIGHUP asks for a stop too.
  void stop_on_hangup() { stops_on_hangup_ = true; }
  /// Whether SIGHUP came since the last call.
  bool take_hangup() { return std::exchange(hangup_, false); }

  /// Sets the grace period of a stop that is yet to be asked for.
  void set_grace(Duration grace) { grace_ = grace; }
  /// During a stop, makes sure that `time` is left for the next step.
  void allow(Duration time);
  /// Gives a stop at least this grace period from its signal, unless a further signal has come.
  void extend_grace(Duration grace);

  /// Returns when a watch fires, a signal comes or time runs out.
  void wait(std::span<const Watch> watches) { poll(watches); }
  void wait(const Watch& watch) { poll({&watch, 1}); }
  /// Returns when the watch fires. Throws `interrupted` when out of time.
  void await(const Watch& watch);

  /// Runs a blocking call on a thread of its own. When out of time, it throws `interrupted` and
  /// leaves the thread running, so `call` must own all that it uses.
  template <std::invocable Call>
  std::invoke_result_t<Call> await_call(Call call) {
    std::packaged_task<std::invoke_result_t<Call>()> task{std::move(call)};
    auto result = task.get_future();
    const auto done = std::make_shared<Notifier>();
    std::thread thread{[task = std::move(task), done]() mutable {
      task();
      done->notify();
    }};
    try {
      await({.fd = done->fd()});
    } catch (...) {
      thread.detach();
      throw;
    }
    thread.join();
    return result.get();
  }

 private:
  /// Waits once, and returns whether a descriptor is ready.
  bool poll(std::span<const Watch> watches);
  void note_signal(int signal);

  std::unique_ptr<Poller> poller_;
  int stop_signal_ = 0;
  Instant stop_time_ = never;
  bool is_forced_ = false;
  bool stops_on_hangup_ = false;
  bool hangup_ = false;
  Duration grace_{};
  Instant give_up_at_ = never;
};

}  // namespace walcat
