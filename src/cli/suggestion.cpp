#include "walcat/cli/suggestion.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/text.hpp"

namespace walcat::cli {
namespace {

/// How many letters have to be added, removed, replaced, or swapped with the next.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<std::size_t>> costs(from.size() + 1,
                                              std::vector<std::size_t>(to.size() + 1));
  std::iota(costs[0].begin(), costs[0].end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    costs[i][0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      costs[i][j] = std::min({costs[i - 1][j] + 1, costs[i][j - 1] + 1,
                              costs[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        costs[i][j] = std::min(costs[i][j], costs[i - 2][j - 2] + 1);
    }
  }
  return costs.back().back();
}

}  // namespace

std::string hint_for_unknown(const Options& declared, std::string_view word,
                             std::string_view dashes) {
  constexpr std::size_t longest_name = 40;
  word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
  std::string typed = lower_case(word.substr(0, word.find('=')));
  std::ranges::replace(typed, '_', '-');
  if (typed == "database") typed = "dbname";
  if (typed.size() < 3 || typed.size() > longest_name) return {};

  std::map<std::size_t, std::vector<std::string>> by_distance;
  for (const Option& option : declared) {
    for (const std::string& name : option.names) {
      // walcat's own options cannot be abbreviated, so a part of a name is a likely mistake.
      const std::size_t as_part = contains(name, typed) ? 2 : longest_name;
      const std::size_t distance =
          std::min(edit_distance(typed, name), name.starts_with(typed) ? 1 : as_part);
      if (distance <= (typed.size() + 2) / 3 || contains(name, typed))
        by_distance[distance].push_back(fmt::format("{}{}", dashes, name));
    }
  }
  if (by_distance.empty() || by_distance.begin()->second.size() > 3) return {};
  return fmt::format("Did you mean {}?", fmt::join(by_distance.begin()->second, " or "));
}

}  // namespace walcat::cli
