#pragma once

#include <cstdint>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/schema_cache.hpp"

namespace walcat::change {

/// Which table a change was made to, and which tables that was a partition of at the time.
struct Placement {
  struct Possibility {
    Lineage lineage;
    /// The tables of the lineage other than `Placement::table`, the nearest first.
    std::vector<const TableHistory*> relatives;
    /// The nearest of those that a pattern names; null if there is none.
    const TableHistory* named = nullptr;
  };

  /// Null if the cache does not know it.
  const TableHistory* table = nullptr;
  /// At least one.
  std::vector<Possibility> possibilities;
  /// It may have been a partition of a table that no possibility has.
  bool is_open = false;
  /// As in TableHistory::Past.
  bool is_behind = false;
  /// It could become a partition of a table that a pattern names, and is none now.
  bool could_be_attached = false;
};

/// Works placements out from the schema cache.
class Placer {
 public:
  Placer(const FilterSettings& filter, const SchemaCache& cache, const Encoding& encoding)
      : patterns_(table_patterns(filter)), cache_(cache), encoding_(encoding) {}

  Placement place(const Table& table, const Moment& moment);

  /// Whether a pattern matches any name that the table or an ancestor has had.
  bool is_named(const TableHistory& table) const;
  /// The partitioned tables for which that holds.
  const std::vector<const TableHistory*>& named_parents();

 private:
  using Possibility = Placement::Possibility;

  /// Finds the table that had the name. Returns the others that may have had it.
  std::vector<const TableHistory*> find_by_name(const QualifiedName& name, const Moment& moment,
                                                Placement& placement) const;
  /// Adds each way in which `base` can go on with this parent.
  void climb(const Possibility& base, Oid parent, const Moment& moment, Placement& placement) const;
  /// Adds the possibilities that the change was made to `table`.
  void assume(const TableHistory& table, const QualifiedName& name, const Moment& moment,
              Placement& placement) const;
  void add_lookalikes(const Table& table, const Moment& moment, Placement& placement);
  void add_names(const TableHistory& table, const QualifiedName& name,
                 const TableHistory::Past& past, Lineage& lineage) const;
  bool matches_a_name_of(const TableHistory& table) const;
  void index_cache();

  PatternSet patterns_;
  const SchemaCache& cache_;
  const Encoding& encoding_;

  std::uint64_t indexed_generation_ = 0;
  std::vector<const TableHistory*> named_parents_;
  /// The other named tables that have been renamed.
  std::vector<const TableHistory*> named_renamed_;
};

}  // namespace walcat::change
