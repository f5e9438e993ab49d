#include "walcat/sink/state_file/state_file_sink.hpp"

#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/worker.hpp"
#include "walcat/sink/resume_file.hpp"

namespace walcat::sink {
namespace {

// Limits how often the file is written when output becomes durable without a sync, as in a pipe.
constexpr Duration time_between_stores = std::chrono::seconds{1};

constexpr ResumeFile::Format state_file_format{
    .noun = "state file",
    .log_version = 2,
    .hint_if_damaged =
        "It may be no state file of --backfill. Without it, walcat copies all "
        "tables again."};

/// Stores the resume point of another sink's last durable mark, and only then calls that mark
/// durable. So the stored point is never ahead of the output, and never behind the slot.
class StateFileSink final : public Sink {
 public:
  StateFileSink(const std::function<std::unique_ptr<Sink>()>& open_inner, const std::string& path,
                std::string slot)
      : slot_(std::move(slot)),
        file_(*files_, path, state_file_format),
        found_(load(path)),
        inner_(open_inner()) {}

  Traits traits() const override {
    Traits traits = inner_->traits();
    traits.stores_states = true;
    return traits;
  }

  std::optional<Stored> take_stored() override { return std::exchange(found_, std::nullopt); }
  void retract() override { inner_->retract(); }
  void idle() override { inner_->idle(); }
  void halt() override { inner_->halt(); }
  void close() override { inner_->close(); }
  bool full() const override { return inner_->full(); }

  void open(const ResumePoint& point, const SourceStates& changes) override {
    inner_->open(point, {});
    Mark mark = steps_.empty() ? reached_ : steps_.back().mark;
    mark.position = point.position();
    steps_.push_back({.mark = mark, .changes = changes, .opening = point});
    last_step_is_open_ = false;
  }

  void mark(const Mark& mark, const SourceStates& changes) override {
    inner_->mark(mark, {});
    if (!std::exchange(last_step_is_open_, true)) steps_.emplace_back();
    steps_.back().mark = mark;
    add_changes(steps_.back().changes, changes);
  }

  void sync(std::optional<Finish> finish) override {
    last_step_is_open_ = false;
    sync_wanted_ = true;
    inner_->sync(finish);
  }

  void retry() override {
    failure_.reset();
    inner_->retry();
  }

  State poll(const Polling& polling) override {
    last_step_is_open_ = false;
    State state = inner_->poll(polling);
    take_steps(state.durable);
    finish_storing();
    if (!storing_.valid() && !failure_) {
      const bool for_sync = !state.syncing && std::exchange(sync_wanted_, false);
      if (!is_dirty_) durable_ = reached_;
      if (is_dirty_ && (for_sync || Clock::now() >= next_store_)) begin_storing(for_sync);
    }
    state.durable = durable_;
    // `open` can move the position without a new mark, and the inner sink does not report that.
    if (state.accepted.number == durable_.number) state.accepted = durable_;
    if (!state.failure) state.failure = failure_;
    state.syncing = state.syncing || ((sync_wanted_ || is_storing_for_sync_) && !state.failure);
    return state;
  }

  Watch watch() const override {
    Watch watch = inner_->watch();
    if (storing_.valid()) {
      watch.second_fd = stored_.fd();
    } else if (is_dirty_ && !failure_) {
      watch.deadline = std::min(watch.deadline, next_store_);
    }
    return watch;
  }

 private:
  /// The changes to make to the resume point once the inner sink reports `mark` as durable.
  struct Step {
    Mark mark;
    SourceStates changes;
    /// The point that `open` was given, which replaces the current one.
    std::optional<ResumePoint> opening;
  };

  std::optional<Stored> load(const std::string& path) {
    if (::access(directory_of(path).c_str(), W_OK) != 0)
      throw os_error(ErrorKind::refused, errno, "could not write " + file_.name());
    // An empty file is what mktemp leaves.
    if (std::error_code missing; std::filesystem::file_size(path, missing) == 0) return {};
    return file_.load([&](const nlohmann::json& members) {
      if (const std::string slot = members.at("slot"); slot != slot_) {
        throw Error{ErrorKind::refused,
                    fmt::format(R"({} belongs to slot "{}", not "{}")", file_.name(), slot, slot_),
                    "Give each slot a state file of its own."};
      }
    });
  }

  void take_steps(const Mark& durable) {
    for (; !steps_.empty() && steps_.front().mark.number <= durable.number; steps_.pop_front()) {
      Step& step = steps_.front();
      const bool moves =
          step.opening || !step.changes.empty() || step.mark.position != reached_.position;
      if (step.opening) point_ = *std::move(step.opening);
      reached_ = step.mark;
      point_.move_to(reached_.position);
      add_changes(changes_, std::move(step.changes));
      // An interrupted snapshot begins anew, so there is nothing to remember of it.
      is_dirty_ = (is_dirty_ || moves) && !point_.is_provisional();
    }
  }

  void begin_storing(bool for_sync) {
    assert(!storing_.valid());
    is_dirty_ = false;
    is_storing_for_sync_ = for_sync;
    storing_ = worker_.submit([this, point = point_, mark = reached_,
                               changes = std::exchange(changes_, {})](Waiter& /*waiter*/) mutable {
      file_.change(std::exchange(changes, {}));
      file_.change(changes_for(mark.tail));
      nlohmann::json members = encode(point);
      members["slot"] = slot_;
      file_.store(std::move(members));
      return mark;
    });
  }

  void finish_storing() {
    if (!storing_.valid()) return;
    stored_.clear();
    if (!is_ready(storing_)) return;
    is_storing_for_sync_ = false;
    next_store_ = Clock::now() + time_between_stores;
    try {
      durable_ = storing_.get();
    } catch (const Error& error) {
      failure_ = error;
      is_dirty_ = true;
    }
  }

  std::unique_ptr<FileSystem> files_ = system_files(0600);
  std::string slot_;
  ResumeFile file_;  ///< After loading, only the worker's thread uses the file.
  std::optional<Stored> found_;
  std::unique_ptr<Sink> inner_;

  std::deque<Step> steps_;
  /// The marks between two polls share one step, so that steps do not pile up per transaction.
  bool last_step_is_open_ = false;
  // As of the last step that was taken.
  Mark reached_;
  ResumePoint point_;
  SourceStates changes_;
  bool is_dirty_ = false;

  Mark durable_;
  bool sync_wanted_ = false;
  bool is_storing_for_sync_ = false;
  Instant next_store_;
  std::optional<Error> failure_;
  std::future<Mark> storing_;
  Notifier stored_;
  Worker worker_{stored_};
};

}  // namespace

std::unique_ptr<Sink> with_state_file(const std::function<std::unique_ptr<Sink>()>& open_inner,
                                      const std::string& path, const std::string& slot) {
  return std::make_unique<StateFileSink>(open_inner, path, slot);
}

}  // namespace walcat::sink
