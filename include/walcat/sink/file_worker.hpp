#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <variant>

#include "walcat/base/descriptor.hpp"
#include "walcat/sink/file_writer.hpp"
#include "walcat/sink/lines.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// A queue of work for a FileWriter. One thread is in `run`, and another makes the other calls.
/// A step that fails stays at the head of the queue.
class FileWorker {
 public:
  using Order = std::function<void(FileWriter&)>;

  struct Report {
    State state;
    std::size_t queued_bytes = 0;
  };

  explicit FileWorker(FileWriter writer) : writer_(std::move(writer)) {}

  void run();
  /// Makes `run` return. False if it is in a call that may never return.
  bool dismiss();

  /// Takes the lines, and leaves `lines` empty.
  void enqueue(Lines& lines);
  /// The sink counts as syncing until the order is carried out.
  void enqueue(Order order);
  void retry();
  /// After a failed write, replaces all that is queued with FileWriter::give_up.
  bool give_up_if_failed();

  /// The doorbell rings after an order or a failure, and, if `too_many_bytes` are queued now,
  /// when there are fewer. Ringing after every write would double the wake-ups.
  Report report(std::size_t too_many_bytes);
  int doorbell() const { return doorbell_.fd(); }

 private:
  struct Batch {
    Lines lines;
    std::size_t size = 0;
  };
  using Step = std::variant<Batch, Order>;

  /// False once dismissed.
  bool await_work(std::unique_lock<std::mutex>& lock);
  std::optional<Error> perform(Step& step);
  void finish_head();

  FileWriter writer_;
  Doorbell doorbell_;

  std::mutex mutex_;  ///< Guards all below but the head of `steps_`, while `busy_`.
  std::condition_variable work_;
  std::deque<Step> steps_;
  Lines spare_;  ///< Keeps its memory from one batch to the next.
  Report report_;
  std::size_t orders_ = 0;
  bool busy_ = false;
  bool awaited_ = false;
  bool rung_ = false;
  bool dismissed_ = false;
};

}  // namespace walcat::sink
