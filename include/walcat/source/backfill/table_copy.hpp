#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "walcat/source/backfill/chunk_reader.hpp"

namespace walcat::source::backfill {

/// Rows can arrive in the middle of a table's keys faster than a limited rate lets the copy read,
/// as with a key of a tenant and a serial number. To get past them, the copy may read them on top
/// of its rate.
struct NewRows {
  /// A row is new if this transaction or a later one has written it; 0 until the first read.
  catalog::Xid since = 0;
  /// The number of streamed inserts, less the rows that have been read on top of the rate.
  std::uint64_t credit = 0;
  bool are_at_cursor = false;
};

/// How one connection goes about copying a table. None of this is stored.
struct TableCopy {
  /// A table without a usable key moves on to the next method when one has proved insufficient.
  enum class Method : std::uint8_t {
    chunks,
    snapshot,  ///< All rows in one transaction, which is exact if no change is streamed meanwhile.
    slot,      ///< All rows in the exported snapshot of a temporary slot.
  };

  /// Null while the table waits for a review.
  std::shared_ptr<const CopyPlan> plan;
  Method method = Method::chunks;
  /// `invalidate` changes this number. Reads that were started under another number are discarded.
  std::uint64_t attempt = 0;
  Instant retry_at;
  std::uint64_t row_limit = 0;
  /// Tables take turns in the order of their tickets. The ticket is 0 until the first turn ends.
  std::uint64_t ticket = 0;
  std::uint64_t reads = 0;
  NewRows new_rows;
  /// How long the stream may wait for a temporary slot.
  Duration slot_wait = std::chrono::seconds{1};
  /// How many reads in a row have not succeeded.
  int unsuccessful_reads = 0;
  /// Why the table cannot be copied without the user's help; else empty.
  std::string failure;
};

/// The tables that have yet to be copied.
class TableCopies {
 public:
  const std::map<Name, TableCopy>& all() const { return copies_; }
  /// Null if there is none.
  TableCopy* find(const Name& name);
  bool has_any_without_failure() const {
    return std::ranges::any_of(copies_,
                               [](const auto& named) { return named.second.failure.empty(); });
  }
  bool is_valid(const Name& name, std::uint64_t attempt) const;

  void plan(const Name& name, std::shared_ptr<const CopyPlan> plan);
  void remove(const Name& name) { copies_.erase(name); }
  void invalidate(TableCopy& copy) { copy.attempt = ++attempts_; }
  void drop_plan(const Name& name);
  /// Asks the reviewer for a new plan, made from a new look at the catalog.
  void ask_for_plan(const Name& name) { unplanned_.insert(name); }
  std::set<Name> take_unplanned() { return std::exchange(unplanned_, {}); }

  /// Decides how the copy goes on after a read, and logs any delay or failure.
  void note_read(const Name& name, Chunk::Status status, const std::string& problem);

 private:
  std::map<Name, TableCopy> copies_;
  std::uint64_t attempts_ = 0;
  std::uint64_t tickets_ = 0;
  std::set<Name> unplanned_;
};

}  // namespace walcat::source::backfill
