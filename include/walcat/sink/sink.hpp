#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "walcat/base/error.hpp"
#include "walcat/base/place.hpp"
#include "walcat/base/record.hpp"
#include "walcat/base/settings.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/sink/torn_line.hpp"

namespace walcat::sink {

/// Where records come from, and from which position on.
struct Source {
  /// One is unconfirmed until a stream follows it. Before its rows are marked, the position is 0/0.
  enum class Snapshot : std::uint8_t { none, unconfirmed, complete };

  Place place;
  std::string plugin;
  Snapshot snapshot = Snapshot::none;
  /// The position of the snapshot's slot. Only for a sink whose marks are final.
  Lsn snapshot_start;

  bool operator==(const Source&) const = default;
};

struct State {
  /// The last mark before which the destination has taken everything.
  Lsn accepted;
  /// The last mark before which everything is safe: synced to a file, or read from a pipe.
  Lsn durable;
  /// Changes whenever the destination does some work.
  std::uint64_t progress = 0;
  /// Some records are still in the sink's hands.
  bool undelivered = false;
  /// The destination is another process, which has to read what is delivered.
  bool has_reader = false;
  /// That process has yet to come.
  bool awaits_reader = false;
  /// Some are delivered, and wait for a reader.
  bool unread = false;
  /// The last `sync` is not complete.
  bool syncing = false;
  /// The sink has stopped, and keeps its records until `retry` or `halt`.
  std::optional<Error> failure;
};

/// Takes records in order, and tells how far they are safe. No call blocks, and none fails: work
/// goes on in or behind `poll`, which reports how it went.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// Where an earlier run left off, if this sink remembers.
  virtual std::optional<Source> checkpoint() const { return std::nullopt; }

  /// A connection has begun to stream. The destination is not touched before the first call.
  /// If a snapshot begins, it replaces an unconfirmed one where that can be done.
  virtual void open(const Source& source) = 0;
  virtual void write(const Record& record) = 0;
  /// The records so far end at `position`, between two transactions. It may be 0/0.
  virtual void mark(Lsn position) = 0;
  /// What follows the last mark will never be completed. Removes it where that can be done.
  virtual void retract() = 0;
  /// Starts to make the last mark durable.
  virtual void sync() = 0;
  /// The file may have been renamed. Goes on under its name from the next mark.
  virtual void reopen() {}
  /// Counts what waits for a reader as read.
  virtual void assume_read() {}
  /// Starts to find out whether someone else has taken the destination over.
  virtual void check_claim() {}
  virtual void retry() = 0;
  /// No more records will come. Gives up those that cannot go at once, and ends at a line's end.
  virtual void halt() = 0;

  /// The caller must not write while this holds. That is what bounds memory.
  virtual bool full() const = 0;
  virtual State poll() = 0;
  /// Fires when `poll` should be called again.
  virtual Watch watch() const = 0;
};

/// It must outlive the sinks that it makes.
using SinkMaker = std::function<std::unique_ptr<Sink>()>;

/// Throws `write` if --file names a file that could not be opened. It creates nothing.
void require_creatable(const StreamSettings& settings);

/// Picks the sink for what --file names. Throws if it cannot be used as the settings ask.
std::unique_ptr<Sink> make_sink(const std::string& slot, const StreamSettings& settings,
                                const LineOpenings& openings = {});

}  // namespace walcat::sink
