#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "walcat/base/error.hpp"
#include "walcat/change/context.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/lineage.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

/// The names that each column may have had, and those that it is likeliest to have had.
struct ColumnNames {
  std::vector<std::set<std::string>> possible;
  std::vector<std::set<std::string>> likely;
};

/// Applies the column patterns to one table. The arguments must outlive it.
class ColumnFilter {
 public:
  /// `is_open` is as in Placement.
  ColumnFilter(const FilterSettings& filter, const Context& context, const Table& table,
               const Lineage& lineage, const ColumnNames& names, bool is_open)
      : filter_(filter),
        context_(context),
        table_(table),
        lineage_(lineage),
        names_(names),
        is_open_(is_open) {}

  /// Sets `hidden`, `excluded` and `mask`.
  void apply(std::vector<Column>& columns) const;

 private:
  /// How an exclusion or a mask comes to apply to a column.
  enum class Match : std::uint8_t { none, name, former_table, former_name, doubt, open_table };

  Match match(const PatternSet& guard, const Column& column) const;
  /// `effect` is "hidden" or "masked".
  void report(Match match, const Column& column, const char* effect, const char* option) const;
  void doubt(const Column& column, const char* effect) const;
  void hide(Column& column) const;
  /// Returns whether a mask applies.
  bool mask(Column& column) const;
  /// `masked` are the columns to which a mask applies.
  void hide_if_derived(Column& column, const std::vector<const Column*>& masked) const;
  bool is_derived(const Column& column, const std::vector<const Column*>& masked) const;
  /// Whether the stream's column may be this one of the catalog.
  bool may_be(const Column& column, const catalog::Column& known) const;
  /// Whether the column may have been a generated one, of which no look has shown the expression.
  bool may_be_generated_unseen(const Column& column) const;

  const FilterSettings& filter_;
  const Context& context_;
  const Table& table_;
  const Lineage& lineage_;
  const ColumnNames& names_;
  bool is_open_;
};

/// `subject` is as from `column_subject`.
Error misfit_error(const ColumnMask& mask, const std::string& subject, std::string_view why);

/// Throws `refused` if a mask could give two rows the same key. The key has to be marked.
void require_distinct_keys(const Table& table);

}  // namespace walcat::change
