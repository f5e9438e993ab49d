#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "walcat/change/change.hpp"
#include "walcat/source/backfill/settings.hpp"

namespace walcat::source::backfill {

/// Null values and hidden columns do not count, so a new column changes nothing.
std::uint64_t hash_of(const change::Row& row, const change::Row* old_row = nullptr);

/// After a TRUNCATE, the output's copy of a table has just the rows that the stream has brought. A
/// tally is the sum of their hashes. If a query finds the same sum in the table, the copy is true,
/// whatever DDL has come in between. The two need not be of one instant, as long as both are after
/// the look: the stream makes up for the changes from either to the other.
class Tallies {
 public:
  void add(const Name& name, const change::Change& change, const catalog::Moment& moment);
  void commit(const catalog::Moment& moment);

  bool has(const Name& name) const { return tallies_.contains(name); }
  /// A query begins. Until `has_had` is asked, the sums from the look on are kept.
  void watch(const Name& name, const catalog::Look& look);
  bool has_had(const Name& name, std::uint64_t sum);

  void forget(const Name& name);
  /// Forgets it if the look has come after its TRUNCATE.
  void forget_before(const Name& name, const catalog::Look& look);

 private:
  struct Tally {
    catalog::Moment truncated_at;
    std::uint64_t sum = 0;
    /// An update does not bring the old row, so the hashes of some rows are kept by those of keys.
    std::unordered_map<std::size_t, std::uint64_t> rows;
  };

  /// False if the tally cannot follow the change.
  bool apply(const change::Change& change, Tally& tally);

  std::map<Name, Tally> tallies_;
  std::map<Name, std::pair<catalog::Look, std::unordered_set<std::uint64_t>>> watched_;
  std::size_t rows_ = 0;
};

}  // namespace walcat::source::backfill
