#pragma once

#include <deque>
#include <future>
#include <map>
#include <optional>

#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/line_writer.hpp"

namespace walcat::source::backfill {

/// Reads chunks ahead on a worker thread, and holds each chunk until the stream has brought every
/// transaction that the chunk's query may have seen.
class ChunkCopier {
 public:
  ChunkCopier(Context& context, Reading& reading) : context_(context), reading_(reading) {}

  /// Collects finished reads, and starts the next. Throws if a whole batch has failed.
  void poll();
  /// When to call `poll` even if the worker sends no notification.
  Instant deadline() const;
  bool is_ready() const;
  /// Passes the chunks of the oldest batch to the writer.
  void write(LineWriter& writer);

  void note_change(const Name& name, TableCopy& table_copy, const change::Change& change);
  /// The stream has moved a row to the key `to`, without sending its unchanged TOAST values.
  void note_move(const Name& name, const std::optional<Key>& from, const std::optional<Key>& to);

 private:
  /// One table's share of a batch.
  struct Part {
    std::uint64_t attempt = 0;
    std::shared_ptr<const CopyPlan> plan;
    /// The keys to read again. A key is blanked if a row moves to it again after the request.
    std::vector<Key> keys;
    Overlay overlay;
    std::optional<Chunk> chunk;
  };

  struct Held {
    std::map<Name, Part> parts;
    /// The batch's bound, which the stream has to reach; 0/0 until the batch has been read.
    Lsn position;
  };

  bool holds_enough() const;
  void receive(Batch batch);
  void ask();
  std::vector<Name> choose_tables();
  /// Nothing if all of the table has been requested already.
  std::optional<ChunkRequest> next_request(const Name& name, const TableCopy& table_copy) const;
  void write(const Name& name, Part& part, LineWriter& writer);

  Context& context_;
  Reading& reading_;
  std::deque<Held> held_;
  std::future<Batch> batch_;
  Instant asked_at_;
  Instant next_read_;
  /// The earliest time at which a postponed read may be tried.
  Instant next_retry_ = never;
};

}  // namespace walcat::source::backfill
