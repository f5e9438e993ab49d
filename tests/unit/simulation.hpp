#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "walcat/base/poller.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/source/source.hpp"

// A world for the engine alone: time that passes only in waits, a server and a destination.
namespace walcat::test {

/// Thrown by the wait in which the process dies.
struct Killed : std::exception {};

/// The time, and what is to happen to the process.
struct Timeline {
  Instant now = Instant{} + std::chrono::hours{1};
  std::multimap<Instant, int> signals;
  Instant kill_at = never;
  std::uint64_t waits = 0;
};

/// Throws std::logic_error from a wait that nothing would end, and when the engine spins.
class FakePoller final : public Poller {
 public:
  explicit FakePoller(Timeline& timeline) : timeline_(timeline) {}

  Instant now() const override { return timeline_.now; }
  Events poll(std::span<const Watch> watches, Instant deadline) override;

 private:
  Timeline& timeline_;
};

/// What outlives a process at the sink's end.
struct Store {
  /// The records before the last durable mark, each with a newline.
  std::string content;
  std::optional<ResumePoint> point;
  SourceStates states;
  /// The most records that a sink has held at once.
  std::size_t longest_queue = 0;
};

/// Works off its calls in order, one in each `pace`.
class ScriptedSink final : public sink::RecordSink {
 public:
  struct Script {
    sink::Traits traits;
    Duration pace = std::chrono::milliseconds{1};
    /// It is full when it holds this many calls.
    std::size_t capacity = 8;
    /// Called before each step. It may throw an Error, or return a time to do nothing for.
    std::function<Duration()> fault;
  };

  ScriptedSink(Script script, Store& store, const Timeline& timeline)
      : script_(std::move(script)), store_(store), timeline_(timeline) {}

  sink::Traits traits() const override { return script_.traits; }
  std::optional<sink::Stored> take_stored() override;
  void open(const ResumePoint& point, const SourceStates& changes) override;
  void write(const Record& record) override;
  void mark(const sink::Mark& mark, const SourceStates& changes) override;
  void retract() override;
  void sync(std::optional<sink::Finish> finish) override;
  void retry() override { state_.failure.reset(); }
  void halt() override;

  bool full() const override { return queue_.size() >= script_.capacity; }
  sink::State poll(const sink::Polling& polling) override;
  Watch watch() const override;

 private:
  void enqueue(std::function<void()> step);

  Script script_;
  Store& store_;
  const Timeline& timeline_;
  std::deque<std::function<void()>> queue_;
  Instant next_step_;
  int syncs_ = 0;
  std::string unmarked_;
  std::string unsynced_;
  ResumePoint marked_;
  SourceStates state_changes_;
  sink::State state_;
};

/// A slot, and the transactions after it.
struct Server {
  struct Transaction {
    std::vector<std::string> messages;
    Lsn end;
  };

  /// Adds one with this many changes between its begin and its commit.
  void commit(std::size_t changes);
  Lsn wal_end() const { return wal.empty() ? slot : wal.back().end; }
  /// What an undisturbed run writes.
  std::string output() const;

  std::vector<Transaction> wal;
  Lsn slot{100};
  Instant slot_moved_at;
  /// When each status came.
  std::vector<Instant> statuses;
};

/// One connection to a Server. It throws std::logic_error if it is told that a position is durable
/// which is not.
class ScriptedStream final : public source::Source {
 public:
  struct Script {
    Lsn start;
    Duration pace = std::chrono::microseconds{100};
    /// Each transaction's first record can only be made at its end.
    bool holds = false;
    /// Called before each event. It may throw an Error, or return true for a request for a reply.
    std::function<bool()> fault;
  };

  ScriptedStream(Script script, Server& server, const Store& store, const Timeline& timeline,
                 RecordWriter& out);

  source::Start open() override;
  std::optional<source::Event> next() override;
  void accept() override;
  Watch watch() const override;
  void confirm(const source::Status& status) override;

 private:
  bool has_more() const { return transaction_ < server_.wal.size() || owes_keepalive_; }

  Script script_;
  Server& server_;
  const Store& store_;
  const Timeline& timeline_;
  RecordWriter& out_;
  std::size_t transaction_ = 0;
  std::size_t message_ = 0;
  Lsn sent_;
  bool owes_keepalive_ = true;
  Instant next_event_;
  source::Message last_;
  std::string_view last_begin_;
};

/// Writes "NAME 1", "NAME 2" and so on in batches, and keeps its count in the resume point.
class ScriptedRows final : public source::Source {
 public:
  static constexpr int batch = 5;

  ScriptedRows(std::string name, int rows, StateStore& store, const Timeline& timeline,
               RecordWriter& out);

  source::Start open() override;
  std::optional<source::Event> next() override;
  void accept() override;
  Watch watch() const override { return {.deadline = next_row_}; }

 private:
  bool mark_is_due() const { return written_ == marked_ + batch; }

  std::string name_;
  int rows_;
  StateStore& store_;
  const Timeline& timeline_;
  RecordWriter& out_;
  int written_ = 0;
  int marked_ = 0;
  Instant next_row_;
};

}  // namespace walcat::test
