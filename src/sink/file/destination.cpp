#include "walcat/sink/file/destination.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cassert>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <mutex>
#include <thread>
#include <utility>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/log.hpp"
#include "walcat/sink/file/checkpointed_output.hpp"
#include "walcat/sink/file/file_writer.hpp"
#include "walcat/sink/file/plain_output.hpp"

namespace walcat::sink {
namespace {

// Socket buffers take up the stream during a sync, so more would only cost memory.
constexpr std::size_t file_queue_size = std::size_t{1} << 20U;

FileSystem& output_files() {
  // The umask, which follows the server's data directory, decides about the group.
  static const std::unique_ptr<FileSystem> files = system_files(0640);
  return *files;
}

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

  void run() {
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

  /// Makes `run` return. False if it is in a call that may never return.
  bool stop() {
    const std::scoped_lock lock{mutex_};
    stopped_ = true;
    work_.notify_one();
    return !busy_;
  }

  /// Takes the lines, and leaves `lines` empty. The command, if there is one, comes after them, and
  /// the sink counts as syncing until it is carried out.
  void enqueue(Lines& lines, Command command) {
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
        steps_.push_back(
            {std::exchange(lines, std::exchange(spare_, {})), size, std::move(command)});
      }
    }
    work_.notify_one();
  }

  void retry() {
    const std::scoped_lock lock{mutex_};
    auto& failure = report_.state.failure;
    if (failure && failure->kind() == ErrorKind::write) failure.reset();
    work_.notify_one();
  }

  /// After a failed write, replaces all that is queued with FileWriter::give_up.
  bool give_up_if_failed() {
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

  /// The notifier fires after a command or a failure and, if the queue is full now, when it has
  /// room. With `watches_progress` it also fires when the queue empties. Firing after every write
  /// would double the wake-ups.
  Report report(bool watches_progress) {
    const std::scoped_lock lock{mutex_};
    if (std::exchange(notified_, false)) notifier_.clear();
    notifies_when_empty_ = watches_progress;
    awaited_ = report_.queued_bytes >= file_queue_size;
    report_.state.undelivered = !steps_.empty();
    report_.state.syncing = commands_ > 0 && !report_.state.failure;
    return report_;
  }

  int notifier() const { return notifier_.fd(); }

 private:
  struct Step {
    Lines lines;
    std::size_t size = 0;
    Command command;
  };

  /// False once `stop` has been called.
  bool await_work(std::unique_lock<std::mutex>& lock) {
    const auto ready = [&] { return stopped_ || (!steps_.empty() && !report_.state.failure); };
    const auto deadline = steps_.empty() ? writer_.deadline() : std::nullopt;
    if (!deadline) {
      work_.wait(lock, ready);
    } else if (!work_.wait_until(lock, *deadline, ready)) {
      steps_.emplace_back();  // Every step looks whether the file is due.
    }
    return !stopped_;
  }

  std::optional<Error> perform(Step& step) {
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

  void finish_head() {
    Step& head = steps_.front();
    report_.queued_bytes -= head.size;
    if (head.command) --commands_;
    head.lines.compact();
    spare_ = std::move(head.lines);
    steps_.pop_front();
    ++report_.state.progress;
  }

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

/// Runs a FileWriter on a thread of its own, because no call to a disk or terminal is sure to
/// return, and the server has to hear from us meanwhile.
class FileSink final : public RecordSink {
 public:
  FileSink(std::unique_ptr<Output> output, const FileSettings& settings, const LineShapes& shapes)
      : traits_(output->traits()),
        stored_(output->take_stored()),
        take_reopen_request_(settings.take_reopen_request),
        shapes_(shapes),
        worker_(std::make_shared<FileWorker>(
            FileWriter{std::move(output), {output_files(), settings.path, settings.rotation}})),
        thread_([worker = worker_] { worker->run(); }) {}
  /// Does not wait for a thread that is stuck.
  ~FileSink() override { worker_->stop() ? thread_.join() : thread_.detach(); }

  Traits traits() const override { return traits_; }
  std::optional<Stored> take_stored() override { return std::exchange(stored_, std::nullopt); }
  void write(const Record& record) override { filling_.append(record); }
  void mark(const Mark& mark, const SourceStates& changes) override {
    filling_.mark(mark, changes);
  }
  void retract() override { enqueue(&FileWriter::retract); }
  void sync(std::optional<Finish> /*finish*/) override { enqueue(&FileWriter::sync); }
  void retry() override { worker_->retry(); }
  bool full() const override { return queued_bytes_ + filling_.rest().size() >= file_queue_size; }
  Watch watch() const override { return {.fd = worker_->notifier()}; }

  void open(const ResumePoint& point, const SourceStates& changes) override {
    enqueue([point, changes, shapes = shapes_](FileWriter& writer) {
      writer.open(point, changes, shapes);
    });
  }

  void halt() override {
    if (worker_->give_up_if_failed()) filling_ = {};
  }

  State poll(const Polling& polling) override {
    if (take_reopen_request_ && take_reopen_request_()) enqueue(&FileWriter::reopen);
    if (!filling_.rest().empty() || filling_.has_marks()) enqueue(nullptr);
    const FileWorker::Report report = worker_->report(polling.watches_progress);
    queued_bytes_ = report.queued_bytes;
    return report.state;
  }

 private:
  void enqueue(FileWorker::Command command) {
    queued_bytes_ += filling_.rest().size();
    worker_->enqueue(filling_, std::move(command));
  }

  Traits traits_;
  std::optional<Stored> stored_;
  std::function<bool()> take_reopen_request_;
  const LineShapes& shapes_;
  Lines filling_;
  std::size_t queued_bytes_ = 0;
  std::shared_ptr<FileWorker> worker_;
  std::thread thread_;
};

std::unique_ptr<Output> make_output(const FileSettings& settings) {
  const std::string& path = settings.path;
  if (file_type(path) != S_IFREG && (settings.exactly_once || settings.rotation)) {
    throw Error{ErrorKind::refused,
                fmt::format("{} needs a regular file, which \"{}\" is not",
                            settings.exactly_once ? "--exactly-once" : "rotation", path)};
  }
  if (std::error_code ignored; settings.rotation && std::filesystem::is_symlink(path, ignored)) {
    throw Error{ErrorKind::refused,
                fmt::format("cannot rotate \"{}\", which is a symbolic link", path),
                "Name the file that it points to."};
  }
  if (settings.exactly_once)
    return std::make_unique<CheckpointedOutput>(output_files(), path, settings.slot,
                                                settings.options, settings.free_options);
  if (path != "-" && output_files().identify(checkpoint_path(path)))
    log::warn("file \"{}\" has a checkpoint, which a run without --exactly-once outdates", path);
  return std::make_unique<PlainOutput>(output_files(), path, settings.syncs);
}

void require_writable_file(const std::string& path) {
  if (path == "-") return;
  if (file_type(path) == S_IFDIR) throw open_error(EISDIR, path);
  const std::string folder = directory_of(path);
  if (::access(path.c_str(), W_OK) != 0 && (errno != ENOENT || ::access(folder.c_str(), W_OK) != 0))
    throw open_error(errno, path);
}

bool file_has_content(const std::string& path) {
  std::error_code unknown;
  return path != "-" && std::filesystem::file_size(path, unknown) > 0 && !unknown;
}

}  // namespace

Destination file_destination(const FileSettings& settings) {
  const auto shapes = std::make_shared<LineShapes>();
  return {
      .description = {fmt::format("file \"{}\"", settings.path), "Begin a new file."},
      .open = [=] { return std::make_unique<FileSink>(make_output(settings), settings, *shapes); },
      .require_writable = [path = settings.path] { require_writable_file(path); },
      .has_content = [path = settings.path] { return file_has_content(path); },
      .expect_lines = [shapes](const LineShapes& expected) { *shapes = expected; }};
}

}  // namespace walcat::sink
