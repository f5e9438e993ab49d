#include "walcat/sink/file_sink.hpp"

namespace walcat::sink {
namespace {

// Socket buffers take up the stream during a sync, so more would only cost memory.
constexpr std::size_t file_queue_size = std::size_t{1} << 20U;

}  // namespace

FileSink::FileSink(FileWriter writer)
    : checkpoint_(writer.checkpoint()),
      worker_(std::make_shared<FileWorker>(std::move(writer))),
      thread_([worker = worker_] { worker->run(); }) {}

FileSink::~FileSink() {
  if (worker_->dismiss()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void FileSink::open(const Source& source) {
  order([source](FileWriter& writer) { writer.open(source); });
}

void FileSink::retract() { order(&FileWriter::retract); }

void FileSink::sync() { order(&FileWriter::sync); }

void FileSink::reopen() { order(&FileWriter::reopen); }

void FileSink::retry() { worker_->retry(); }

void FileSink::halt() {
  if (worker_->give_up_if_failed()) filling_ = {};
}

bool FileSink::full() const { return queued_bytes_ + filling_.rest().size() >= file_queue_size; }

State FileSink::poll() {
  hand_over();
  const FileWorker::Report report = worker_->report(file_queue_size);
  queued_bytes_ = report.queued_bytes;
  return report.state;
}

Watch FileSink::watch() const { return {.fd = worker_->doorbell()}; }

void FileSink::hand_over() {
  if (filling_.rest().empty() && !filling_.has_marks()) return;
  queued_bytes_ += filling_.rest().size();
  worker_->enqueue(filling_);
}

void FileSink::order(FileWorker::Order order) {
  hand_over();
  worker_->enqueue(std::move(order));
}

}  // namespace walcat::sink
