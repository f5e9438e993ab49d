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
  /// It keeps the resume point with the output, so the next run neither repeats nor omits any.
  bool stores_resume_point = false;
  /// It keeps the resume point apart from the output, so the next run may repeat some.
  bool stores_states = false;
  /// Readers see output only once a mark after it is durable, and that cannot be undone. A mark
  /// cannot become durable while output follows it.
  bool atomic_commits = false;
  /// A stop signal may also end the destination, which loses what it has just taken. For this long
  /// after the signal, "durable" cannot be trusted.
  Duration settle_time{};
  /// After `halt` the destination goes on with what it has begun, and `close` breaks that off. So a
  /// stop gives it the grace period in place of the time for closing.
  bool close_interrupts = false;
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
  /// It is stored as a state. Every commit changes it, so it becomes text only then.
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
  /// A stream's last sync ends by itself if the destination stays idle, so that is no stall.
  bool has_own_limit = false;
  /// How many attempts have failed that the sink repeats by itself.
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
/// destination, whatever the output consists of. No call blocks, and none fails: work goes on in or
/// behind `poll`, which reports how it went.
class Sink : public Interface {
 public:
  virtual Traits traits() const { return {}; }
  /// Where an earlier run left off, if this sink stores that. It is asked once, before `open`.
  virtual std::optional<Stored> take_stored() { return std::nullopt; }

  // `changes` are those of the states since the last of these two calls. A sink that stores no
  // states gets none.

  /// A source begins at the point, or begins again. The destination is not touched before the first
  /// call. A provisional point replaces the output of an earlier provisional point, if the sink can
  /// take that back.
  virtual void open(const ResumePoint& /*point*/, const SourceStates& /*changes*/) {}
  /// The output so far ends at the mark.
  virtual void mark(const Mark& mark, const SourceStates& changes) = 0;

  /// What follows the last mark will never be completed. The sink removes it if it can.
  virtual void retract() = 0;
  /// Starts to make the last mark durable. A stream's last sync has a `finish`, and a stop signal
  /// that comes later repeats it.
  virtual void sync(std::optional<Finish> finish) = 0;
  /// No source is running for now, perhaps because another walcat has taken the stream over. It
  /// cancels a finish.
  virtual void idle() {}
  /// Tries again what has failed, if that can succeed.
  virtual void retry() {}
  /// No more output will come. Gives up what cannot go at once, and ends at a line's end.
  virtual void halt() = 0;
  /// The time for halting is over. Warns of anything that stays incomplete.
  virtual void close() {}

  /// No event is accepted while this holds. That is what bounds memory.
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

/// What the engine knows of the way from the sources into a sink. The items that go that way,
/// records or changes, never pass through the engine.
class Intake : public Interface {
 public:
  struct Totals {
    std::uint64_t offered = 0;  ///< Items from the sources.
    std::uint64_t passed = 0;   ///< Items, or parts of them, that the sink has been given.
    std::uint64_t bytes = 0;    ///< Of those, for the meter.
  };

  virtual const Totals& totals() const = 0;
  /// Whether items wait for room in the sink. No event may be accepted meanwhile.
  virtual bool is_releasing() const = 0;
  /// Passes on as many of those items as fit.
  virtual void catch_up() = 0;
  /// Passes on the rest of an item that is made in pieces, whether that fits or not. The pieces
  /// point into a source, which is about to go.
  virtual void finish_pieces() = 0;
  /// Forgets all that has not gone to the sink. True if that leaves an item unfinished there.
  virtual bool discard() = 0;
};

}  // namespace walcat::sink
