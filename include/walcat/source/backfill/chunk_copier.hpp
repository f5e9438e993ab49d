#pragma once

#include <deque>
#include <future>
#include <map>
#include <optional>

#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/line_writer.hpp"

namespace walcat::source::backfill {

/// Has chunks read ahead, and holds each until the stream has brought all that it may have seen.
class ChunkCopier {
 public:
  ChunkCopier(Context& context, Reading& reading) : context_(context), reading_(reading) {}

  /// Takes in what has been read, and asks for more. Throws if a read has failed as a whole.
  void poll();
  /// When `poll` has work that no task will announce.
  Instant deadline() const;
  bool is_ready() const;
  /// Hands the oldest chunks over.
  void write(LineWriter& writer);

  void note_change(const Name& name, TableCopy& table_copy, const change::Change& change);
  /// The stream has brought a row to this key without its large values.
  void note_move(const Name& name, const std::optional<Key>& from, const std::optional<Key>& to);

 private:
  /// What has been asked for of one table.
  struct Part {
    std::uint64_t attempt = 0;
    std::shared_ptr<const CopyPlan> plan;
    /// A key is cleared if a row comes to it again.
    std::vector<Key> keys;
    Overlay overlay;
    std::optional<Chunk> chunk;
  };

  struct Held {
    std::map<Name, Part> parts;
    /// 0/0 until it has been read.
    Lsn position;
  };

  bool holds_enough() const;
  void receive(Batch batch);
  void ask();
  std::vector<Name> choose_tables();
  /// Nothing if all has been asked for.
  std::optional<ChunkRequest> next_request(const Name& name, const TableCopy& table_copy) const;
  void write(const Name& name, Part& part, LineWriter& writer);

  Context& context_;
  Reading& reading_;
  std::deque<Held> held_;
  std::future<Batch> batch_;
  Instant asked_at_;
  Instant next_read_;
  /// When the first of the tables that were passed over may be tried again.
  Instant next_retry_ = never;
};

}  // namespace walcat::source::backfill
