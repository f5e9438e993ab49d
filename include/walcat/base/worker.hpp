#pragma once

#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/waiter.hpp"

namespace walcat {

/// Runs tasks in turn on a thread of its own. Destroying the worker interrupts the running task, if
/// the task waits through the Waiter that it is given.
class Worker {
 public:
  /// `finished` is notified after each task.
  explicit Worker(const Notifier& finished);

  template <std::invocable<Waiter&> Task>
  auto submit(Task task) {
    using Packaged = std::packaged_task<std::invoke_result_t<Task, Waiter&>(Waiter&)>;
    const auto packaged = std::make_shared<Packaged>(std::move(task));
    auto result = packaged->get_future();
    enqueue([packaged](Waiter& waiter) { (*packaged)(waiter); });
    return result;
  }

 private:
  void enqueue(std::function<void(Waiter&)> task);
  void work(const std::stop_token& stop);

  const Notifier& finished_;
  Notifier submitted_;
  std::mutex mutex_;
  std::deque<std::function<void(Waiter&)>> tasks_;
  std::jthread thread_;
};

template <typename Result>
bool is_ready(const std::future<Result>& result) {
  return result.valid() && result.wait_for(Duration::zero()) == std::future_status::ready;
}

}  // namespace walcat
