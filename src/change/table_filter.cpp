#include "walcat/change/table_filter.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/change/column_match.hpp"

namespace walcat::change {
namespace {

using Possibility = Placement::Possibility;

void add_column_names(const TableHistory& table, const CatalogColumn* column,
                      std::vector<std::string>& names) {
  if (column == nullptr) return;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  };
  add(column->name);
  if (const auto former = table.former_column_names.find(column->number);
      former != table.former_column_names.end())
    std::ranges::for_each(former->second, add);
}

std::string what_is_unknown(const std::string& table, const TableHistory* named) {
  if (named == nullptr)
    return fmt::format("cannot tell which table {} belonged to when it was changed", table);
  const char* const otherwise = named->had_children ? "a child of" : "what is now";
  return fmt::format("cannot tell whether table {} was {} {} when it was changed", table,
                     named->partitioned ? "a partition of" : otherwise,
                     quoted(named->latest().name));
}

}  // namespace

TableFilter::TableFilter(const FilterSettings& filter, const Context& context)
    : filter_(filter), context_(context) {
  for (const Pattern& pattern : filter.excluded_columns) excluded_names_.add(pattern.last_part());
}

bool TableFilter::may_exclude(const std::string& column) const {
  return !excluded_names_.empty() && excluded_names_.matches({column});
}

bool TableFilter::wants(const Table& table, const Placement& placement) const {
  const std::vector<Possibility>& all = placement.possibilities;
  const auto is_wanted = [&](const Possibility& one) { return one.lineage.is_wanted(filter_); };
  const Possibility& chosen = *std::ranges::max_element(all, {}, [&](const Possibility& one) {
    return std::pair{one.named != nullptr, is_wanted(one)};
  });
  const bool wanted = is_wanted(chosen);
  if (std::ranges::count(all, !wanted, is_wanted) > 0) {
    context_.warnings.doubt(what_is_unknown(name_of(table), chosen.named),
                            wanted ? "its changes are written" : "its changes are left out");
  } else if (chosen.lineage.has_other_names()) {
    warn_of_other_names(table, chosen.lineage, wanted);
  }
  return wanted;
}

void TableFilter::warn_of_other_names(const Table& table, const Lineage& lineage,
                                      bool wanted) const {
  using enum Lineage::When;
  if (lineage.is_wanted(filter_, then, then) == wanted &&
      lineage.is_wanted(filter_, earlier, earlier) == wanted)
    return;
  const std::string renamed = fmt::format(
      "table {} or its parent has been renamed or moved, and the filters treat the two names "
      "differently",
      name_of(table));
  const char* const effect = wanted ? "its changes under this name are written"
                                    : "its changes under this name are left out";
  const auto lost_its_table = [&](const PatternSet& patterns) {
    return !std::ranges::all_of(lineage.matching(patterns, earlier), [&](const Pattern* pattern) {
      return matches_any_table(*pattern);
    });
  };
  if (context_.warnings.is_strict() &&
      ((wanted && !lineage.is_wanted(filter_, later, later)) || lost_its_table(filter_.tables) ||
       lost_its_table(filter_.excluded_tables)))
    context_.warnings.doubt(renamed, effect);
  context_.warnings.warn(fmt::format("{}; {}", renamed, effect));
}

bool TableFilter::matches_any_table(const Pattern& pattern) const {
  return std::ranges::any_of(context_.schema.tables(), [&](const auto& entry) {
    const auto& [schema, name] = entry.second.latest().name;
    return !entry.second.gone_at && pattern.matches({schema, name});
  });
}

TableFilter::ColumnNames TableFilter::column_names(const Table& table, const Placement& placement,
                                                   const Possibility& possibility,
                                                   const Moment& moment) const {
  ColumnNames names;
  for (const Column& column : table.columns) names.emplace_back(1, column.name);
  const auto add_from = [&](const TableHistory* history) {
    const std::vector<ColumnMatch> matches = match_columns(table, *history, moment);
    for (std::size_t index = 0; index < names.size(); ++index) {
      add_column_names(*history, matches[index].likeliest, names[index]);
      for (const CatalogColumn* other : matches[index].others)
        add_column_names(*history, other, names[index]);
    }
  };
  if (placement.table != nullptr) add_from(placement.table);
  // A partition that is younger than a rename has the former name only in its ancestors.
  std::ranges::for_each(possibility.relatives, add_from);
  return names;
}

void TableFilter::report(const Table& table, const Column& column,
                         const MatchReason& reason) const {
  if (!reason.is_disputed && (!column.excluded || reason.by_own_name)) return;
  const std::string subject = column_subject(table, column);
  if (reason.is_disputed) {
    context_.warnings.doubt(
        fmt::format("cannot tell which patterns applied to {} when it was changed", subject),
        column.hidden ? "the column is hidden" : "the column is shown");
  } else {
    context_.warnings.warn(
        fmt::format("{} is hidden, because --exclude-column matches {}", subject,
                    reason.by_name_alone ? "its name, and the table has since been dropped or moved"
                                         : "another name that it has had"));
  }
}

void TableFilter::hide_columns(Table& table, const Placement& placement,
                               const Moment& moment) const {
  std::vector<ColumnNames> names;
  names.reserve(placement.possibilities.size());
  for (const Possibility& possibility : placement.possibilities)
    names.push_back(column_names(table, placement, possibility, moment));

  for (Column& column : table.columns) {
    std::size_t allowing = 0;
    std::size_t excluding = 0;
    bool by_own_name = false;
    for (std::size_t index = 0; index < names.size(); ++index) {
      const Lineage& lineage = placement.possibilities[index].lineage;
      const std::vector<std::string>& its_names = names[index][column.index];
      const auto excluded = std::ranges::find_if(
          its_names, [&](const std::string& name) { return lineage.excludes(filter_, name); });
      allowing += lineage.allows(filter_, its_names.front()) ? 1U : 0U;
      excluding += excluded != its_names.end() ? 1U : 0U;
      by_own_name = by_own_name || excluded == its_names.begin();
    }
    const bool is_suspect =
        (placement.is_open || placement.may_lack_names) && may_exclude(column.name);
    column.excluded = excluding > 0 || is_suspect || (column.number == 0 && column.was_excluded);
    column.hidden = column.excluded || allowing == 0;
    const std::size_t deciding = column.excluded ? excluding : allowing;
    if (allowing > 0)
      report(table, column,
             {.is_disputed = deciding > 0 && deciding < names.size(),
              .by_own_name = by_own_name,
              .by_name_alone = is_suspect && excluding == 0});
  }
  if (!filter_.columns.empty() && table.has_all_columns && !table.columns.empty() &&
      std::ranges::all_of(table.columns, &Column::hidden))
    context_.warnings.warn(
        fmt::format("--column leaves table {} without any column", name_of(table)));
}

}  // namespace walcat::change
