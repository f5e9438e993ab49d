#include "walcat/sink/command/destination.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <cstdio>
#include <future>
#include <optional>
#include <string_view>

#include "walcat/base/child.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/shell.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/base/worker.hpp"

namespace walcat::sink::command {
namespace {

using namespace std::chrono_literals;

Duration pause_after(unsigned attempts) {
  constexpr Duration first = 250ms;
  constexpr Duration longest = 30s;
  return std::min(first * (1U << std::min(attempts - 1, 16U)), longest);
}

/// Begins the IDs of a run's batches, so that IDs never repeat and sort in the order of the stream.
std::string microseconds_now() {
  return std::to_string(std::chrono::system_clock::now().time_since_epoch() / 1us);
}

Error batch_error(int code) {
  return os_error(ErrorKind::write, code, "could not prepare a batch for --exec");
}

/// Writes line by line, because `stderr` leads into the log, where each line becomes an entry.
void relay_to_log(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    static_cast<void>(std::fwrite(bytes.data(), 1, size, stderr));
    bytes.remove_prefix(size);
  }
}

/// A batch as a command's standard input: a file in memory that cannot be changed. With a pipe, a
/// command could get half a line if walcat died, and take it for the end.
class BatchFile {
 public:
  /// Throws `write`.
  BatchFile(std::string id, std::string_view bytes)
      : id_(std::move(id)),
        size_(bytes.size()),
        file_(::memfd_create("walcat-batch", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
    if (!file_) throw batch_error(errno);
    while (!bytes.empty()) {
      const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
      if (written < 0) throw batch_error(errno);
      bytes.remove_prefix(static_cast<std::size_t>(written));
    }
    if (::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0)
      throw batch_error(errno);
  }

  const std::string& id() const { return id_; }
  std::size_t size() const { return size_; }

  /// Opens the file anew, because a process left from an earlier attempt may move the old offset.
  Descriptor open() const {
    Descriptor input{
        ::open(fmt::format("/proc/self/fd/{}", file_.get()).c_str(), O_RDONLY | O_CLOEXEC)};
    if (!input) throw batch_error(errno);
    return input;
  }

 private:
  std::string id_;
  std::size_t size_;
  Descriptor file_;
};

/// Runs the user's command. Its calls block.
class Runner {
 public:
  Runner(const Settings& settings, std::string slot)
      : settings_(settings), slot_(std::move(slot)) {}

  /// Returns an empty string if the command succeeds, and otherwise how it failed.
  std::string run(const BatchFile& batch, unsigned attempt, Waiter& waiter) {
    const Descriptor input = batch.open();
    const std::string failure =
        run_shell({.child = {.command = settings_.command,
                             .environment = {{"WALCAT_SLOT", slot_},
                                             {"WALCAT_BATCH_ID", batch.id()},
                                             {"WALCAT_ATTEMPT", std::to_string(attempt)}},
                             .input = input.get(),
                             .output = STDOUT_FILENO,
                             .errors = STDERR_FILENO},
                   .timeout = settings_.timeout,
                   .captured = &Child::Settings::errors,
                   .reader = settings_.logs_json ? relay_to_log : nullptr,
                   .guard = &guard_},
                  waiter);
    static_cast<void>(std::fflush(stderr));
    if (failure.empty()) warn_if_partly_read(input, batch);
    return failure;
  }

 private:
  // An offset of 0 means nothing: the command may need no input, or may have opened /dev/stdin.
  void warn_if_partly_read(const Descriptor& input, const BatchFile& batch) {
    const off_t offset = ::lseek(input.get(), 0, SEEK_CUR);
    if (offset <= 0 || std::cmp_greater_equal(offset, batch.size())) return;
    if (std::exchange(has_warned_, true)) return;
    log::write(log::Level::warning,
               fmt::format("the command of --exec succeeded, but read only {} of the {} bytes of "
                           "batch {}",
                           offset, batch.size(), batch.id()),
               "Status 0 confirms the whole batch. Read standard input to its end, or give "
               "--batch-size=1.");
  }

  const Settings& settings_;
  std::string slot_;
  OrphanGuard guard_;
  bool has_warned_ = false;
};

/// A thread waits for the command, so its timeout holds while the engine is busy.
class CommandSink final : public RecordSink {
 public:
  CommandSink(const Settings& settings, const std::string& slot)
      : settings_(settings),
        run_id_(microseconds_now()),
        runner_(settings, slot),
        worker_(std::in_place, finished_) {}

  Traits traits() const override { return {.close_interrupts = true}; }
  void write(const Record& record) override { queue_.append(record, /*splits=*/false); }

  void mark(const Mark& mark, const SourceStates& /*changes*/) override {
    last_mark_ = mark.number;
    queue_.mark(mark);
  }

  void retract() override { queue_.drop_unmarked(); }
  void sync(std::optional<Finish> /*finish*/) override { sync_goal_ = last_mark_; }
  void retry() override { state_.failure.reset(); }
  void halt() override { is_halted_ = true; }

  /// Takes up to a second if it has to end a command that ignores SIGTERM.
  void close() override {
    worker_.reset();
    if (!attempt_.valid() || !delivery_) return;
    try {
      end_attempt(*delivery_);
    } catch (const Error& /*interrupted*/) {
      log::warn("ended the command of --exec, which had not finished batch {}",
                delivery_->file.id());
    } catch (const std::future_error&) {
      log::debug("batch {} did not get to the command", delivery_->file.id());
    }
  }

  bool full() const override { return fill_a_batch(queue_, settings_.batch_size); }

  State poll(const Polling& polling) override {
    is_stopping_ = polling.is_stopping;
    finished_.clear();
    try {
      if (delivery_ && is_ready(attempt_)) end_attempt(*delivery_);
      if (is_stopping_ && delivery_ && !attempt_.valid() && !has_given_up())
        state_.failure.emplace(ErrorKind::interrupted, "interrupted");
      if (!delivery_ && !has_given_up()) take_batch();
      if (delivery_ && !attempt_.valid() && !has_given_up() &&
          Clock::now() >= delivery_->next_attempt)
        begin_attempt(*delivery_);
    } catch (const Error& error) {
      state_.failure = error;
    }
    // Lines that only wait for the rest of their batch do not count, or the output would seem
    // stuck.
    const bool has_work = delivery_ || next_batch(queue_, settings_.batch_size) > 0;
    state_.undelivered = attempt_.valid() || (has_work && !is_halted_);
    state_.syncing = state_.durable.number < sync_goal_ && (attempt_.valid() || !has_given_up());
    return state_;
  }

  Watch watch() const override {
    if (attempt_.valid()) return {.fd = finished_.fd()};
    return {.deadline = delivery_ && !has_given_up() ? delivery_->next_attempt : never};
  }

 private:
  /// The batch that is with the command, or waits for another attempt.
  struct Delivery {
    BatchFile file;
    unsigned attempts = 0;
    Instant next_attempt = at_once;
  };

  void take_batch() {
    assert(!delivery_);
    take_marks();
    const std::size_t size = next_batch(queue_, settings_.batch_size);
    if (size == 0) return;
    delivery_ =
        Delivery{{fmt::format("{}-{:012}", run_id_, batches_ + 1), queue_.rest().substr(0, size)}};
    ++batches_;
    queue_.consume(size);
    queue_.compact();
  }

  /// Call it only when every batch that has left the queue is delivered.
  void take_marks() {
    state_.accepted = state_.durable = queue_.take_marks(queue_.offset()).value_or(state_.durable);
  }

  void begin_attempt(Delivery& delivery) {
    if (!worker_) return;
    attempt_ = worker_->submit([this, &file = delivery.file,
                                attempt = ++delivery.attempts](Waiter& waiter) -> std::string {
      try {
        return runner_.run(file, attempt, waiter);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::interrupted) throw;
        return fmt::format("did not start ({})", error.what());
      }
    });
  }

  void end_attempt(Delivery& delivery) {
    if (const std::string failure = attempt_.get(); !failure.empty()) {
      note_failure(delivery, failure);
      return;
    }
    if (delivery.attempts > 1) {
      log::info("the command of --exec succeeded on batch {}, at attempt {}", delivery.file.id(),
                delivery.attempts);
    }
    take_marks();
    state_.progress = queue_.offset();
    delivery_.reset();
  }

  void note_failure(Delivery& delivery, const std::string& what) {
    const std::string message =
        fmt::format("the command of --exec {} on batch {}", what, delivery.file.id());
    if ((readiness(STDOUT_FILENO, 0) & POLLERR) != 0) {
      // As under "| head". The command shares our output, so it would fail for ever.
      state_.failure.emplace(ErrorKind::reader_gone, message + ", and nobody reads its output");
    } else if (!settings_.retries) {
      state_.failure.emplace(ErrorKind::rejected, message, "The batch was not confirmed.");
    } else if (is_stopping_ || is_halted_) {
      log::warn("{}", message);
    } else {
      const Duration pause = pause_after(delivery.attempts);
      log::warn("{}; trying again in {:g}s", message, std::chrono::duration<double>{pause}.count());
      ++state_.failed_attempts;
      delivery.next_attempt = Clock::now() + timeouts::scaled(pause);
    }
  }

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
  /// Declared last, so that its thread ends before the members that it uses are destroyed.
  std::optional<Worker> worker_;
};

}  // namespace

// An unfinished line alone never fills a batch, or the sink would be full before the line ends.
bool fill_a_batch(const Lines& lines, BatchSize limit) {
  return lines.count() >= limit.lines || (lines.count() > 0 && lines.rest().size() >= limit.bytes);
}

std::size_t next_batch(const Lines& lines, BatchSize limit) {
  if (lines.count() == 0) return 0;
  const std::size_t most = std::clamp(lines.whole_lines(limit.bytes), lines.size_of(1),
                                      lines.size_of(std::min(lines.count(), limit.lines)));
  const std::size_t marked = lines.whole_transactions(most);
  return marked == 0 && fill_a_batch(lines, limit) ? most : marked;
}

Destination destination(const Settings& settings, const std::string& slot) {
  return {.description = {.name = "the command of --exec"},
          .open = [&settings, slot] { return std::make_unique<CommandSink>(settings, slot); }};
}

}  // namespace walcat::sink::command
