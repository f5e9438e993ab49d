#pragma once

#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "walcat/base/worker.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// Stores the resume point of another sink's last durable mark, and only then calls that mark
/// durable. So the stored point is never ahead of the records, and never behind the slot.
///
/// The other sink gets the marks' numbers in place of their positions, which can repeat.
class StateFileSink final : public Sink {
 public:
  /// Blocks, and throws if it fails. It is called on another thread.
  using Store = std::function<void(const ResumePoint&)>;

  StateFileSink(std::unique_ptr<Sink> inner, std::optional<ResumePoint> stored, Store store);

  Traits traits() const override;
  std::optional<ResumePoint> stored_point() const override { return found_; }
  void open(const Opening& opening) override;
  void write(const Record& record) override { inner_->write(record); }
  void update_states(const SourceStates& changes) override { state_changes_ = changes; }
  void mark(Lsn position) override;
  void retract() override { inner_->retract(); }
  void sync() override;
  void finish(Finish why) override;
  void note_stop() override { inner_->note_stop(); }
  void idle() override { inner_->idle(); }
  void retry() override;
  void halt() override { inner_->halt(); }
  void close() override { inner_->close(); }
  bool full() const override { return inner_->full(); }
  State poll() override;
  Watch watch() const override;
  void watch_progress() override { inner_->watch_progress(); }

 private:
  /// What becomes of the point once the mark of this number is durable.
  struct Step {
    std::uint64_t mark = 0;
    Lsn position;
    SourceStates changes;
    /// Replaces the point.
    std::optional<ResumePoint> opening;
    /// A later mark may take its place, so that there is no step for each transaction.
    bool is_replaceable = false;
  };

  void keep_last_step();
  void take_steps(const State& inner);
  void finish_storing();
  void begin_storing(bool for_sync);

  std::unique_ptr<Sink> inner_;
  std::optional<ResumePoint> found_;
  Store store_;
  std::uint64_t marks_ = 0;
  SourceStates state_changes_;
  std::deque<Step> steps_;
  /// The point of the other sink's last durable mark.
  std::optional<ResumePoint> point_;
  bool is_dirty_ = false;
  Lsn accepted_;
  Lsn durable_;
  bool sync_wanted_ = false;
  bool is_storing_for_sync_ = false;
  Instant next_store_;
  std::optional<Error> failure_;
  std::future<Lsn> storing_;
  Notifier stored_;
  Worker worker_{stored_};
};

}  // namespace walcat::sink
