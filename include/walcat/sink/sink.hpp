#pragma once

#include <cstdint>
#include <optional>

#include "walcat/base/error.hpp"
#include "walcat/base/interface.hpp"
#include "walcat/base/poller.hpp"
#include "walcat/base/record.hpp"
#include "walcat/base/resume_point.hpp"

namespace walcat::sink {

/// What a sink can do, and what it needs.
struct Traits {
  /// The sink stores the resume point with the output, so the next run repeats and omits nothing.
  bool stores_resume_point = false;
  /// The sink stores the resume point apart from the output, so the next run may repeat output.
  bool stores_states = false;
  /// Readers see output only once a mark after it is durable, and that cannot be undone. A mark
  /// cannot become durable while output follows it.
  bool atomic_commits = false;
  /// A stop signal may also end the destination, which loses what it has just taken. For this long
  /// after the signal, "durable" cannot be trusted.
  Duration settle_time{};
  /// After `halt` the destination goes on with its current work, and `close` interrupts that work.
  /// So a stop allows the whole grace period before `close`, in place of the time for closing.
  bool close_interrupts = false;
  /// The user has chosen how often to sync, so new states are no reason to do it sooner.
  bool has_costly_syncs = false;
};

/// What an earlier run has left.
struct Stored {
  ResumePoint point;
  SourceStates states;
};

/// A place in the output between two transactions.
struct Mark {
  /// Counts a sink's marks from 1. Positions cannot order them, because they repeat and go back.
  std::uint64_t number = 0;
  /// Where the stream goes on after the mark. It may be 0/0.
  Lsn position;
  /// Every commit changes the tail, so it is turned into a state's text only when a sink stores it.
  StreamTail tail;
};

struct State {
  /// The last mark before which the destination has taken everything.
  Mark accepted;
  /// The last mark before which everything is safe, such as synced to a file or read from a pipe.
  Mark durable;
  /// Changes whenever the destination does some work.
  std::uint64_t progress = 0;
  /// The destination cannot be opened yet, and the sink keeps trying.
  bool opening = false;
  /// The sink has output or calls that the destination has yet to take.
  bool undelivered = false;
  /// The destination has taken output, and has yet to work through it.
  bool unconsumed = false;
  /// The last `sync` is not complete.
  bool syncing = false;
  /// The sink itself ends the stream's last sync if the destination stays idle, so the engine must
  /// not count that wait as a stall.
  bool has_own_limit = false;
  /// The number of failed attempts that the sink retries by itself.
  std::uint64_t failed_attempts = 0;
  /// The sink has stopped, and keeps its output until `retry` or `halt`.
  std::optional<Error> failure;
};

/// Why a stream ends, which tells a sink how long to wait for its destination.
enum class Finish : std::uint8_t {
  drained,       ///< Success has to mean that the destination has everything.
  end_position,  ///< The destination may be waiting for walcat to exit.
  stopped,       ///< The user is waiting.
};

struct Polling {
  /// A stop signal has come. A sink that would now wait to try again fails with `interrupted`.
  bool is_stopping = false;
  /// `watch` also has to fire when the destination catches up, which costs wake-ups.
  bool watches_progress = false;
};

/// Tells how far a destination has made the output safe. This is all that the engine sees of a
/// destination, whatever the output consists of. No call blocks or fails: the work is done in
/// `poll` or in the background, and `poll` reports the outcome.
class Sink : public Interface {
 public:
  virtual Traits traits() const { return {}; }
  /// Where an earlier run left off, if this sink stores that. It is called once, before `open`.
  virtual std::optional<Stored> take_stored() { return std::nullopt; }

  // In `open` and `mark`, `changes` are the changes to the states since the last call of either. A
  // sink that stores no states gets none.

  /// A source begins at the point, or begins again. The destination is not touched before the first
  /// call. A provisional point replaces the output of an earlier provisional point, if the sink can
  /// take that back.
  virtual void open(const ResumePoint& /*point*/, const SourceStates& /*changes*/) {}
  /// The output so far ends at the mark.
  virtual void mark(const Mark& mark, const SourceStates& changes) = 0;

  /// What follows the last mark will never be completed. The sink removes it if it can.
  virtual void retract() = 0;
  /// Starts to make the last mark durable. A stream's last sync has a `finish`. If a stop signal
  /// comes during that sync, this is called again with `Finish::stopped`.
  virtual void sync(std::optional<Finish> finish) = 0;
  /// No source is running for now, perhaps because another walcat has taken the stream over. This
  /// cancels the `finish` of an earlier `sync`.
  virtual void idle() {}
  /// Tries again what has failed, if that can succeed.
  virtual void retry() {}
  /// No more output will come. Drops what cannot be delivered at once, and stops at a line's end.
  virtual void halt() = 0;
  /// The time for halting is over. Warns of anything that stays incomplete.
  virtual void close() {}

  /// While the sink is full, the engine accepts no event from a source. That is what bounds memory.
  virtual bool full() const = 0;
  virtual State poll(const Polling& polling) = 0;
  /// Fires when `poll` should be called again: for a sync, a failure, or room in a full sink.
  virtual Watch watch() const = 0;
};

/// A sink whose output is records.
class RecordSink : public Sink {
 public:
  virtual void write(const Record& record) = 0;
};

/// The engine's view of the stage between the sources and a sink. The items themselves, which are
/// records or changes, never pass through the engine.
class Intake : public Interface {
 public:
  struct Totals {
    std::uint64_t offered = 0;  ///< Items from the sources.
    std::uint64_t passed = 0;   ///< Items, or parts of them, that the sink has been given.
    std::uint64_t bytes = 0;    ///< The size of the passed items, for the meter.
  };

  virtual const Totals& totals() const = 0;
  /// Whether items wait for room in the sink. No event may be accepted meanwhile.
  virtual bool is_releasing() const = 0;
  /// Passes on as many of those items as fit.
  virtual void catch_up() = 0;
  /// Passes on the rest of an item that is made in pieces, even if the sink is full. Call it before
  /// a source is destroyed, because the pieces point into the source's memory.
  virtual void finish_pieces() = 0;
  /// Forgets all that has not gone to the sink. True if that leaves an item unfinished there.
  virtual bool discard() = 0;
};

}  // namespace walcat::sink
