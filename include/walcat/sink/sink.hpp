#pragma once

#include <cstdint>
#include <optional>

#include "walcat/base/error.hpp"
#include "walcat/base/poller.hpp"
#include "walcat/base/record.hpp"
#include "walcat/base/resume_point.hpp"

namespace walcat::sink {

/// What a sink can do, and what it needs.
struct Traits {
  /// It keeps the resume point with the records, so the next run neither repeats nor omits any.
  bool stores_resume_point = false;
  /// It keeps the resume point apart from the records, so the next run may repeat some.
  bool stores_states = false;
  /// Readers see records only once a mark after them is durable, and that cannot be undone. A mark
  /// cannot become durable while records follow it.
  bool atomic_commits = false;
  /// A stop signal may also end the destination, which loses what it has just taken. For this long
  /// after the signal, "durable" cannot be trusted.
  Duration settle_time{};
  /// After `halt` the destination goes on with what it has begun, and `close` breaks that off. So a
  /// stop gives it the grace period in place of the time for closing.
  bool close_interrupts = false;
};

struct State {
  /// The last mark before which the destination has taken everything.
  Lsn accepted;
  /// The last mark before which everything is safe, such as synced to a file or read from a pipe.
  Lsn durable;
  /// Changes whenever the destination does some work.
  std::uint64_t progress = 0;
  /// The destination cannot be opened yet, and the sink keeps trying.
  bool opening = false;
  /// The sink has records or calls that the destination has yet to take.
  bool undelivered = false;
  /// The destination has taken records, and has yet to work through them.
  bool unconsumed = false;
  /// The last `sync` or `finish` is not complete.
  bool syncing = false;
  /// The last `finish` ends by itself if the destination stays idle, so that is no stall.
  bool has_own_limit = false;
  /// How many attempts have failed that the sink repeats by itself.
  std::uint64_t failed_attempts = 0;
  /// The sink has stopped, and keeps its records until `retry` or `halt`.
  std::optional<Error> failure;
};

struct Opening {
  /// Where the records that follow begin. A provisional point replaces the records of an earlier
  /// provisional point, if the sink can take them back.
  ResumePoint point;
  /// For recognising a line that an earlier run left unfinished.
  LinePrefixes line_prefixes;
  /// These are read again if they are taken back, so no copy of them has to be kept.
  RowLines row_lines;
};

/// Why a stream ends, which tells a sink how long to wait for its destination.
enum class Finish : std::uint8_t {
  drained,       ///< Success has to mean that the destination has everything.
  end_position,  ///< The destination may be waiting for walcat to exit.
  stopped,       ///< The user is waiting.
};

/// Takes records in order, and tells how far they are safe. No call blocks, and none fails: work
/// goes on in or behind `poll`, which reports how it went.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual Traits traits() const { return {}; }
  /// Where an earlier run left off, if this sink stores that.
  virtual std::optional<ResumePoint> stored_point() const { return std::nullopt; }

  /// A source begins, or begins again. The destination is not touched before the first call.
  virtual void open(const Opening& opening) = 0;
  virtual void write(const Record& record) = 0;
  /// Comes just before a mark, with the changes to the states that the resume point has from then
  /// on.
  virtual void update_states(const SourceStates& /*changes*/) {}
  /// The records so far end at `position`, between two transactions. It may be 0/0.
  virtual void mark(Lsn position) = 0;
  /// What follows the last mark will never be completed. The sink removes it if it can.
  virtual void retract() = 0;
  /// Starts to make the last mark durable.
  virtual void sync() = 0;
  /// The last sync of a stream. A stop signal that comes later repeats the call.
  virtual void finish(Finish /*why*/) { sync(); }
  /// A stop signal has come. A sink that would now wait to try again fails with `interrupted`.
  virtual void note_stop() {}
  /// No source is running for now, perhaps because another walcat has taken the stream over. It
  /// cancels a `finish`.
  virtual void idle() {}
  /// Tries again what has failed, if that can succeed.
  virtual void retry() {}
  /// No more records will come. Gives up those that cannot go at once, and ends at a line's end.
  virtual void halt() = 0;
  /// The time for halting is over. Warns of anything that stays incomplete.
  virtual void close() {}

  /// The caller must not write while this holds. That is what bounds memory.
  virtual bool full() const = 0;
  virtual State poll() = 0;
  /// Fires when `poll` should be called again: for a sync, a failure, or room in a full sink.
  virtual Watch watch() const = 0;
  /// From now on `watch` also fires when the destination catches up, which costs wake-ups.
  virtual void watch_progress() {}
};

}  // namespace walcat::sink
