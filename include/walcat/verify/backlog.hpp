#pragma once

#include <span>
#include <string>

#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/verify/comparison.hpp"
#include "walcat/verify/feed.hpp"

namespace walcat::verify {

/// A slot with the changes that the target has yet to get. Reading it leaves the feed's slot alone.
class Backlog {
 public:
  /// Call this before the target's snapshot is taken, or the feed's slot may pass that position.
  explicit Backlog(const Feed& feed);

  pg::ReplicationConnection& replication() { return replication_; }
  /// The slot, as it was when this object was made.
  const pg::Slot& slot() const { return slot_; }
  /// Servers 10 and 11 cannot copy a slot. The target then has to reach the new slot's position.
  bool is_new() const { return is_new_; }

  /// Adds the transactions that commit from `begin` to before `end`, and releases the slot.
  void read(Lsn begin, Lsn end, FeedTables& tables, std::span<Check> checks,
            Comparison& comparison);

 private:
  const Feed& feed_;
  pg::ReplicationConnection replication_;
  pg::SlotLookup slot_;
  bool is_new_ = false;
};

/// Returns the feed's slot. Throws unless it can be read.
pg::SlotLookup require_slot(const Feed& feed, pg::Connection& connection);

/// Makes a temporary copy of the feed's slot or, if the server cannot do that, a new slot.
pg::SlotLookup make_temporary_slot(const Feed& feed, pg::Connection& replication);

}  // namespace walcat::verify
