#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "walcat/base/pattern_set.hpp"
#include "walcat/change/mask.hpp"
#include "walcat/change/operation.hpp"

namespace walcat::change {

/// A --key option: the user vouches that these columns identify a row of the table.
struct VouchedKey {
  std::string text;
  /// Holds exactly one pattern.
  PatternSet table;
  /// The column names, which have no wildcards.
  std::vector<Glob> columns;
};

struct FilterSettings {
  PatternSet tables;
  PatternSet excluded_tables;
  /// --column. If there are such patterns, all other columns are hidden.
  PatternSet columns;
  PatternSet excluded_columns;
  /// --keep-table and --keep-column: no former or merely possible name excludes what these match.
  PatternSet kept_tables;
  PatternSet kept_columns;
  /// If several match a column, the last one counts.
  std::vector<Mask> masks;
  /// Null unless a mask needs it.
  std::shared_ptr<MaskKey> mask_key;
  std::vector<VouchedKey> keys;
  Ops ops = Ops::all();
  /// A pattern that matches nothing ends the run, and so does any doubt.
  bool is_strict = false;
  /// The patterns are those of a feed, which may know of renames that this run does not.
  bool lacks_history = false;
  /// The output gets the tables' definitions too, with their partitions' parents. It computes the
  /// generated columns that the stream lacks.
  bool copies_definitions = false;

  /// Whether some patterns stick to a column through its renames.
  bool guards_columns() const { return !excluded_columns.empty() || !masks.empty(); }
  bool names_columns() const { return !columns.empty() || guards_columns(); }
  /// Those patterns.
  std::vector<const PatternSet*> column_guards() const {
    std::vector guards{&excluded_columns};
    for (const Mask& mask : masks) guards.push_back(&mask.columns);
    return guards;
  }
  /// Whether a table's name can make a difference to what is shown.
  bool names_tables() const {
    const auto has_table = [](const Pattern& column) { return column.parts().size() > 1; };
    return !tables.empty() || !excluded_tables.empty() || std::ranges::any_of(columns, has_table) ||
           std::ranges::any_of(column_guards(), [&](const PatternSet* guard) {
             return std::ranges::any_of(*guard, has_table);
           });
  }
  bool names_anything() const {
    return !tables.empty() || !excluded_tables.empty() || names_columns();
  }
  explicit operator bool() const { return names_anything() || ops != Ops::all(); }
};

}  // namespace walcat::change
