#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "walcat/change/context.hpp"
#include "walcat/change/placement.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

/// Counts the stream's signs of DDL, and has the schema cache read as often as each table needs.
/// The calls that take a moment can throw NotReady.
class DdlWatch {
 public:
  DdlWatch(const Context& context, const PlacementFinder& placements)
      : context_(context), placements_(placements) {}

  std::uint64_t signs() const { return signs_; }
  /// For a stream that shows DDL: the earlier of `xid` and the last transaction that can have shown
  /// any.
  Xid without_signs_since(Xid xid) const;
  /// The table's DDL has been taken to come before the change. If the stream brings its commit
  /// later, the user is told.
  void note_taken_for_earlier(const TableHistory& table, const Moment& moment);
  void require(Annotation::Recency recency, const Moment& moment);
  /// A change has been handled by an annotation whose recency is `frequent`.
  void note_handled(const Annotation::Basis& basis, const Moment& moment);
  /// A transaction without any change is how DDL shows in a stream that does not describe tables.
  void commit(const Moment& moment, bool is_empty);
  /// Warns if a new read shows DDL from before a change that was filtered without it.
  void look_back() {
    if (!unchecked_.empty() && unchecked_since_ != context_.schema.position()) check_unchecked();
  }

 private:
  void check_unchecked();
  void note_sign(Xid xid);

  Context context_;
  const PlacementFinder& placements_;
  std::uint64_t signs_ = 0;
  /// The highest ID among the signs; 0 before the first.
  Xid last_sign_ = 0;
  std::map<Xid, QualifiedName> taken_for_earlier_;
  /// The last sign came after the last read of the catalog.
  bool has_unread_ddl_ = false;
  /// The tables that were handled by a read older than their change, with its transaction.
  std::map<Oid, Xid> unchecked_;
  /// The last of those transactions that had composite values; 0 if none had.
  Xid unchecked_values_ = 0;
  Lsn unchecked_since_;
  /// The transactions since then, some of which the next read may show to have run DDL.
  std::vector<Xid> unchecked_commits_;
};

}  // namespace walcat::change
