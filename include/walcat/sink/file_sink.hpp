#pragma once

#include <memory>
#include <thread>

#include "walcat/sink/file_worker.hpp"
#include "walcat/sink/lines.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// Runs a FileWriter on a thread of its own, because no call to a disk or terminal is sure to
/// return, and the server has to hear from us meanwhile.
class FileSink final : public Sink {
 public:
  explicit FileSink(FileWriter writer);
  FileSink(const FileSink&) = delete;
  FileSink& operator=(const FileSink&) = delete;
  /// Does not wait for a thread that is stuck.
  ~FileSink() override;

  std::optional<Source> checkpoint() const override { return checkpoint_; }
  void open(const Source& source) override;
  void write(const Record& record) override { filling_.append(record); }
  void mark(Lsn position) override { filling_.mark(position); }
  void retract() override;
  void sync() override;
  void reopen() override;
  void retry() override;
  void halt() override;

  bool full() const override;
  State poll() override;
  Watch watch() const override;

 private:
  void hand_over();
  void order(FileWorker::Order order);

  std::optional<Source> checkpoint_;
  Lines filling_;
  std::size_t queued_bytes_ = 0;
  std::shared_ptr<FileWorker> worker_;
  std::thread thread_;
};

}  // namespace walcat::sink
