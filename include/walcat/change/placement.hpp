#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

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
    /// The table that the stream's may have been renamed to; null if that is `Placement::table`.
    const TableHistory* renamed_to = nullptr;
  };

  /// Null if the cache does not know the table.
  const TableHistory* table = nullptr;
  /// At least one.
  std::vector<Possibility> possibilities;
  /// The table may have been a partition of a table that no possibility has.
  bool is_open = false;
  /// An ancestor may have had a name that no possibility has.
  bool may_lack_names = false;
  /// As in TableHistory::Past.
  bool has_pending_ddl = false;
  /// The table could become a partition of a table that a pattern names, and is none now.
  bool could_be_attached = false;
};

/// Works placements out from the schema cache.
class PlacementFinder {
 public:
  PlacementFinder(const FilterSettings& filter, const SchemaCache& cache)
      : patterns_(table_patterns(filter)), cache_(cache) {}

  Placement place(const Table& table, const Moment& moment);

  /// Whether a pattern matches any name that the table or an ancestor has had.
  bool is_named(const TableHistory& table) const;
  /// The partitioned tables for which that holds.
  const std::vector<const TableHistory*>& named_parents();

 private:
  using Possibility = Placement::Possibility;
  using Tables = std::vector<const TableHistory*>;

  /// The tables that meet some condition, as of a generation of the cache.
  struct Selection {
    std::uint64_t generation = 0;
    Tables tables;
  };

  /// One call of `place`.
  struct Search {
    const Table& table;
    const Moment& moment;
    Placement placement;
    /// The present name of the stream's schema, if that has been renamed since.
    std::string renamed_schema;
  };

  /// Finds the table that had the name. Returns the others that may have had it.
  Tables find_by_name(Search& search) const;
  /// Adds the possibilities that the change was made to `table`.
  void assume(const TableHistory& table, Search& search);
  /// Adds each way in which `base` can go on with this parent.
  void climb(const Possibility& base, Oid parent, Search& search);
  /// Adds the possibilities that the ancestor had a name that another table has taken since.
  void add_successors(const Possibility& base, const TableHistory& ancestor, Search& search);
  void add_lookalike_parents(Search& search);
  /// Adds the possibilities that the table was a child, and was dropped or set free before we
  /// looked.
  void add_lookalike_bases(Search& search);
  void add_renamed_lookalikes(Search& search);

  void add_names(const TableHistory& table, const QualifiedName& name,
                 const TableHistory::Past& past, Lineage& lineage) const;
  /// Adds the names of the tables that `table` inherited from.
  void add_bases(const TableHistory& table, Lineage& lineage, Search& search) const;
  bool matches(const QualifiedName& name) const;
  /// The condition has to be the same in each call with one selection.
  const Tables& select(Selection& selection,
                       const std::function<bool(const TableHistory&)>& condition) const;

  PatternSet patterns_;
  const SchemaCache& cache_;
  Selection named_parents_;
  Selection named_bases_;
  Selection renamed_;
  Selection named_directly_;
};

}  // namespace walcat::change
