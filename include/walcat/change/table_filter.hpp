#pragma once

#include <set>
#include <string>
#include <vector>

#include "walcat/change/column_filter.hpp"
#include "walcat/change/context.hpp"
#include "walcat/change/placement.hpp"

namespace walcat::change {

/// Applies the patterns to a table. Where the catalog leaves a doubt, the user is warned, a table
/// that may have been selected is selected, and whatever may have been excluded is excluded.
class TableFilter {
 public:
  TableFilter(const FilterSettings& filter, const Context& context);

  bool wants(const Table& table, const Lineage& lineage) const;

  ColumnNames column_names(const Table& table, const Placement& placement) const;

  /// Sets `hidden`, `excluded` and `mask`. `is_open` is as in Placement. Throws `refused` if a mask
  /// does not fit its column.
  void guard_columns(Table& table, const Lineage& lineage, const ColumnNames& names,
                     bool is_open) const;

  /// Stores in the catalog the names that the stream has shown for an annotated table, so that its
  /// exclusions and masks survive a rename. This invalidates `placement`.
  void remember(const Table& table, const Placement& placement) const;

  /// Whether a later run needs the table's history in order to filter it as this one does.
  bool needs_history(const catalog::History& history) const;

 private:
  void remember_names(const Table& table, const Placement& placement,
                      const Placement::Candidate& candidate, const ColumnNames& names) const;
  void report_lost(const Table& table, const Lineage& lineage) const;

  const FilterSettings& filter_;
  Context context_;
  /// The table part of every pattern that has one.
  PatternSet table_names_;
  /// The column part of every pattern of --exclude-column and --mask.
  PatternSet guarded_names_;
};

}  // namespace walcat::change
