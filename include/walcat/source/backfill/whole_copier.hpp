#pragma once

#include <future>
#include <optional>

#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/line_writer.hpp"
#include "walcat/source/backfill/whole_reader.hpp"

namespace walcat::source::backfill {

/// Copies the tables that have no usable key, one at a time. A consumer cannot match their rows
/// with changes, so the rows have to be exactly as of one place in the stream.
class WholeCopier {
 public:
  WholeCopier(Context& context, pg::Parameters parameters, const Notifier& finished)
      : context_(context), worker_(std::move(parameters), finished) {}

  /// Collects the worker's result, and starts the next table if none is in progress.
  void poll();
  /// When to call `poll` or `write` even if the worker sends no notification.
  Instant deadline() const { return deadline_; }
  /// Whether the stream has reached the position of the current table's snapshot.
  bool is_ready() const;
  /// Whether a table's rows are being written, so that nothing else may be written.
  bool is_writing() const { return attempt_ && attempt_->is_writing; }
  /// Passes the rows that have arrived to the writer. Throws if the read has failed.
  void write(LineWriter& writer);

  /// Whether the transaction has to wait, because it may belong after the snapshot's rows.
  bool holds_back(Lsn commit);
  void note_change(const Name& name, Lsn commit);

 private:
  struct Attempt {
    Name name;
    std::uint64_t number = 0;
    bool uses_slot = false;
    std::shared_ptr<const change::Table> table;
    Instant holds_until;
    bool is_reported = false;
    std::future<WholeReader::Start> starting;
    std::optional<WholeReader::Start> start;
    /// The last commit that has changed the table since the attempt began.
    Lsn last_change;
    /// The next transaction is the first that the snapshot does not have.
    bool is_reached = false;
    bool is_writing = false;
    std::future<WholeReader::Block> block;
    Instant next_block;
  };

  void begin(const Name& name, const TableCopy& table_copy);
  void report_slow_slot(Attempt& attempt);
  /// Whether the attempt can still succeed. If not, prepares the table for the next attempt.
  bool can_go_on(const Attempt& attempt, const WholeReader::Start& start);
  void end();

  Context& context_;
  std::optional<Attempt> attempt_;
  Instant deadline_ = never;
  WholeReader reader_;
  pg::QueryWorker worker_;
};

}  // namespace walcat::source::backfill
