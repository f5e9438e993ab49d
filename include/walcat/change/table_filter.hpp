#pragma once

#include <string>
#include <vector>

#include "walcat/change/context.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/placement.hpp"

namespace walcat::change {

/// Applies the patterns to a table. Where the possibilities disagree, it is taken for a partition
/// of the table that a pattern names, a column is hidden if any of them excludes it, and the user
/// is told.
class TableFilter {
 public:
  TableFilter(const FilterSettings& filter, const Context& context);

  bool wants(const Table& table, const Placement& placement) const;
  /// Sets `hidden` and `excluded`. The columns must have their numbers.
  void hide_columns(Table& table, const Placement& placement, const Moment& moment) const;
  /// Whether a pattern for columns can match this one in some table.
  bool may_exclude(const std::string& column) const;

 private:
  /// By a column's index, all the names that it has had, in UTF-8. The first is the stream's.
  using ColumnNames = std::vector<std::vector<std::string>>;

  /// Why a column is hidden or shown.
  struct MatchReason {
    /// The possibilities disagree.
    bool is_disputed = false;
    bool by_own_name = false;
    /// Only the last part of a pattern matches.
    bool by_name_alone = false;
  };

  void report(const Table& table, const Column& column, const MatchReason& reason) const;
  ColumnNames column_names(const Table& table, const Placement& placement,
                           const Placement::Possibility& possibility, const Moment& moment) const;
  void warn_of_other_names(const Table& table, const Lineage& lineage, bool wanted) const;
  bool matches_any_table(const Pattern& pattern) const;

  static std::string name_of(const Table& table) { return quoted(table.name); }

  const FilterSettings& filter_;
  Context context_;
  /// Those of --exclude-column, without their tables.
  PatternSet excluded_names_;
};

}  // namespace walcat::change
