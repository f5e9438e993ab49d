#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "walcat/base/pattern.hpp"

namespace walcat {

/// Patterns with an index, so that a name is tried only against those that can match it. Copies
/// share their memory until one of them changes.
class PatternSet {
 public:
  void add(Pattern pattern);
  /// Adds the patterns that Pattern::parse_list finds in the text. Returns false if it finds none.
  bool add_list(std::string_view text, std::size_t most_parts);

  bool empty() const { return content().patterns.empty(); }
  Patterns::const_iterator begin() const { return content().patterns.begin(); }
  Patterns::const_iterator end() const { return content().patterns.end(); }
  /// The texts that `add_list` has taken.
  const std::set<std::string>& lists() const { return content().lists; }

  /// The patterns that match `names`, in the order in which they were added.
  std::vector<const Pattern*> matching(const std::vector<std::string>& names) const;
  bool matches(const std::vector<std::string>& names) const;

 private:
  /// Which part of a pattern a fragment is in, counted from the right, and the fragment's size.
  using Place = std::pair<std::size_t, std::size_t>;
  using Indexes = std::vector<std::size_t>;

  struct Content {
    Patterns patterns;
    std::set<std::string> lists;
    /// Each pattern is filed under one of its Glob::fragments, which a matching name must contain.
    std::map<Place, std::unordered_map<std::string, Indexes>> by_fragment;
    Indexes without_fragments;
  };

  const Content& content() const;
  Content& own_content();
  /// The groups of patterns that may match `names`. A group may be listed more than once.
  std::vector<const Indexes*> candidates(const std::vector<std::string>& names) const;

  std::shared_ptr<Content> content_;
};

}  // namespace walcat
