#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/waiter.hpp"

namespace walcat {

/// Runs jobs in turn on a thread of its own. Its end interrupts the job in hand, if that waits
/// through the Waiter that it is given.
class Worker {
 public:
  /// `finished` is notified after each job.
  explicit Worker(const Notifier& finished);

  template <std::invocable<Waiter&> Job>
  auto submit(Job job) {
    using Task = std::packaged_task<std::invoke_result_t<Job, Waiter&>(Waiter&)>;
    const auto task = std::make_shared<Task>(std::move(job));
    auto result = task->get_future();
    enqueue([task](Waiter& waiter) { (*task)(waiter); });
    return result;
  }

 private:
  void enqueue(std::function<void(Waiter&)> job);
  void work(const std::stop_token& stop);

  const Notifier& finished_;
  Notifier submitted_;
  std::mutex mutex_;
  std::deque<std::function<void(Waiter&)>> jobs_;
  std::jthread thread_;
};

template <typename Result>
bool is_ready(const std::future<Result>& result) {
  return result.valid() && result.wait_for(Duration::zero()) == std::future_status::ready;
}

}  // namespace walcat
