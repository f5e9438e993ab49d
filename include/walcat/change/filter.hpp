#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/base/pattern.hpp"
#include "walcat/change/operation.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

struct FilterSettings {
  Patterns tables;
  Patterns excluded_tables;
  Patterns excluded_columns;
  Ops ops = Ops::all();

  /// Whether a table's name can make a difference.
  bool names_tables() const {
    return !tables.empty() || !excluded_tables.empty() ||
           std::ranges::any_of(excluded_columns,
                               [](const Pattern& column) { return column.parts().size() > 1; });
  }
  explicit operator bool() const {
    return names_tables() || !excluded_columns.empty() || ops != Ops::all();
  }
};

/// A table and the tables that it is a partition of. A pattern that matches any of them matches.
class Lineage {
 public:
  Lineage(const QualifiedName& table, const std::vector<QualifiedName>& ancestors,
          const Encoding& encoding);

  bool matches(const Pattern& pattern) const;
  /// `column` is in UTF-8.
  bool matches(const Pattern& pattern, const std::string& column) const;

  bool is_wanted(const FilterSettings& filter) const;
  bool hides(const FilterSettings& filter, const std::string& column) const;

 private:
  std::vector<QualifiedName> names_;  ///< In UTF-8, as patterns are.
};

}  // namespace walcat::change
