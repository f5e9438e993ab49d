#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "walcat/base/pattern_set.hpp"
#include "walcat/change/operation.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

struct FilterSettings {
  PatternSet tables;
  PatternSet excluded_tables;
  /// If there are any, all other columns are hidden.
  PatternSet columns;
  PatternSet excluded_columns;
  Ops ops = Ops::all();
  /// A pattern that matches nothing ends the run, and so does any doubt.
  bool is_strict = false;

  bool names_columns() const { return !columns.empty() || !excluded_columns.empty(); }
  /// Whether a table's name can make a difference.
  bool names_tables() const;
  bool names_anything() const {
    return !tables.empty() || !excluded_tables.empty() || names_columns();
  }
  explicit operator bool() const { return names_anything() || ops != Ops::all(); }
};

/// A table and the tables that it is a partition of. A pattern that matches any of them matches.
class Lineage {
 public:
  /// When a table had a name, compared with the change. Patterns that select tables or columns also
  /// match later names. Patterns that hide a column match earlier names too. The name of a table
  /// that this one inherits from counts for all patterns but those that exclude tables.
  enum class When : std::uint8_t { inherited, then, later, earlier };

  Lineage() = default;
  Lineage(const QualifiedName& table, const std::vector<QualifiedName>& ancestors);

  void add(const QualifiedName& name, When when);

  /// The patterns that match a name up to `last`.
  std::vector<const Pattern*> matching(const PatternSet& patterns, When last = When::then) const;
  std::vector<const Pattern*> matching(const PatternSet& patterns, const std::string& column,
                                       When last = When::then) const;

  bool is_wanted(const FilterSettings& filter) const {
    return is_wanted(filter, When::later, When::then);
  }
  bool is_wanted(const FilterSettings& filter, When for_tables, When for_excluded) const;
  bool has_other_names() const;

  bool allows(const FilterSettings& filter, const std::string& column) const;
  bool excludes(const FilterSettings& filter, const std::string& column) const;
  bool hides(const FilterSettings& filter, const std::string& column) const {
    return !allows(filter, column) || excludes(filter, column);
  }

 private:
  std::vector<const Pattern*> matching(const PatternSet& patterns, const std::string& column,
                                       When first, When last) const;

  std::vector<std::pair<QualifiedName, When>> names_;
};

/// The parts of all the filter's patterns that name tables.
PatternSet table_patterns(const FilterSettings& filter);

}  // namespace walcat::change
