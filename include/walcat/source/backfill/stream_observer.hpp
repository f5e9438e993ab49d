#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "walcat/change/observer.hpp"
#include "walcat/source/backfill/chunk_copier.hpp"
#include "walcat/source/backfill/reviewer.hpp"
#include "walcat/source/backfill/whole_copier.hpp"

namespace walcat::source::backfill {

/// Tells the parts of a backfill what the stream means for them.
class StreamObserver final : public change::Observer {
 public:
  StreamObserver(Context& context, Reviewer& reviewer, ChunkCopier& chunks, WholeCopier& whole)
      : context_(context), reviewer_(reviewer), chunks_(chunks), whole_(whole) {}

  void begin(const change::Transaction& transaction) override;
  /// Throws `refused` for a change that does not identify its row. But if the table has been fixed
  /// or dropped since, the change is left out, and the table becomes stale.
  bool admits(const change::Change& change) override;
  void change(const change::Change& change, const change::Transaction& transaction) override;
  void commit() override;

  /// Returns true if the message is a --reload request for this slot.
  bool intercept(const change::Message& message);

 private:
  /// A column whose values can have enum labels, or are of a type that the fingerprint lacks.
  struct Watched {
    std::size_t index = 0;
    /// As in catalog::Sighting.
    std::size_t place = 0;
    /// As in the fingerprint; 0 if the fingerprint does not have the column.
    catalog::Oid last_label = 0;
  };

  /// A table's description that has been compared with the table's fingerprint and plan.
  struct Checked {
    std::uint64_t serial = 0;
    bool is_followed = false;
    catalog::Xid last_writer = 0;
    std::vector<Watched> watched;
  };

  /// The partitions that the transaction may have created, and a count of the root's changes.
  struct Birth {
    std::set<catalog::Oid> partitions;
    std::size_t changes = 0;
  };

  bool may_follow_unsent_truncate(const change::Table& table) const;
  Checked& check(const change::Table& table);
  void compare_with_fingerprint(const change::Table& table, Checked& checked);
  void compare_by_numbers(const change::Table& table, const catalog::Fingerprint& known,
                          Checked& checked);
  void compare_with_plan(const change::Table& table);
  void check_values(const change::Change& change, const Checked& checked);
  /// As TableStates::owner_of, but also for a partition that is newer than the fingerprint.
  const Name* owner_of(catalog::Oid member) const;
  /// Notes that a change of this table or partition was written under `name`, or if null, left out.
  void note_written(catalog::Oid member, const Name* name);
  /// Whether the catalog shows that the partition had its known bounds at this change.
  bool has_kept_its_bounds(catalog::Oid member, const catalog::Fingerprint& known) const;
  void note_missing_values(const change::Change& change);
  void note(const Name& name, catalog::Sighting sighting);
  void note_stale(const Name& name, const char* reason);

  Context& context_;
  Reviewer& reviewer_;
  ChunkCopier& chunks_;
  WholeCopier& whole_;
  catalog::Moment moment_;
  std::map<Name, Birth> births_;
  std::unordered_map<catalog::Oid, Checked> checked_;
  std::uint64_t checked_at_ = 0;
};

}  // namespace walcat::source::backfill
