#include "walcat/sink/file/file_worker.hpp"

#include <cassert>
#include <utility>

namespace walcat::sink {

void FileWorker::run() {
  std::unique_lock lock{mutex_};
  while (await_work(lock)) {
    Step& step = steps_.front();  // A deque keeps it in place while others are added.
    const bool is_command = step.command != nullptr;
    busy_ = true;
    lock.unlock();
    std::optional<Error> failure = perform(step);
    lock.lock();
    busy_ = false;

    State& state = report_.state;
    state.accepted = writer_.accepted();
    state.durable = writer_.durable();
    state.failure = std::move(failure);
    if (!state.failure) finish_head();
    if (is_command || state.failure || awaited_ || (notifies_when_empty_ && steps_.empty())) {
      notified_ = true;
      notifier_.notify();
    }
  }
}

bool FileWorker::stop() {
  const std::scoped_lock lock{mutex_};
  stopped_ = true;
  work_.notify_one();
  return !busy_;
}

void FileWorker::enqueue(Lines& lines, Command command) {
  {
    const std::scoped_lock lock{mutex_};
    const std::size_t size = lines.rest().size();
    report_.queued_bytes += size;
    if (command) ++commands_;
    // Marks alone would pile up behind a stuck disk without ever filling the sink.
    if (size == 0 && !command && steps_.size() > 1 && !steps_.back().command) {
      SourceStates changes;
      if (const auto mark = lines.take_marks(lines.offset(), &changes))
        steps_.back().lines.mark(*mark, changes);
    } else {
      steps_.push_back({std::exchange(lines, std::exchange(spare_, {})), size, std::move(command)});
    }
  }
  work_.notify_one();
}

void FileWorker::retry() {
  const std::scoped_lock lock{mutex_};
  auto& failure = report_.state.failure;
  if (failure && failure->kind() == ErrorKind::write) failure.reset();
  work_.notify_one();
}

bool FileWorker::give_up_if_failed() {
  const std::scoped_lock lock{mutex_};
  auto& failure = report_.state.failure;
  if (!failure || failure->kind() != ErrorKind::write) return false;
  assert(!busy_);
  failure.reset();
  steps_.clear();
  steps_.push_back({.command = &FileWriter::give_up});
  commands_ = 1;
  report_.queued_bytes = 0;
  work_.notify_one();
  return true;
}

FileWorker::Report FileWorker::report(std::size_t too_many_bytes, bool watches_progress) {
  const std::scoped_lock lock{mutex_};
  if (std::exchange(notified_, false)) notifier_.clear();
  notifies_when_empty_ = watches_progress;
  awaited_ = report_.queued_bytes >= too_many_bytes;
  report_.state.undelivered = !steps_.empty();
  report_.state.syncing = commands_ > 0 && !report_.state.failure;
  return report_;
}

bool FileWorker::await_work(std::unique_lock<std::mutex>& lock) {
  const auto ready = [&] { return stopped_ || (!steps_.empty() && !report_.state.failure); };
  const auto deadline = steps_.empty() ? writer_.deadline() : std::nullopt;
  if (!deadline) {
    work_.wait(lock, ready);
  } else if (!work_.wait_until(lock, *deadline, ready)) {
    steps_.emplace_back();  // Every step looks whether the file is due.
  }
  return !stopped_;
}

std::optional<Error> FileWorker::perform(Step& step) {
  std::optional<Error> failure;
  try {
    writer_.write(step.lines);
    if (step.command) step.command(writer_);
    writer_.switch_file_if_due();
    return std::nullopt;
  } catch (const Error& error) {
    failure = error;
  } catch (const std::exception& error) {
    return Error{ErrorKind::refused, error.what()};
  }
  try {
    // What did get written can then be confirmed, and will not be sent again.
    if (failure->kind() == ErrorKind::write) writer_.sync();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::write) failure = error;
  }
  return failure;
}

void FileWorker::finish_head() {
  Step& head = steps_.front();
  report_.queued_bytes -= head.size;
  if (head.command) --commands_;
  head.lines.compact();
  spare_ = std::move(head.lines);
  steps_.pop_front();
  ++report_.state.progress;
}

}  // namespace walcat::sink
