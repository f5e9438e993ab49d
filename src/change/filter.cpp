#include "walcat/change/filter.hpp"

#include <algorithm>

namespace walcat::change {

Lineage::Lineage(const QualifiedName& table, const std::vector<QualifiedName>& ancestors,
                 const Encoding& encoding) {
  const auto add = [&](const QualifiedName& name) {
    names_.push_back({encoding.to_utf8(name.schema), encoding.to_utf8(name.name)});
  };
  add(table);
  std::ranges::for_each(ancestors, add);
}

bool Lineage::matches(const Pattern& pattern) const {
  return std::ranges::any_of(names_, [&](const QualifiedName& table) {
    return pattern.matches({table.schema, table.name});
  });
}

bool Lineage::matches(const Pattern& pattern, const std::string& column) const {
  return std::ranges::any_of(names_, [&](const QualifiedName& table) {
    return pattern.matches({table.schema, table.name, column});
  });
}

bool Lineage::is_wanted(const FilterSettings& filter) const {
  const auto matching = [&](const Pattern& pattern) { return matches(pattern); };
  return (filter.tables.empty() || std::ranges::any_of(filter.tables, matching)) &&
         std::ranges::none_of(filter.excluded_tables, matching);
}

bool Lineage::hides(const FilterSettings& filter, const std::string& column) const {
  return std::ranges::any_of(filter.excluded_columns,
                             [&](const Pattern& pattern) { return matches(pattern, column); });
}

}  // namespace walcat::change
