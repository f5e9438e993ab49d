#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/interface.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/catalog/tracker.hpp"
#include "walcat/change/operation.hpp"
#include "walcat/change/table.hpp"

// What happened in the database, in a form common to all plugins. Text is in UTF-8, and a view is
// valid only during the call that it is passed to.
namespace walcat::change {

using catalog::Time;

struct Cell {
  enum class State : std::uint8_t {
    present,
    null,
    unchanged,  ///< A value stored out of line, which an UPDATE left alone and did not log.
  };

  const Column* column = nullptr;
  State state = State::present;
  /// `text` has U+FFFD for some of `bytes`, so other values can have the same text.
  bool is_lossy = false;
  std::string_view text;  ///< As the type's output function writes it.
  /// The text as the server sent it. It is the same view if there was nothing to convert.
  std::string_view bytes;
};

/// The cells that the server sent, in the order of their columns.
using Row = std::vector<Cell>;

/// Returns this cell or, if its value is unchanged, the old row's cell. Null if neither has the
/// value.
inline const Cell* with_value(const Cell& cell, const Row* old_row) {
  if (cell.state != Cell::State::unchanged) return &cell;
  if (old_row == nullptr) return nullptr;
  const auto old = std::ranges::lower_bound(*old_row, cell.column, {}, &Cell::column);
  return old != old_row->end() && old->column == cell.column && old->state == Cell::State::present
             ? &*old
             : nullptr;
}

/// An insert, update, delete or truncate.
struct Change {
  Op op = Op::insert;
  const Table* table = nullptr;
  Lsn lsn;
  Row* new_row = nullptr;
  Row* old_row = nullptr;
  std::uint64_t seq = 0;
  /// The partition of a change that is published under its root's name. pgoutput reveals it only
  /// for a partition's first change on a connection or after DDL; otherwise this is 0.
  Oid partition = 0;
  // Only for a truncate.
  bool cascades = false;
  bool restarts_identity = false;

  /// What identifies the row as it was: the old row if that was sent, else the new one.
  const Row& before() const {
    static const Row none;
    const Row* const row = old_row != nullptr ? old_row : new_row;
    return row != nullptr ? *row : none;
  }
};

/// Whether the row has all of its table's key, with no value damaged by conversion.
inline bool has_key(const Table& table, const Row& row, const Row* old_row = nullptr) {
  std::ptrdiff_t size = 0;
  for (const Cell& listed : row) {
    if (!listed.column->in_key) continue;
    // A key column is never null, but the server sends a null for a column that it has not logged.
    const Cell* const cell = with_value(listed, old_row);
    if (cell == nullptr || cell->state != Cell::State::present || cell->is_lossy) return false;
    ++size;
  }
  return table.has_key && (row.size() == table.columns.size() ||
                           size == std::ranges::count(table.columns, true, &Column::in_key));
}

/// Whether the table's key identifies the changed row, both as it was and as it is. Otherwise the
/// change has no key in any output.
inline bool has_key(const Change& change) {
  if (change.old_row != nullptr ? !has_key(*change.table, *change.old_row)
                                : change.op != Op::insert && !change.table->logs_key)
    return false;
  return change.new_row != nullptr ? has_key(*change.table, *change.new_row, change.old_row)
                                   : change.old_row != nullptr;
}

struct Message {
  bool transactional = false;
  Lsn lsn;
  // As the server sent them.
  std::string_view prefix_bytes;
  std::string_view content;

  std::string_view prefix;
  /// The content up to its first NUL.
  std::string_view text;
  /// The content would be valid as a value of type text, so `text` has all of it.
  bool is_text = false;
  std::uint64_t seq = 0;
};

struct Transaction {
  std::optional<Xid> xid;
  /// The user has told the plugin to leave the xid out.
  bool hides_xid = false;
  Lsn commit_lsn;  ///< The commit record's start.
  std::optional<Time> time;
  std::optional<std::string> origin;
  /// The inserts are the rows that existed when the slot was created.
  bool is_snapshot = false;
  /// This is not a server transaction, but a group of a backfill's rows and notices.
  bool is_backfill = false;
  // Known only at the commit, except for a snapshot's end.
  Lsn end_lsn;
  /// The number of changes. At a backfill's begin, the lines that already have this `commit_lsn`.
  std::uint64_t changes = 0;

  bool has_existing_rows() const { return is_snapshot || is_backfill; }
};

/// What a backfill says of a table, besides its rows.
struct Notice {
  /// Only an output that follows DDL gets the last kind.
  enum class Kind : std::uint8_t { begin, end, stale, partitions_removed };

  Kind kind = Kind::begin;
  QualifiedName table;
  std::string reason;
  /// For a begin: the output may have rows of the table already.
  bool replaces_rows = false;
  /// For a begin: the table as its rows will be; null if the table is gone.
  std::shared_ptr<const Table> definition;
  std::vector<Oid> partitions;
  /// One of `partitions` has had a change that may have come after an ATTACH with other bounds.
  bool has_doubtful_bounds = false;
  std::uint64_t rows = 0;  ///< For an end: how many rows were copied.
  std::uint64_t seq = 0;
};

struct DroppedTables {
  std::vector<Oid> tables;
  /// The tables have no changes after this position.
  Lsn position;
};

/// Receives what a decoder has decoded. If a call throws, it has had no effect and may be repeated.
class Listener : public Interface {
 public:
  virtual void begin(const Transaction& transaction) = 0;
  /// The transaction was replicated here from elsewhere.
  virtual void origin(std::string_view name) = 0;
  /// Returns the table that the next change must point at. A decoder calls this before each change,
  /// and the call may invalidate the earlier result. `partition` is as for Annotator::annotate.
  virtual const Table& table_for(Op op, Lsn lsn, Described& described, const Table* partition) = 0;
  virtual void change(Change change) = 0;
  virtual void truncate(std::span<const Table* const> tables, Change change) = 0;
  virtual void message(Message message) = 0;
  /// Called by a plugin that sends the time only just before the commit.
  virtual void commit_time(Time time) = 0;
  virtual void commit(Lsn end) = 0;

  /// The stream does not say when a table is dropped, so a decoder has to ask, before a commit.
  virtual DroppedTables find_dropped(std::span<const Oid> tables) = 0;
};

/// Turns changes into records. It hears of a transaction only if something in it is wanted. If a
/// call throws, it has written nothing and may be repeated.
class Formatter : public Interface {
 public:
  virtual void begin(const Transaction& transaction) = 0;
  virtual void change(const Change& change) = 0;
  /// A message that is not transactional comes between transactions.
  virtual void message(const Message& message) = 0;
  /// Only a format that supports --backfill gets notices.
  virtual void notice(const Notice& /*notice*/) {}
  /// Gives a table's present definition, whether or not it has rows. Only a backfill calls this.
  virtual void describe(const Table& /*table*/) {}
  virtual void commit(const Transaction& transaction) = 0;
};

}  // namespace walcat::change
