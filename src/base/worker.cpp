#include "walcat/base/worker.hpp"

#include <utility>

namespace walcat {

Worker::Worker(const Notifier& finished)
    : finished_(finished), thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Worker::enqueue(std::function<void(Waiter&)> task) {
  const std::scoped_lock lock{mutex_};
  tasks_.push_back(std::move(task));
  submitted_.notify();
}

void Worker::work(const std::stop_token& stop) {
  for (Waiter waiter{stop}; !waiter.stop_requested(); waiter.wait({.fd = submitted_.fd()})) {
    std::unique_lock lock{mutex_};
    submitted_.clear();
    const auto tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (const auto& task : tasks) {
      task(waiter);
      finished_.notify();
    }
    if (waiter.stop_requested()) return;
  }
}

}  // namespace walcat
