#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "walcat/base/pattern.hpp"

namespace walcat {

/// Patterns with an index, so that a name is tried only against those that can match it.
class PatternSet {
 public:
  void add(Pattern pattern);

  bool empty() const { return patterns_.empty(); }
  Patterns::const_iterator begin() const { return patterns_.begin(); }
  Patterns::const_iterator end() const { return patterns_.end(); }

  /// Those for which Pattern::matches holds, in the order in which they were added.
  std::vector<const Pattern*> matching(const std::vector<std::string>& names) const;
  bool matches(const std::vector<std::string>& names) const { return !matching(names).empty(); }

 private:
  /// Which part of a pattern a fragment is in, counted from the right, and the fragment's size.
  using Place = std::pair<std::size_t, std::size_t>;
  using Indexes = std::vector<std::size_t>;

  Patterns patterns_;
  /// Each pattern is filed under one of its fragments.
  std::map<Place, std::unordered_map<std::string, Indexes>> by_fragment_;
  Indexes without_fragments_;
};

}  // namespace walcat
