#pragma once

#include <future>
#include <optional>
#include <string>

#include "walcat/base/worker.hpp"
#include "walcat/sink/command/runner.hpp"
#include "walcat/sink/lines.hpp"

namespace walcat::sink::command {

/// Whether the lines are as many as a batch can take.
bool fill_a_batch(const Lines& lines, BatchSize limit);
/// The size of the lines up to the last mark that fits or, of a transaction that does not fit, of
/// as many as do. It is 0 while a transaction may still end within the limit.
std::size_t next_batch(const Lines& lines, BatchSize limit);

/// Gives the records to a command, a batch at a time. Durable means that the command has exited
/// with status 0. A thread waits for the command, so its timeout holds while the engine is busy.
class CommandSink final : public RecordSink {
 public:
  /// The settings must outlive it.
  CommandSink(const Settings& settings, const std::string& slot);

  Traits traits() const override { return {.close_interrupts = true}; }
  void write(const Record& record) override { queue_.append(record, /*splits=*/false); }
  void mark(const Mark& mark, const SourceStates& /*changes*/) override;
  void retract() override { queue_.drop_unmarked(); }
  void sync(std::optional<Finish> /*finish*/) override { sync_goal_ = last_mark_; }
  void retry() override { state_.failure.reset(); }
  void halt() override { is_halted_ = true; }
  /// Takes up to a second if it has to end a command that ignores SIGTERM.
  void close() override;

  bool full() const override { return fill_a_batch(queue_, settings_.batch_size); }
  State poll(const Polling& polling) override;
  Watch watch() const override;

 private:
  /// The batch that is with the command, or waits for another attempt.
  struct Delivery {
    BatchFile file;
    unsigned attempts = 0;
    Instant next_attempt = at_once;
  };

  void take_batch();
  /// All that has left the queue is delivered.
  void take_marks();
  void begin_attempt(Delivery& delivery);
  void end_attempt(Delivery& delivery);
  void note_failure(Delivery& delivery, const std::string& what);
  /// Whether no further command will be started.
  bool has_given_up() const { return is_halted_ || state_.failure; }

  const Settings& settings_;
  std::string run_id_;
  Lines queue_;
  std::optional<Delivery> delivery_;
  std::uint64_t batches_ = 0;
  // The numbers of marks.
  std::uint64_t last_mark_ = 0;
  std::uint64_t sync_goal_ = 0;
  bool is_stopping_ = false;
  bool is_halted_ = false;
  State state_;

  Runner runner_;
  Notifier finished_;
  std::future<std::string> attempt_;
  /// Last, because its thread uses the others.
  std::optional<Worker> worker_;
};

}  // namespace walcat::sink::command
