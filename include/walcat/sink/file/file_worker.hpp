#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "walcat/base/descriptor.hpp"
#include "walcat/sink/file/file_writer.hpp"
#include "walcat/sink/lines.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// A queue of work for a FileWriter. One thread is in `run`, and another makes the other calls.
/// A step that fails stays at the head of the queue.
class FileWorker {
 public:
  using Command = std::function<void(FileWriter&)>;

  struct Report {
    State state;
    std::size_t queued_bytes = 0;
  };

  explicit FileWorker(FileWriter writer) : writer_(std::move(writer)) {}

  void run();
  /// Makes `run` return. False if it is in a call that may never return.
  bool stop();

  /// Takes the lines, and leaves `lines` empty. The command, if there is one, comes after them, and
  /// the sink counts as syncing until it is carried out.
  void enqueue(Lines& lines, Command command);
  void retry();
  /// After a failed write, replaces all that is queued with FileWriter::give_up.
  bool give_up_if_failed();

  /// The notifier fires after a command or a failure, and, if `too_many_bytes` are queued now,
  /// when there are fewer. With `watches_progress` it also fires when the queue empties. Firing
  /// after every write would double the wake-ups.
  Report report(std::size_t too_many_bytes, bool watches_progress);
  int notifier() const { return notifier_.fd(); }

 private:
  struct Step {
    Lines lines;
    std::size_t size = 0;
    Command command;
  };

  /// False once `stop` has been called.
  bool await_work(std::unique_lock<std::mutex>& lock);
  std::optional<Error> perform(Step& step);
  void finish_head();

  FileWriter writer_;
  Notifier notifier_;

  std::mutex mutex_;  ///< Guards all below but the head of `steps_`, while `busy_`.
  std::condition_variable work_;
  std::deque<Step> steps_;
  Lines spare_;  ///< Keeps its memory from one batch to the next.
  Report report_;
  std::size_t commands_ = 0;
  bool busy_ = false;
  bool awaited_ = false;
  bool notifies_when_empty_ = false;
  bool notified_ = false;
  bool stopped_ = false;
};

}  // namespace walcat::sink
