#pragma once

#include <cstdint>

#include "walcat/base/clock.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/source/source.hpp"

namespace walcat::engine {

/// Keeps the three positions, and decides when to sync and what to tell the server when. It does
/// no I/O and reads no clock.
///
///   received  the sink has all before it: a new connection starts here
///   accepted  all before it is written: reported as "write"
///   durable   all before it is safe: the only one ever reported as "flush"
class Positions {
 public:
  /// While we do not read from the server, we cannot see it ask for a reply. A status sent this
  /// often satisfies any sensible wal_sender_timeout.
  static constexpr Duration heartbeat = std::chrono::milliseconds{100};

  Positions(Duration fsync_interval, Duration status_interval)
      : fsync_interval_(fsync_interval), status_interval_(status_interval) {}

  /// A connection begins to stream from `position`, with its slot at `slot`.
  void begin(Lsn position, Lsn slot, Instant now);
  /// The server's history was rewritten, so marks with a number below `mark` are ignored.
  void rewind(std::uint64_t mark);

  Lsn received() const { return received_; }
  /// The sink has been given a record.
  void note_record() { unsynced_ = true; }
  /// The states have changed. A next run needs them to repeat the same records, so sync soon.
  void note_states() { has_new_states_ = unsynced_ = true; }
  /// The stream has come to a boundary. A boundary before `received` is ignored.
  void receive(Lsn boundary);
  void request_reply(Instant now);
  /// Makes a status due soon, without a sync before it.
  void request_heartbeat() { heartbeat_wanted_ = true; }

  /// `listening` says whether we are reading from the server.
  void observe(const sink::State& sink, bool listening, Instant now);

  /// If this returns true, the caller must start a sync.
  bool take_sync(Instant now);
  bool status_due(Instant now) const;

  /// Returns the status to send, and counts it as sent.
  source::Status report(Instant now);

  /// When `take_sync` or `status_due` may change by time alone.
  Instant deadline() const;

 private:
  void owe_status(Instant now);
  Instant sync_time() const;
  Instant heartbeat_time() const;

  Duration fsync_interval_;
  Duration status_interval_;

  Lsn received_;
  Lsn accepted_;
  Lsn durable_;
  Lsn slot_;
  std::uint64_t first_valid_mark_ = 0;

  bool unsynced_ = false;
  bool has_new_states_ = false;
  bool sync_wanted_ = false;
  bool syncing_ = false;
  bool listening_ = true;
  bool owed_ = false;
  bool heartbeat_wanted_ = false;
  Instant last_sync_;
  Instant status_timer_;
  Instant quiet_since_;
};

}  // namespace walcat::engine
