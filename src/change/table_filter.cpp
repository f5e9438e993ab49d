#include "walcat/change/table_filter.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "walcat/base/error.hpp"

namespace walcat::change {
namespace {

using Entry = Lineage::Entry;

bool is_guarded(const Column& column) { return column.excluded || column.mask; }

std::string what_is_unknown(const Table& table, const Entry& entry) {
  constexpr std::array roles{"what is now", "a partition of", "a child of", "a partition of"};
  return fmt::format("cannot tell whether table {} was {} {} when it was changed",
                     quoted(table.name), roles.at(static_cast<std::size_t>(entry.kin)),
                     quoted(entry.name));
}

/// Makes a Relation of the stream's description, filled in from the table's last known version.
catalog::Relation as_relation(const Table& table, const catalog::History* history) {
  catalog::Relation made = history != nullptr ? history->latest() : catalog::Relation{table.oid};
  made.name = table.name;
  made.columns.clear();
  made.primary_key = made.identity_key = made.unique_key = {};
  for (const Column& column : table.columns) {
    made.columns.push_back({.number = static_cast<catalog::ColumnNumber>(column.index + 1),
                            .name = column.name,
                            .type = column.type_oid});
    // A hidden column may be computed from a masked one, and has to stay hidden.
    for (const Column& input : table.columns) {
      if (column.hidden && input.mask)
        made.columns.back().inputs.push_back(static_cast<catalog::ColumnNumber>(input.index + 1));
    }
  }
  return made;
}

}  // namespace

TableFilter::TableFilter(const FilterSettings& filter, const Context& context)
    : filter_(filter), context_(context) {
  for (const PatternSet* tables : {&filter.tables, &filter.excluded_tables}) {
    for (const Pattern& table : *tables) table_names_.add(table);
  }
  const auto add_table_part = [&](const Pattern& column) {
    if (column.parts().size() > 1) table_names_.add(column.without_last_part());
  };
  std::ranges::for_each(filter.columns, add_table_part);
  for (const PatternSet* guard : filter.column_guards()) {
    std::ranges::for_each(*guard, add_table_part);
    for (const Pattern& column : *guard) guarded_names_.add(column.last_part());
  }
}

bool TableFilter::wants(const Table& table, const Lineage& lineage) const {
  const Entry* const selecting = lineage.selecting(filter_.tables);
  if (!filter_.tables.empty() && selecting == nullptr) {
    report_lost(table, lineage);
    return false;
  }
  const Entry* const excluding = lineage.excluding_table(filter_);
  if (excluding == nullptr) {
    // Stop, because leaving the table out would lose the rows of every new partition of a wanted
    // table that has the same columns as an excluded one.
    if (const Entry* const rival = lineage.excluded_rival(filter_))
      throw Error{ErrorKind::refused, what_is_unknown(table, *rival),
                  "If it was not, name it or its parent in --keep-table. If it was, name it in "
                  "--exclude-table."};
    if (selecting != nullptr && !selecting->is_sure)
      context_.warnings.doubt(what_is_unknown(table, *selecting), "its changes are written");
    return true;
  }
  if (!excluding->is_sure) {
    context_.warnings.doubt(what_is_unknown(table, *excluding), "its changes are left out");
  } else if (excluding->when == Entry::When::earlier) {
    context_.warnings.warn(fmt::format(
        "table {} is left out, because it {} been {} or a partition of that; to have it, name it "
        "in --keep-table",
        quoted(table.name), excluding->is_guess ? "may have" : "has", quoted(excluding->name)));
  }
  return false;
}

void TableFilter::report_lost(const Table& table, const Lineage& lineage) const {
  const catalog::Catalog& catalog = context_.catalog();
  for (const Entry& entry : lineage.entries()) {
    if (entry.is_guess || !filter_.tables.matches({entry.name.schema, entry.name.name})) continue;
    const std::string renamed = fmt::format(
        "table {} or its parent has been renamed or moved, and the filters treat the two names "
        "differently",
        quoted(table.name));
    const char* const effect = "its changes under this name are left out";
    const bool is_name_in_use =
        std::ranges::any_of(catalog.histories(entry.name), [&](const catalog::History* history) {
          return !history->gone_at && history->latest().name == entry.name;
        });
    if (is_name_in_use) {
      context_.warnings.warn(fmt::format("{}; {}", renamed, effect));
    } else {
      context_.warnings.doubt(renamed, effect);
    }
  }
}

ColumnNames TableFilter::column_names(const Table& table, const Placement& placement) const {
  ColumnNames names;
  for (const Column& column : table.columns) names.likely.push_back({column.name});
  if (!filter_.guards_columns()) return names;

  names.possible = names.likely;
  for (const auto& [history, version, columns] : placement.candidates) {
    const auto earlier =
        version ? decltype(names.likely){} : catalog::earlier_names(placement.columns, *history);
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
      if (!version) {
        names.likely[index].insert(earlier[index].begin(), earlier[index].end());
        continue;
      }
      for (const catalog::Column* column : columns[index]) {
        const bool is_likely = placement.only() != nullptr && column == columns[index].front();
        (is_likely ? names.likely : names.possible)[index].merge(history->names_of(column->number));
      }
    }
  }
  placement.lineage.add_inherited_names(names.likely);
  return names;
}

void TableFilter::guard_columns(Table& table, const Lineage& lineage, const ColumnNames& names,
                                bool is_open) const {
  ColumnFilter{filter_, context_, table, lineage, names, is_open}.apply(table.columns);
  table.masks_columns = std::ranges::any_of(
      table.columns, [](const Column& column) { return column.mask != nullptr; });
  table.hides_columns = std::ranges::any_of(table.columns, &Column::hidden);
  if (!filter_.columns.empty() && table.has_all_columns && !table.columns.empty() &&
      std::ranges::all_of(table.columns, &Column::hidden))
    context_.warnings.warn(
        fmt::format("--column leaves table {} without any column", quoted(table.name)));
}

void TableFilter::remember(const Table& table, const Placement& placement) const {
  const Placement::Candidate* const only = placement.only();
  const bool has_guarded_columns = std::ranges::any_of(table.columns, is_guarded);
  const ColumnNames names = has_guarded_columns ? column_names(table, placement) : ColumnNames{};
  if (!placement.candidates.empty() && (only == nullptr || only->version)) {
    for (const Placement::Candidate& candidate : placement.candidates)
      remember_names(table, placement, candidate, names);
    return;
  }

  const bool is_excluded = placement.lineage.excluding_table(filter_) != nullptr;
  if (!(is_excluded || has_guarded_columns) || !table.has_all_columns) return;
  const catalog::Relation gone = as_relation(table, only != nullptr ? only->history : nullptr);
  if (only != nullptr && only->history->latest() == gone) return;
  std::map<catalog::ColumnNumber, std::set<std::string>> aliases;
  for (const Column& column : table.columns) {
    if (is_guarded(column)) aliases[gone.columns[column.index].number] = names.likely[column.index];
  }
  context_.catalog().describe_gone(gone, std::move(aliases));
}

void TableFilter::remember_names(const Table& table, const Placement& placement,
                                 const Placement::Candidate& candidate,
                                 const ColumnNames& names) const {
  catalog::Catalog& catalog = context_.catalog();
  const Oid oid = candidate.history->latest().oid;
  const auto keep_guess = [&](const Entry* entry) {
    if (entry != nullptr && entry->is_guess)
      catalog.add_alias(oid, {entry->name, entry->kin, true});
  };
  keep_guess(placement.lineage.excluding_table(filter_));
  if (!candidate.version) return;
  // Even if the names are equal, the table may have been renamed and renamed back since.
  if (candidate.version->name != table.name || !catalog.has_past_name(*candidate.version))
    catalog.add_alias(oid, {.name = table.name, .is_guess = placement.is_open});
  for (const Column& column : table.columns) {
    const auto& matches = candidate.columns[column.index];
    for (const std::string& name :
         is_guarded(column) ? names.likely[column.index] : std::set{column.name}) {
      if (!guarded_names_.matches({name})) continue;
      for (const PatternSet* guard : filter_.column_guards())
        keep_guess(placement.lineage.guarding(*guard, name));
      const auto is_known_by_it = [&](const catalog::Column* match) {
        return candidate.history->names_of(match->number).contains(name);
      };
      if (std::ranges::any_of(matches, is_known_by_it)) continue;
      for (const catalog::Column* match : matches)
        catalog.add_column_alias(oid, match->number, name);
    }
  }
}

bool TableFilter::needs_history(const catalog::History& history) const {
  const catalog::Relation& table = history.latest();
  // Without its history, a detached partition could have belonged to any table with its columns.
  if (!table_names_.empty() && (table.parent != 0 || table.is_partitioned())) return true;
  const auto is_named = [&](const Entry& entry) {
    return table_names_.matches({entry.name.schema, entry.name.name});
  };
  const auto may_be_guarded = [&](const catalog::Column& column) {
    return std::ranges::any_of(history.names_of(column.number), [&](const std::string& name) {
      return guarded_names_.matches({name});
    });
  };
  return (!table_names_.empty() &&
          std::ranges::any_of(Lineage{table, context_.catalog()}.entries(), is_named)) ||
         (!guarded_names_.empty() && std::ranges::any_of(table.columns, may_be_guarded));
}

}  // namespace walcat::change
