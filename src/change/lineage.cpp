#include "walcat/change/lineage.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/catalog/lookalikes.hpp"

namespace walcat::change {

using When = Lineage::Entry::When;
using catalog::Kin;

namespace {

bool is_known_parent(const Lineage::Entry& entry) {
  return entry.kin == Kin::parent && !entry.is_guess && entry.when != When::earlier;
}

}  // namespace

Lineage::Lineage(const catalog::Relation& table, const catalog::Catalog& catalog)
    : catalog_(&catalog), is_today_(true), entries_{{table.name}} {
  add_table(catalog.histories().at(table.oid), table, /*is_sure=*/true);
}

Lineage::Lineage(const QualifiedName& name, const catalog::Catalog& catalog)
    : catalog_(&catalog), entries_{{name}} {}

void Lineage::add_table(const catalog::History& history, const catalog::Relation& version,
                        bool is_sure) {
  history_ = &history;
  add_names(history, version, {.is_sure = is_sure});
  // The server can go on sending a root's old name, because the changes are its partitions'.
  if (is_today_ || !version.is_partitioned()) return;
  const catalog::Relation& root = catalog_->nearest_version(history);
  entries_.push_back({root.name, When::then, Kin::own, is_sure && has_past_name(root)});
}

void Lineage::add_possible_parent(const catalog::History& parent) {
  const Kin kin = std::ranges::any_of(entries_, is_known_parent) ? Kin::rival : Kin::parent;
  add_ancestor(parent, {.kin = kin, .is_sure = false, .is_guess = true});
}

bool Lineage::remove_guesses() {
  return std::erase_if(entries_, [](const Entry& entry) { return entry.is_guess; }) > 0;
}

// NOLINTBEGIN(misc-no-recursion): as deep as the partitions go
void Lineage::add_names(const catalog::History& history, const catalog::Relation& version,
                        const Entry& how) {
  const auto add = [&](const QualifiedName& name, When when, bool is_sure) -> Entry& {
    return entries_.emplace_back(Entry{name, how.when == When::later ? When::later : when, how.kin,
                                       how.is_sure && is_sure, how.is_guess});
  };
  // The stream gives a table's own name at the time of the change, but not an ancestor's.
  const bool is_told = how.kin == Kin::own;
  const bool is_name_past = has_past_name(version);
  add(version.name, is_name_past || !is_told ? When::then : When::later, true);
  add_parents(version, how);

  bool is_later = false;
  for (const auto& [other, seen_at] : history.versions) {
    if (other.get() == &version) {
      is_later = true;
    } else if (is_later) {
      add(other->name, When::later, true);
      add_parents(*other, {.when = When::later});
    } else if (is_told) {
      add(other->name, has_past_name(*other) ? When::earlier : When::later, true);
    } else {
      add(other->name, is_name_past ? When::earlier : When::then, is_name_past);
    }
  }
  for (const catalog::Alias& alias : history.aliases) {
    const bool has_ended = is_past(alias.ended_by);
    Entry& entry = add(alias.name, has_ended ? When::earlier : When::then, has_ended);
    entry.is_guess = entry.is_guess || alias.is_guess;
    entry.kin = std::max(entry.kin, alias.kin);
  }
}

void Lineage::add_parents(const catalog::Relation& table, const Entry& how) {
  for (const Oid oid : table.parent != 0 ? std::vector{table.parent} : table.bases) {
    if (const catalog::History* parent = catalog_->history(oid)) add_ancestor(*parent, how);
  }
}

void Lineage::add_ancestor(const catalog::History& history, Entry how) {
  // Two tables may each have been the other's partition at some time.
  if (std::ranges::count(ancestors_, &history) > 0) return;
  ancestors_.push_back(&history);
  const catalog::Relation& table =
      is_today_ ? history.latest() : catalog_->nearest_version(history);
  how.kin = std::max(how.kin, table.is_partitioned() ? Kin::parent : Kin::base);
  add_names(history, table, how);
  if (!has_past_name(table) && how.when == When::then) add_successors(table, how);
}
// NOLINTEND(misc-no-recursion)

// A parent that was renamed between two looks has often been replaced by a similar table. So the
// ancestor may have had the name that such a table has now.
void Lineage::add_successors(const catalog::Relation& ancestor, const Entry& how) {
  std::set<std::string> columns;
  for (const catalog::Column& column : ancestor.live_columns()) columns.insert(column.name);
  for (const catalog::History* other : catalog_->parents()) {
    const catalog::Relation& table = other->latest();
    const bool has_new_name = !is_past(table.created_by) || !has_past_name(table);
    const bool may_have_had_it =
        !is_past(ancestor.named_by) || table.name.name == ancestor.name.name;
    if (table.oid != ancestor.oid && has_new_name && may_have_had_it &&
        catalog::may_have_been_below(columns, /*has_all=*/true, *other, *catalog_))
      entries_.push_back({table.name, When::then, how.kin, false, true});
  }
}

const Lineage::Entry* Lineage::find(const PatternSet& patterns, const std::string& column,
                                    bool (*counts)(const Entry&)) const {
  const auto rank = [](const Entry& entry) {
    return std::tuple{!entry.is_sure, entry.is_guess, entry.when};
  };
  const Entry* best = nullptr;
  for (const Entry& entry : entries_) {
    if (patterns.empty() || !counts(entry) || (best != nullptr && rank(*best) <= rank(entry)))
      continue;
    std::vector names{entry.name.schema, entry.name.name};
    if (!column.empty()) names.push_back(column);
    if (patterns.matches(names)) best = &entry;
  }
  return best;
}

const Lineage::Entry* Lineage::selecting(const PatternSet& patterns,
                                         const std::string& column) const {
  return find(patterns, column, [](const Entry& entry) {
    return entry.when != When::earlier && entry.kin != Kin::rival;
  });
}

const Lineage::Entry* Lineage::excluding_table(const FilterSettings& filter) const {
  const Entry* const found = find(filter.excluded_tables, {}, [](const Entry& entry) {
    return entry.when != When::later && entry.kin < Kin::base;
  });
  if (found == nullptr || (found->is_sure && found->when == When::then)) return found;
  return is_kept(filter) ? nullptr : found;
}

const Lineage::Entry* Lineage::excluded_rival(const FilterSettings& filter) const {
  const Entry* const found = find(filter.excluded_tables, {}, [](const Entry& entry) {
    return entry.when != When::later && entry.kin == Kin::rival;
  });
  return found != nullptr && !is_kept(filter) ? found : nullptr;
}

bool Lineage::is_kept(const FilterSettings& filter) const {
  const QualifiedName& own = entries_.front().name;
  const auto spells_it_out = [](const Pattern* one) {
    return !one->parts().back().literals().empty();
  };
  return filter.kept_tables.matches({own.schema, own.name}) ||
         find(filter.kept_tables, {}, is_known_parent) != nullptr ||
         std::ranges::any_of(filter.tables.matching({own.schema, own.name}), spells_it_out);
}

const Lineage::Entry* Lineage::guarding(const PatternSet& guard, const std::string& column) const {
  return find(guard, column, [](const Entry&) { return true; });
}

bool Lineage::keeps(const FilterSettings& filter, const PatternSet& guard,
                    const std::string& column) const {
  const auto is_sure = [](const Entry& entry) { return entry.is_sure && entry.when == When::then; };
  return selecting(filter.kept_columns, column) != nullptr &&
         find(guard, column, is_sure) == nullptr;
}

void Lineage::add_inherited_names(std::vector<std::set<std::string>>& columns) const {
  std::set<std::string> all;
  for (const std::set<std::string>& names : columns) all.insert(names.begin(), names.end());
  for (const catalog::History* ancestor : ancestors_) {
    const auto above = catalog::names_in_parent(all, *ancestor, *catalog_);
    for (std::set<std::string>& names : columns) {
      for (const std::string& name : std::set{names}) {
        if (const auto more = above.find(name); more != above.end())
          names.insert(more->second.begin(), more->second.end());
      }
    }
  }
}

std::set<std::string> Lineage::names_of(const catalog::Column& column) const {
  std::set<std::string> names = history_->names_of(column.number);
  for (const catalog::History* ancestor : ancestors_) {
    const catalog::Column* const above = ancestor->latest().column(column.name);
    if (above != nullptr && !column.is_dropped) names.merge(ancestor->names_of(above->number));
  }
  return names;
}

bool Lineage::is_guarded(const FilterSettings& filter, const PatternSet& guard,
                         const catalog::Column& column) const {
  const auto matches = [&](const std::string& name) { return guarding(guard, name) != nullptr; };
  return !guard.empty() && !keeps(filter, guard, column.name) &&
         std::ranges::any_of(names_of(column), matches);
}

bool Lineage::hides(const FilterSettings& filter, const catalog::Column& column) const {
  return !allows(filter, column.name) || is_guarded(filter, filter.excluded_columns, column);
}

const Mask* Lineage::mask_of(const FilterSettings& filter, const catalog::Column& column) const {
  for (const Mask& mask : filter.masks | std::views::reverse) {
    if (is_guarded(filter, mask.columns, column)) return &mask;
  }
  return nullptr;
}

std::vector<const catalog::Column*> Lineage::inputs_of(const catalog::Column& column) const {
  std::vector<const catalog::Column*> inputs;
  const auto numbers = history_->inputs.find(column.number);
  if (numbers == history_->inputs.end()) return inputs;
  for (const catalog::Column& input : history_->latest().columns) {
    if (numbers->second.contains(input.number)) inputs.push_back(&input);
  }
  return inputs;
}

bool Lineage::derives_from_mask(const FilterSettings& filter, const catalog::Column& column) const {
  return std::ranges::any_of(inputs_of(column), [&](const catalog::Column* input) {
    return mask_of(filter, *input) != nullptr;
  });
}

void require_same_filter(const catalog::Relation& partition, Lineage of_partition,
                         const catalog::Relation& root, const FilterSettings& filter,
                         const catalog::Catalog& catalog) {
  if (filter.excluded_tables.empty() && !filter.guards_columns()) return;
  const Lineage above{root, catalog};
  // A guessed parent has also added guessed column names, which must not cause a refusal.
  const bool has_guesses = of_partition.remove_guesses();
  const auto refuse = [&](const std::string& what, const char* how, std::string_view hint) {
    throw Error{ErrorKind::refused,
                fmt::format("{}partition {} is {}, but is published under the name of {}", what,
                            quoted(partition.name), how, quoted(root.name)),
                fmt::format("{}, or publish the partitions under their own names.", hint)};
  };
  if (!above.is_wanted(filter)) return;
  if (of_partition.excluding_table(filter) != nullptr) refuse("", "excluded", "Exclude the root");
  for (const catalog::Column& column : partition.live_columns()) {
    const catalog::Column* const of_root = root.column(column.name);
    if (of_root == nullptr || above.hides(filter, *of_root)) continue;
    const auto refuse_column = [&](const PatternSet& guard, const char* how, const char* option) {
      if (has_guesses && of_partition.guarding(guard, column.name) == nullptr) return;
      refuse(fmt::format("column \"{}\" of ", printable(column.name)), how,
             fmt::format("Name the root or only the column in {}, or, if only an earlier name "
                         "matches the column, name it in --keep-column",
                         option));
    };
    if (of_partition.hides(filter, column))
      refuse_column(filter.excluded_columns, "excluded", "--exclude-column");
    const Mask* const mask = of_partition.mask_of(filter, column);
    if (mask != nullptr && above.mask_of(filter, *of_root) == nullptr)
      refuse_column(mask->columns, "masked", "--mask");
  }
}

void require_same_filters(const catalog::Relation& root, const FilterSettings& filter,
                          const catalog::Catalog& catalog) {
  for (const auto& partition : catalog.partitions_of(root.oid)) {
    if (partition->is_publishable())
      require_same_filter(*partition, {*partition, catalog}, root, filter, catalog);
  }
}

}  // namespace walcat::change
