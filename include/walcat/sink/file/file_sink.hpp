#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <utility>

#include "walcat/sink/file/file_worker.hpp"
#include "walcat/sink/lines.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// Runs a FileWriter on a thread of its own, because no call to a disk or terminal is sure to
/// return, and the server has to hear from us meanwhile.
class FileSink final : public Sink {
 public:
  /// `take_reopen_request` is as in FileSettings.
  FileSink(FileWriter writer, std::function<bool()> take_reopen_request);
  FileSink(const FileSink&) = delete;
  FileSink& operator=(const FileSink&) = delete;
  /// Does not wait for a thread that is stuck.
  ~FileSink() override;

  Traits traits() const override { return traits_; }
  std::optional<ResumePoint> stored_point() const override { return stored_point_; }
  void open(const Opening& opening) override;
  void write(const Record& record) override { filling_.append(record); }
  void update_states(const SourceStates& changes) override { state_changes_ = changes; }
  void mark(Lsn position) override { filling_.mark(position, std::exchange(state_changes_, {})); }
  void retract() override;
  void sync() override;
  void retry() override;
  void halt() override;

  bool full() const override;
  State poll() override;
  Watch watch() const override;
  void watch_progress() override { worker_->notify_when_empty(); }

 private:
  void hand_over();
  void enqueue(FileWorker::Command command);

  Traits traits_;
  std::optional<ResumePoint> stored_point_;
  std::function<bool()> take_reopen_request_;
  Lines filling_;
  SourceStates state_changes_;
  std::size_t queued_bytes_ = 0;
  std::shared_ptr<FileWorker> worker_;
  std::thread thread_;
};

}  // namespace walcat::sink
