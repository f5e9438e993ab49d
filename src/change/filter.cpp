#include "walcat/change/filter.hpp"

#include <algorithm>
#include <iterator>

namespace walcat::change {

bool FilterSettings::names_tables() const {
  const auto has_table = [](const Pattern& column) { return column.parts().size() > 1; };
  return !tables.empty() || !excluded_tables.empty() || std::ranges::any_of(columns, has_table) ||
         std::ranges::any_of(excluded_columns, has_table);
}

Lineage::Lineage(const QualifiedName& table, const std::vector<QualifiedName>& ancestors) {
  add(table, When::then);
  for (const QualifiedName& ancestor : ancestors) add(ancestor, When::then);
}

void Lineage::add(const QualifiedName& name, When when) {
  names_.emplace_back(QualifiedName{name.schema, name.name}, when);
}

std::vector<const Pattern*> Lineage::matching(const PatternSet& patterns, When last) const {
  return matching(patterns, {}, last);
}

std::vector<const Pattern*> Lineage::matching(const PatternSet& patterns, const std::string& column,
                                              When last) const {
  return matching(patterns, column, When::inherited, last);
}

std::vector<const Pattern*> Lineage::matching(const PatternSet& patterns, const std::string& column,
                                              When first, When last) const {
  std::vector<const Pattern*> found;
  for (const auto& [table, when] : names_) {
    if (patterns.empty() || when < first || when > last) continue;
    std::vector names{table.schema, table.name};
    if (!column.empty()) names.push_back(column);
    std::ranges::copy(patterns.matching(names), std::back_inserter(found));
  }
  return found;
}

bool Lineage::is_wanted(const FilterSettings& filter, When for_tables, When for_excluded) const {
  return (filter.tables.empty() || !matching(filter.tables, for_tables).empty()) &&
         matching(filter.excluded_tables, {}, When::then, for_excluded).empty();
}

bool Lineage::has_other_names() const {
  return std::ranges::any_of(names_, [](const auto& name) { return name.second > When::then; });
}

bool Lineage::allows(const FilterSettings& filter, const std::string& column) const {
  return filter.columns.empty() || !matching(filter.columns, column, When::later).empty();
}

bool Lineage::excludes(const FilterSettings& filter, const std::string& column) const {
  return !matching(filter.excluded_columns, column, When::earlier).empty();
}

PatternSet table_patterns(const FilterSettings& filter) {
  PatternSet patterns;
  for (const PatternSet* set : {&filter.tables, &filter.excluded_tables}) {
    for (const Pattern& table : *set) patterns.add(table);
  }
  for (const PatternSet* set : {&filter.columns, &filter.excluded_columns}) {
    for (const Pattern& column : *set) {
      if (column.parts().size() > 1) patterns.add(column.without_last_part());
    }
  }
  return patterns;
}

}  // namespace walcat::change
