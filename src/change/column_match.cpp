#include "walcat/change/column_match.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <string_view>
#include <unordered_map>

namespace walcat::change {
namespace {

using Matches = std::vector<const CatalogColumn*>;

/// Pairs columns of the stream with those of the catalog that lie between the same two matches.
void match_run(std::span<const Column> run, const Matches& candidates, bool may_skip,
               Matches& matches) {
  auto next = candidates.begin();
  for (const Column& column : run) {
    // A column may have been dropped before the change after all.
    const auto named =
        std::ranges::find_if(next, candidates.end(), [&](const CatalogColumn* candidate) {
          return candidate->name == column.name || (!may_skip && !candidate->dropped);
        });
    if (named != candidates.end() && (*named)->name == column.name) next = named;
    if (next == candidates.end()) return;
    matches[column.index] = *next++;
  }
}

}  // namespace

Matches match_columns(const Table& table, const TableHistory& history, const Moment& moment) {
  std::unordered_map<std::string_view, std::size_t> places;
  for (const Column& column : table.columns) places.emplace(column.name, column.index);
  const bool may_lack_columns =
      !table.has_all_columns || (table.oid != 0 && history.has_column_list);

  // A column that has not been altered since the change is known by its name.
  Matches matches(table.columns.size());
  std::vector<bool> is_sure(table.columns.size());
  Matches open;
  for (const CatalogColumn& column : history.columns) {
    const bool is_newer = moment.may_precede(column.changed_by, history.columns_seen_at);
    const auto place = column.dropped ? places.end() : places.find(column.name);
    if (place != places.end()) {
      matches[place->second] = &column;
      is_sure[place->second] = !is_newer;
    } else if (column.generated != '\0' && table.oid != 0) {
      continue;  // pgoutput has left it out.
    }
    // A column that the stream lacks shows that its DDL came later, whatever the IDs suggest.
    const bool is_missed =
        place == places.end() && column.changed_by != 0 && !column.dropped && !may_lack_columns;
    if (is_newer || is_missed) open.push_back(&column);
  }

  // The others keep their order, and new ones come last.
  for (std::size_t begin = 0, end = 0; begin < matches.size(); begin = end + 1) {
    for (end = begin; end < matches.size() && !is_sure[end];) ++end;
    if (begin == end) continue;
    const int after = begin > 0 ? matches[begin - 1]->number : 0;
    const int before =
        end < matches.size() ? matches[end]->number : std::numeric_limits<int>::max();
    const auto first = std::ranges::upper_bound(open, after, {}, &CatalogColumn::number);
    const auto last =
        std::ranges::lower_bound(first, open.end(), before, {}, &CatalogColumn::number);
    match_run(std::span{table.columns}.subspan(begin, end - begin), {first, last}, may_lack_columns,
              matches);
  }
  return matches;
}

bool resembles(const Table& table, const TableHistory& other, const Moment& moment) {
  const auto is_newer = [&](const CatalogColumn& column) {
    return moment.may_precede(column.changed_by, other.columns_seen_at);
  };
  const auto was_there = [&](const CatalogColumn& column) {
    return !column.dropped && column.generated == '\0' && !is_newer(column);
  };
  const bool needs_all = table.has_all_columns && !other.has_column_list;
  const auto least = needs_all ? std::ranges::count_if(other.columns, was_there) : 0;
  if (std::ssize(table.columns) < least || table.columns.size() > other.columns.size())
    return false;

  const Matches matches = match_columns(table, other, moment);
  const bool all_fit = std::ranges::all_of(table.columns, [&](const Column& column) {
    const CatalogColumn* match = matches[column.index];
    if (match == nullptr) return false;
    const auto former = other.former_column_names.find(match->number);
    const bool has_name =
        match->name == column.name ||
        (former != other.former_column_names.end() && former->second.contains(column.name));
    return is_newer(*match) ||
           (has_name && (column.type_oid == 0 || column.type_oid == match->type_oid));
  });
  return all_fit && std::ranges::count_if(matches, [&](const CatalogColumn* match) {
                      return was_there(*match);
                    }) >= least;
}

}  // namespace walcat::change
