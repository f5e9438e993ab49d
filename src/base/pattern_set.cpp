#include "walcat/base/pattern_set.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"

namespace walcat {

void PatternSet::add(Pattern pattern) {
  Content& own = own_content();
  Indexes* emptiest = nullptr;
  const std::vector<Glob>& parts = pattern.parts();
  for (std::size_t from_right = 0; from_right < parts.size(); ++from_right) {
    for (const std::string& fragment : parts[parts.size() - 1 - from_right].fragments()) {
      Indexes& filed = own.by_fragment[{from_right, fragment.size()}][fragment];
      if (emptiest == nullptr || filed.size() < emptiest->size()) emptiest = &filed;
    }
  }
  (emptiest != nullptr ? *emptiest : own.without_fragments).push_back(own.patterns.size());
  own.patterns.push_back(std::move(pattern));
}

bool PatternSet::add_list(std::string_view text, std::size_t most_parts) {
  Patterns parsed = Pattern::parse_list(text, most_parts);
  if (parsed.empty()) return false;
  if (own_content().lists.emplace(trim(text)).second) {
    for (Pattern& pattern : parsed) add(std::move(pattern));
  }
  return true;
}

std::vector<const Pattern*> PatternSet::matching(const std::vector<std::string>& names) const {
  std::vector<const Pattern*> found;
  for (const Indexes* group : candidates(names)) {
    for (const std::size_t index : *group) {
      const Pattern& pattern = content().patterns[index];
      if (pattern.matches(names)) found.push_back(&pattern);
    }
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

bool PatternSet::matches(const std::vector<std::string>& names) const {
  return std::ranges::any_of(candidates(names), [&](const Indexes* group) {
    return std::ranges::any_of(
        *group, [&](std::size_t index) { return content().patterns[index].matches(names); });
  });
}

const PatternSet::Content& PatternSet::content() const {
  static const Content none;
  return content_ ? *content_ : none;
}

PatternSet::Content& PatternSet::own_content() {
  if (content_.use_count() != 1) content_ = std::make_shared<Content>(content());
  return *content_;
}

std::vector<const PatternSet::Indexes*> PatternSet::candidates(
    const std::vector<std::string>& names) const {
  std::vector groups{&content().without_fragments};
  for (const auto& [place, filed] : content().by_fragment) {
    const auto [from_right, size] = place;
    if (from_right >= names.size()) break;
    const std::string name = lower_case(names[names.size() - 1 - from_right]);
    for (std::size_t at = 0; at + size <= name.size(); ++at) {
      if (const auto found = filed.find(name.substr(at, size)); found != filed.end())
        groups.push_back(&found->second);
    }
  }
  return groups;
}

}  // namespace walcat
