#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/worker.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/target/applier.hpp"
#include "walcat/target/batcher.hpp"
#include "walcat/target/database.hpp"

namespace walcat::target {

/// Keeps tables in a database. Each of its transactions holds whole transactions of the source, and
/// the resume point after them. After a failure, only a new sink can go on.
class TableSink final : public sink::Sink {
 public:
  /// Connects, and claims the feed. `source` tells how to reach the server that the stream is from.
  TableSink(const DatabaseOpener& open_database, std::function<pg::Parameters()> source,
            const std::vector<std::string>& publications, Waiter& waiter);

  /// Where the changes go in.
  Batcher& batcher() { return batcher_; }

  sink::Traits traits() const override {
    return {.stores_resume_point = true,
            .atomic_commits = true,
            .has_costly_syncs = bytes_per_commit_ > 0};
  }
  std::optional<sink::Stored> take_stored() override { return std::exchange(stored_, {}); }
  void open(const ResumePoint& point, const SourceStates& changes) override;
  void mark(const sink::Mark& mark, const SourceStates& changes) override;
  void retract() override;
  void sync(std::optional<sink::Finish> finish) override;
  void halt() override;
  bool full() const override;
  sink::State poll(const sink::Polling& polling) override;
  Watch watch() const override;

 private:
  /// Only the worker's tasks use these.
  struct Connections {
    std::optional<SourceConnection> source;
    std::unique_ptr<Database> database;
    std::optional<Applier> applier;
  };

  /// Returns Database::takes_bytes.
  bool connect(const DatabaseOpener& open_database, const std::vector<std::string>& publications,
               Waiter& waiter);
  /// When the worker should get its next task, once it is idle.
  Instant next_task() const;
  bool has_work() const;
  Batch take_batch();
  void submit_if_due();
  void collect();

  std::function<pg::Parameters()> source_;
  std::optional<sink::Stored> stored_;
  // As in Database::Contents.
  std::size_t most_tables_ = 0;
  std::size_t bytes_per_commit_ = 0;
  Connections connections_;
  Notifier finished_;
  Worker worker_{finished_};
  Batcher batcher_;
  std::future<Applier::Outcome> task_;

  std::shared_ptr<const ResumePoint> point_;
  sink::Mark marked_;
  sink::Mark durable_;
  /// The changes to the states that wait for the end of a transaction.
  SourceStates early_changes_;
  /// The position and the states have changed since the last batch.
  bool has_news_ = false;
  /// The target has an open transaction, or will have one after the running task.
  bool is_in_transaction_ = false;
  /// The size of the batches that the open transaction has been given.
  std::size_t uncommitted_bytes_ = 0;
  bool wants_commit_ = false;
  bool wants_last_sequences_ = false;
  /// The running task has a batch, and has to finish for the last `sync` to be complete.
  bool task_delivers_ = false;
  bool task_syncs_ = false;
  std::uint64_t progress_ = 0;
  Instant submitted_at_;
  /// When work that is waiting is committed without a sync.
  Instant next_commit_;
  Instant next_sequences_;
  Instant give_up_at_ = never;  ///< Set by `halt`.
  std::optional<Error> failure_;
};

}  // namespace walcat::target
