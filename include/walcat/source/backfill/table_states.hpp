#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "walcat/base/resume_point.hpp"
#include "walcat/catalog/proofs.hpp"
#include "walcat/change/mask_key.hpp"
#include "walcat/report/meter.hpp"
#include "walcat/source/backfill/awaited.hpp"
#include "walcat/source/backfill/key.hpp"
#include "walcat/source/backfill/settings.hpp"

namespace walcat::source::backfill {

/// How far a table has been read. Partitions are read in the order of their OIDs.
struct Cursor {
  change::Oid relation = 0;
  /// The last key read from that relation; empty for none.
  Key key;
  /// The highest key that the relation had just after its first chunk; empty until then. The stream
  /// brings the rows beyond it.
  Key last_key;
  bool is_at_end = false;
};

/// A copy whose `backfill_begin` has been written, and whose `backfill_end` has not. For
/// `copy_reason::moved`, there are no such lines.
struct CopyProgress {
  std::string reason;
  Cursor cursor;
  /// The CopyPlan::order of the plan that the cursor belongs to.
  std::string order;
  /// The keys to which the stream has moved rows without their TOAST values. They are read again,
  /// because the cursor may have passed them.
  std::set<Key> moved;
  std::uint64_t rows = 0;
};

struct TableState {
  /// Null if only the stream has shown the name. Only `set_fingerprint` sets it.
  std::shared_ptr<const catalog::Fingerprint> fingerprint;
  /// The reason for a copy that has yet to begin; else empty.
  std::string due;
  std::optional<CopyProgress> copy;
  /// Why the output is not a true copy of the table; empty if it is one.
  std::string stale;
  /// Each sighting, with the first transaction that showed it.
  std::map<catalog::Sighting, catalog::Moment> sightings;
  /// A run without a backfill has streamed since the fingerprint was taken.
  bool is_unobserved = false;
  /// As in catalog::Evidence.
  std::set<catalog::Oid> blank_members;
  /// The transactions that were open when the table joined a publication or its entry changed. The
  /// server may never send their changes, because it applies the publications of each change's
  /// time.
  Awaited open_writers;
  std::uint64_t estimated_rows = 0;

  bool needs_copying() const { return !due.empty() || copy; }
  /// Makes a new copy due, and abandons any copy that has begun.
  void start_over(std::string why) {
    if (due.empty()) due = why == copy_reason::moved ? copy_reason::stale : std::move(why);
    copy.reset();
  }
};

/// The part of the backfill's state that belongs to no single table.
struct OverallState {
  /// The `lsn` and `seq` of the last line outside a transaction.
  Lsn last_lsn;
  std::uint64_t last_seq = 0;
  /// The fingerprints reflect the DDL of all transactions before this xid.
  catalog::Xid horizon = 0;
  /// The patterns of --reload that have yet to be applied.
  std::set<std::string> reloads;
  /// A CRC of the output options of the last run with a backfill.
  std::uint32_t options = 0;
  /// Nothing before the first review.
  std::optional<catalog::EntryLedger> ledger;
  /// A walsender that starts before this position may lose changes; see Verdicts::holds_copies.
  Lsn earliest_start;
};

/// The backfill's progress, and its encoding in the resume point.
class TableStates {
 public:
  /// Throws `refused` if what is stored is damaged, or from a later version. With a
  /// `mask_key`, which must outlive this object, no row's key is stored in the clear.
  TableStates(StateStore& store, report::Meter& meter, const change::MaskKey* mask_key = nullptr);

  /// Whether a backfill has run on the output.
  static bool are_in(const StateStore& store);
  /// As in OverallState; 0/0 if no backfill has run.
  static Lsn earliest_start_in(const StateStore& store);

  const OverallState& overall() const { return overall_; }
  const std::map<Name, TableState>& tables() const { return tables_; }
  /// Null if there is none.
  const TableState* find(const Name& name) const;

  bool awaits_copy_after_gap(const Name& name) const {
    const TableState* const state = may_have_gaps_ ? find(name) : nullptr;
    return state != nullptr && state->due == copy_reason::gap;
  }
  /// The name of the table whose fingerprint includes this table or partition; null if none does.
  const Name* owner_of(catalog::Oid member) const;

  // The returned references may be modified until the next `store`.
  OverallState& edit_overall();
  TableState& edit(const Name& name);
  void set_fingerprint(const Name& name, std::shared_ptr<const catalog::Fingerprint> fingerprint);
  /// The horizon is stored only along with other changes, because an older horizon is never wrong.
  void advance_horizon(catalog::Xid horizon) { overall_.horizon = horizon; }
  void have_horizon_stored() { has_changes_ = true; }

  /// Puts the changes in the resume point. Call it only where a mark follows.
  void store();
  /// Makes a new copy of every table due, and stores that.
  void note_gap();
  /// Reverts to the stored states, but keeps the last line's number so that none is used twice.
  void discard_changes();
  /// Reports the table's progress to the meter.
  void show(const Name& name) const;

 private:
  using Tables = std::map<Name, TableState>;

  void load();
  void replace(Tables::iterator table, std::shared_ptr<const catalog::Fingerprint> fingerprint);

  StateStore& store_;
  report::Meter& meter_;
  const change::MaskKey* mask_key_;

  OverallState overall_;
  Tables tables_;
  std::unordered_map<catalog::Oid, const Name*> owners_;
  bool has_changes_ = false;
  /// If false, no table is due for a gap, which spares each change a search.
  bool may_have_gaps_ = false;
  /// The tables edited since the last `store`, each with the fingerprint that is stored for it.
  std::map<Name, std::shared_ptr<const catalog::Fingerprint>> edited_;
};

}  // namespace walcat::source::backfill
