#include "walcat/sink/file/destination.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <thread>

#include "walcat/base/log.hpp"
#include "walcat/sink/file/checkpointed_output.hpp"
#include "walcat/sink/file/file_worker.hpp"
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
    const FileWorker::Report report = worker_->report(file_queue_size, polling.watches_progress);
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
                                                settings.options);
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
