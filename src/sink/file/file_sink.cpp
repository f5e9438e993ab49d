#include "walcat/sink/file/file_sink.hpp"

namespace walcat::sink {
namespace {

// Socket buffers take up the stream during a sync, so more would only cost memory.
constexpr std::size_t file_queue_size = std::size_t{1} << 20U;

}  // namespace

FileSink::FileSink(FileWriter writer, std::function<bool()> take_reopen_request)
    : traits_(writer.traits()),
      stored_point_(writer.stored_point()),
      take_reopen_request_(std::move(take_reopen_request)),
      worker_(std::make_shared<FileWorker>(std::move(writer))),
      thread_([worker = worker_] { worker->run(); }) {}

FileSink::~FileSink() {
  if (worker_->stop()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void FileSink::open(const Opening& opening) {
  enqueue([opening](FileWriter& writer) { writer.open(opening); });
}

void FileSink::retract() { enqueue(&FileWriter::retract); }

void FileSink::sync() { enqueue(&FileWriter::sync); }

void FileSink::retry() { worker_->retry(); }

void FileSink::halt() {
  if (worker_->give_up_if_failed()) filling_ = {};
}

bool FileSink::full() const { return queued_bytes_ + filling_.rest().size() >= file_queue_size; }

State FileSink::poll() {
  if (take_reopen_request_ && take_reopen_request_()) enqueue(&FileWriter::reopen);
  hand_over();
  const FileWorker::Report report = worker_->report(file_queue_size);
  queued_bytes_ = report.queued_bytes;
  return report.state;
}

Watch FileSink::watch() const { return {.fd = worker_->notifier()}; }

void FileSink::hand_over() {
  if (filling_.rest().empty() && !filling_.has_marks()) return;
  queued_bytes_ += filling_.rest().size();
  worker_->enqueue(filling_);
}

void FileSink::enqueue(FileWorker::Command command) {
  hand_over();
  worker_->enqueue(std::move(command));
}

}  // namespace walcat::sink
