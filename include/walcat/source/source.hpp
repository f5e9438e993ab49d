#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "walcat/base/interface.hpp"
#include "walcat/base/poller.hpp"
#include "walcat/base/record.hpp"
#include "walcat/base/resume_point.hpp"
#include "walcat/change/role.hpp"

namespace walcat::source {

/// A stream of transactions begins at the point's position.
struct StreamStart {
  ResumePoint point;
  /// The LSN in START_REPLICATION. 0/0 leaves the start to the slot, and --startpos may put it
  /// beyond the point.
  Lsn requested;
  /// What the server has been told is durable.
  Lsn confirmed;
  /// Every transaction that had committed before the start ends at or before this position.
  Lsn wal_end;
  /// Whether the messages have roles. Otherwise only their LSNs show where a stream can resume.
  bool has_boundaries = true;
  /// No part of a transaction's output is usable without the rest.
  bool indivisible = false;
  /// As in StreamTail.
  std::uint32_t options = 0;
  /// Decides how LSNs are printed in log messages.
  int server_version = 0;
};

/// A snapshot begins, which a stream will follow. The point is provisional.
struct SnapshotStart {
  ResumePoint point;
  std::uint64_t estimated_rows = 0;
};

/// Empty for a source that adds rows to an output that has begun already.
using Start = std::variant<std::monostate, StreamStart, SnapshotStart>;

// The events of a stream.

struct Message {
  Lsn lsn;
  /// The bytes as the server sent them. The engine compares them when a transaction is replayed.
  std::string_view bytes;
  change::Role role = change::Role::change;
  /// The end of the commit record, if the message spells it out.
  Lsn commit_end;
  /// In microseconds since any epoch, if the message ends a transaction and tells its time.
  std::uint64_t commit_time = 0;
  /// False if the message only informs the decoder, which needs it even during a replay.
  bool is_output = true;
  /// How many changes the message holds, for the meter.
  std::uint64_t changes = 0;

  Lsn position() const { return std::max(lsn, commit_end); }
};

struct Keepalive {
  Lsn wal_end;
  /// The server waits for a status that covers all that it has sent.
  bool reply_requested = false;
  /// The server waits for any status.
  bool answer_wanted = false;
};

// The events of a source of rows. The engine asks for them only between the stream's transactions.

/// Records that are not part of the stream. No other source gets a turn until a Mark follows them.
struct Rows {
  std::uint64_t count = 0;
};

/// The output so far can be resumed from `position`, or from the stream's position if that is 0/0.
/// The mark includes what the source puts in the StateStore until `accept` returns.
struct Mark {
  Lsn position;
  /// The mark is made durable before anything follows it. The source waits as for Await::durable.
  bool syncs = false;
};

/// The source waits for the sink. The engine accepts the event when the wait is over.
enum class Await : std::uint8_t {
  delivered,  ///< The destination has taken all records so far.
  durable,    ///< The last mark is durable.
};

/// The source has no more events.
struct End {};

using Event = std::variant<Message, Keepalive, Rows, Mark, Await, End>;

/// How far the output has got. A position of 0/0 tells the server nothing.
struct Status {
  Lsn written;
  Lsn durable;
  /// Asks the server for a keepalive.
  bool reply_requested = false;
  /// The status is sent only to show that walcat is alive.
  bool is_heartbeat = false;
};

/// Where messages or rows come from. A source announces an event, and acts on it only if the engine
/// accepts it. Its output goes to the sink's Intake.
class Source : public Interface {
 public:
  /// Called whenever the engine begins to run the source. A StreamStart or a SnapshotStart from any
  /// source retracts the rows that no Mark follows.
  virtual Start open() = 0;

  /// The next event that has arrived, valid until the next call. A stream's event is announced
  /// once. Any other is announced again until it is accepted.
  virtual std::optional<Event> next() = 0;
  /// Writes the records of the last Message or Rows, or goes on after a Mark or an Await. If it
  /// throws, nothing was written. After NotReady the engine calls it again for the same event.
  virtual void accept() = 0;
  /// Fires when `next` is worth calling again, after it has returned nothing.
  virtual Watch watch() const = 0;
  /// Empty unless the stream should be closed after this transaction, and opened again. The text
  /// completes the log's "ending the stream, to".
  virtual std::string_view restart_reason() const { return {}; }

  // Only for a stream.

  virtual void confirm(const Status& /*status*/) {}
  /// Returns when the server has read every status. Throws if the deadline comes first.
  virtual void close(Instant /*deadline*/) {}
};

}  // namespace walcat::source
