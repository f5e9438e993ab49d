#pragma once

#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/base/settings.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

/// A table and those that it is a partition of. What a pattern says of one of them, it says of the
/// table.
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
