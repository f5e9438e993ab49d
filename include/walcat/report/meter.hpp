#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "walcat/base/clock.hpp"
#include "walcat/base/lsn.hpp"

namespace walcat::report {

struct Lag {
  std::uint64_t bytes = 0;
  Duration time{};
};

/// A schema and a name, in UTF-8.
using TableName = std::pair<std::string, std::string>;

/// How far the backfill is with a table.
struct TableStats {
  enum class Phase : std::uint8_t { waiting, copying, copied };

  Phase phase = Phase::waiting;
  bool is_stale = false;
  /// Of the copy that is under way.
  std::uint64_t rows = 0;
  std::uint64_t estimated_rows = 0;
};

struct OutputStats {
  /// Failed attempts, and stalls in which no attempt has failed.
  std::uint64_t failures = 0;
  /// For how long the output has had work, and has done none of it.
  Duration waiting{};
  bool is_stalled = false;

  bool operator==(const OutputStats&) const = default;
};

/// How a stream is doing.
struct StreamStats {
  enum class Phase : std::uint8_t { starting, snapshot, streaming, disconnected };

  Phase phase = Phase::starting;
  std::uint64_t changes = 0;
  std::uint64_t bytes = 0;
  std::uint64_t reconnects = 0;
  std::uint64_t syncs = 0;
  Duration sync_time{};
  Duration blocked_time{};
  OutputStats output;
  Lsn received;
  Lsn confirmed;
  std::optional<Instant> last_contact;
  /// Nothing while the server does not say where its WAL ends.
  std::optional<Lag> lag;
  /// How much of the snapshot or of the backlog is done, from 0 to 1, while there is one.
  std::optional<double> done;
  /// How many jobs are decoding the backlog in the walsender's place.
  std::size_t jobs = 0;
  std::uint64_t ranges = 0;        ///< How many they have delivered.
  std::uint64_t fallbacks = 0;     ///< How often they have failed.
  std::uint64_t stale_tables = 0;  ///< How often a table has become stale.
  /// How many tables are waiting or being copied.
  std::size_t tables_to_copy = 0;
  /// "schema.name" of the last table that a backfill has gone on with, until it is copied.
  std::string table_in_hand;

  bool is_connected() const { return phase == Phase::streaming || phase == Phase::snapshot; }
};

/// What has happened to the stream since the last Flow.
struct Flow {
  std::uint64_t changes = 0;
  std::uint64_t bytes = 0;
  Lsn received;
  /// The highest LSN seen, which also moves inside a transaction.
  Lsn reached;
  /// The destination has everything before it.
  Lsn delivered;
};

/// Keeps the figures of a run. Any thread may call it, and none holds it for longer than a copy
/// takes. It does no I/O and reads no clock.
class Meter {
 public:
  void begin_snapshot(std::uint64_t estimated_rows);
  /// A connection streams from `position`. Its backlog ends at `goal`.
  void begin_stream(Lsn position, Lsn goal, Instant now);
  void end_stream();

  void note_flow(const Flow& flow);
  /// `blocked` means that the sink takes no more records for now.
  void note_sink(bool blocked, bool syncing, Instant now);
  void note_confirmed(Lsn position);
  /// 0/0 if the server did not answer.
  void note_wal_end(Lsn position, Instant now);

  void note_table(const TableName& name, const TableStats& table);
  void forget_table(const TableName& name);

  // For the figures from which nothing else follows.
  void count(std::uint64_t StreamStats::* counter);
  template <typename Figure>
  void set(Figure StreamStats::* figure, const std::type_identity_t<Figure>& value) {
    const std::scoped_lock lock{mutex_};
    stats_.*figure = value;
  }

  StreamStats read(Instant now) const;
  std::map<TableName, TableStats> read_tables() const;

 private:
  /// Adds up the time for which something holds.
  class Stopwatch {
   public:
    /// Returns true if this call stops the stopwatch.
    bool set(bool running, Instant now);
    Duration total(Instant now) const;

   private:
    Duration total_{};
    Instant since_ = never;
  };

  struct Observation {
    Lsn wal_end;
    Instant time;
  };

  void forget_delivered();
  /// Null if no table is being copied.
  const TableStats* table_in_hand() const;
  std::optional<double> share_done() const;

  mutable std::mutex mutex_;
  StreamStats stats_;
  Stopwatch blocked_;
  Stopwatch syncing_;
  Lsn reached_;
  Lsn delivered_;
  Lsn wal_end_;
  /// When each end of WAL beyond `delivered_` was first seen, oldest first.
  std::deque<Observation> observations_;
  std::uint64_t estimated_rows_ = 0;
  std::map<TableName, TableStats> tables_;
  TableName table_in_hand_;
  Lsn backlog_start_;
  Lsn backlog_end_;
};

}  // namespace walcat::report
