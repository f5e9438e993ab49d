#include "walcat/base/pattern_set.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"

namespace walcat {

void PatternSet::add(Pattern pattern) {
  Indexes* emptiest = nullptr;
  const std::vector<Glob>& parts = pattern.parts();
  for (std::size_t from_right = 0; from_right < parts.size(); ++from_right) {
    for (const std::string& fragment : parts[parts.size() - 1 - from_right].fragments()) {
      Indexes& filed = by_fragment_[{from_right, fragment.size()}][fragment];
      if (emptiest == nullptr || filed.size() < emptiest->size()) emptiest = &filed;
    }
  }
  (emptiest != nullptr ? *emptiest : without_fragments_).push_back(patterns_.size());
  patterns_.push_back(std::move(pattern));
}

std::vector<const Pattern*> PatternSet::matching(const std::vector<std::string>& names) const {
  Indexes candidates = without_fragments_;
  for (const auto& [place, filed] : by_fragment_) {
    const auto [from_right, size] = place;
    if (from_right >= names.size()) break;
    const std::string name = lower_case(names[names.size() - 1 - from_right]);
    for (std::size_t at = 0; at + size <= name.size(); ++at) {
      if (const auto found = filed.find(name.substr(at, size)); found != filed.end())
        candidates.insert(candidates.end(), found->second.begin(), found->second.end());
    }
  }
  std::ranges::sort(candidates);
  candidates.erase(std::ranges::unique(candidates).begin(), candidates.end());
  std::vector<const Pattern*> found;
  for (const std::size_t index : candidates) {
    if (patterns_[index].matches(names)) found.push_back(&patterns_[index]);
  }
  return found;
}

}  // namespace walcat
