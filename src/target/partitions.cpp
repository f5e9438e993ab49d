#include "walcat/target/partitions.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/target/sql.hpp"

namespace walcat::target {
namespace {

/// Takes a value from the start of `text`, and returns it as a constant. Returns an empty string
/// for NULL, MINVALUE and MAXVALUE.
std::string take_bound(std::string_view& text) {
  const bool is_quoted = text.starts_with('\'') && closing_quote(text) != std::string_view::npos;
  const std::string_view word =
      text.substr(0, is_quoted ? closing_quote(text) + 1 : text.find_first_of(",)"));
  text.remove_prefix(word.size());
  if (is_quoted) return literal(unquote(word));
  return word == "NULL" || word == "MINVALUE" || word == "MAXVALUE" ? "" : literal(word);
}

/// Empty if the bounds are neither a range nor a list.
std::string condition_of(std::string_view bounds, const std::string& column) {
  if (consume(bounds, "FOR VALUES FROM (")) {
    std::string condition = column + " IS NOT NULL";
    if (const std::string lower = take_bound(bounds); !lower.empty())
      condition += fmt::format(" AND {} >= {}", column, lower);
    if (!consume(bounds, ") TO (")) return {};
    if (const std::string upper = take_bound(bounds); !upper.empty())
      condition += fmt::format(" AND {} < {}", column, upper);
    return bounds == ")" ? condition : "";
  }
  if (!consume(bounds, "FOR VALUES IN (")) return {};
  std::vector<std::string> alternatives;
  do {
    const std::string value = take_bound(bounds);
    alternatives.push_back(column + (value.empty() ? " IS NULL" : " = " + value));
  } while (consume(bounds, ", "));
  return bounds == ")" ? fmt::to_string(fmt::join(alternatives, " OR ")) : "";
}

}  // namespace

std::optional<std::string> condition_for(const std::vector<Oid>& removed,
                                         const Partitions& partitions, const Definition& table) {
  std::vector<std::string> alternatives;
  for (const Oid oid : removed) {
    const auto found = partitions.find(oid);
    if (found != partitions.end() && std::ranges::count(removed, found->second.parent) > 0)
      continue;
    std::vector<std::string> levels;
    for (Oid next = oid; next != table.oid; next = partitions.at(next).parent) {
      if (!partitions.contains(next) || levels.size() > partitions.size()) return std::nullopt;
      const Partition& level = partitions.at(next);
      const Column* const column = table.column(level.column);
      if (column == nullptr ||
          levels.emplace_back(condition_of(level.bounds, identifier(column->name))).empty())
        return std::nullopt;
    }
    alternatives.push_back(fmt::format("({})", fmt::join(levels, ") AND (")));
  }
  if (alternatives.empty()) return std::nullopt;
  return fmt::to_string(fmt::join(alternatives, " OR "));
}

}  // namespace walcat::target
