#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "walcat/change/change.hpp"
#include "walcat/source/backfill/settings.hpp"

namespace walcat::source::backfill {

/// A hash of the row's values. Nulls and hidden columns do not count, so a new column is ignored.
std::uint64_t hash_of(const change::Row& row, const change::Row* old_row = nullptr);

/// After a TRUNCATE, the output's copy of a table has just the rows that the stream has brought. A
/// tally is the sum of their hashes. If a query finds the same sum in the table, the copy is true,
/// whatever DDL has come in between. The two sums need not be from the same instant, as long as
/// both are from after the catalog's look, because the stream brings the changes between them.
class Tallies {
 public:
  void add(const Name& name, const change::Change& change, const catalog::Moment& moment);
  void commit(const catalog::Moment& moment);

  bool has(const Name& name) const { return tallies_.contains(name); }
  /// Call this before a query sums the table. Keeps each sum from the look on, until `has_had`.
  void watch(const Name& name, const catalog::Look& look);
  bool has_had(const Name& name, std::uint64_t sum);

  void forget(const Name& name);
  /// Forgets the table's tally if the look came after the TRUNCATE.
  void forget_before(const Name& name, const catalog::Look& look);

 private:
  struct Tally {
    catalog::Moment truncated_at;
    std::uint64_t sum = 0;
    /// Maps the hash of a key to the hash of its row, because a change may lack the old row.
    std::unordered_map<std::size_t, std::uint64_t> rows;
  };

  /// False if the tally cannot follow the change.
  bool apply(const change::Change& change, Tally& tally);

  std::map<Name, Tally> tallies_;
  std::map<Name, std::pair<catalog::Look, std::unordered_set<std::uint64_t>>> watched_;
  std::size_t rows_ = 0;
};

}  // namespace walcat::source::backfill
