#include "walcat/change/placement.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "walcat/change/column_match.hpp"

namespace walcat::change {
namespace {

using Version = TableHistory::Version;
using When = Lineage::When;

bool is_gone_by(const TableHistory& table, const Moment& moment) {
  return table.gone_at && table.gone_at <= moment.lsn;
}

bool may_be_renamed_since(const TableHistory& table, const Moment& moment) {
  const Version& last = table.versions.back();
  return moment.by_itself().may_precede(last.definition.named_by, last.seen_at);
}

/// Whether the table was no partition when we last saw it, but may have become one before it went.
bool may_be_attached_unseen(const TableHistory& table, const Moment& moment) {
  return table.gone_at && table.latest().parent == 0 &&
         (table.present_until == 0 || !precedes(moment.xid, table.present_until));
}

/// A table is often replaced in order to change some of its columns.
bool shares_most_columns(const TableHistory& table, const TableHistory& other) {
  const auto is_shared = [&](const CatalogColumn& column) {
    return !column.dropped &&
           std::ranges::count(other.columns, column.name, &CatalogColumn::name) > 0;
  };
  return 2 * std::ranges::count_if(table.columns, is_shared) >
         std::ranges::count(table.columns, false, &CatalogColumn::dropped);
}

}  // namespace

Placement PlacementFinder::place(const Table& table, const Moment& moment) {
  Search search{table, moment, {.table = cache_.find(table.oid)}};
  Placement& placement = search.placement;
  const Tables rivals = table.oid == 0 ? find_by_name(search) : Tables{};
  const TableHistory* const found = placement.table;
  if (found != nullptr) assume(*found, search);
  for (const TableHistory* rival : rivals) assume(*rival, search);
  if (table.oid == 0 && (found == nullptr || found->at(moment.by_itself()).name_is_unknown))
    add_renamed_lookalikes(search);

  if (cache_.misses_ddl_of(moment.xid)) placement.is_open = placement.has_pending_ddl = true;
  if (found == nullptr || placement.is_open || may_be_attached_unseen(*found, moment)) {
    add_lookalike_parents(search);
    placement.is_open = placement.is_open || found == nullptr;
  } else if (table.oid == 0 && found->latest().parent == 0) {
    placement.could_be_attached =
        std::ranges::any_of(named_parents(), [&](const TableHistory* parent) {
          return !parent->gone_at && resembles(table, *parent, moment.by_itself());
        });
  }
  add_lookalike_bases(search);
  return std::move(placement);
}

PlacementFinder::Tables PlacementFinder::find_by_name(Search& search) const {
  Placement& placement = search.placement;
  const Moment moment = search.moment.by_itself();
  const auto has_name = [&](const Version& version) {
    return version.definition.name == search.table.name;
  };
  Tables rivals;
  Lsn named_at;
  for (const TableHistory* table : cache_.find(search.table.name)) {
    if (is_gone_by(*table, moment)) continue;
    const TableHistory::Past past = table->at(moment);
    const bool is_younger = table->may_be_younger(moment);
    placement.has_pending_ddl = placement.has_pending_ddl || past.has_pending_ddl || is_younger;
    if (std::ranges::none_of(past.versions, has_name)) continue;
    const Version& oldest = past.versions.front();
    if (is_younger || past.name_is_unknown || !has_name(oldest)) {
      rivals.push_back(table);
    } else if (oldest.seen_at >= named_at) {  // Of those that had the name by then, the last.
      placement.table = table;
      named_at = oldest.seen_at;
    }
  }
  // A new owner looks like a rename, and a partition that a savepoint has created looks younger.
  if (placement.table == nullptr && rivals.size() == 1) {
    const TableHistory& only = *rivals.front();
    if ((!only.may_be_younger(moment) || only.latest().parent != 0) &&
        resembles(search.table, only, moment)) {
      placement.table = &only;
      rivals.clear();
    }
  }
  return rivals;
}

void PlacementFinder::assume(const TableHistory& table, Search& search) {
  Placement& placement = search.placement;
  const QualifiedName& name = search.table.name;
  const TableHistory::Past past = table.at(search.moment);
  placement.is_open = placement.is_open || past.parent_is_unknown;
  placement.has_pending_ddl = placement.has_pending_ddl || past.has_pending_ddl;
  const QualifiedName& known_name = past.versions.front().definition.name;
  const bool has_other_schema = known_name.name == name.name && known_name.schema != name.schema;
  search.renamed_schema = has_other_schema && !past.name_is_unknown && table.schema_changed_by != 0
                              ? known_name.schema
                              : "";

  Possibility base{{name, {}}};
  add_names(table, name, past, base.lineage);
  add_bases(table, base.lineage, search);
  if (&table != placement.table) {
    base.relatives.push_back(&table);
    if (table.latest().name != name) base.renamed_to = &table;
    if (base.renamed_to != nullptr && matches(table.latest().name)) base.named = &table;
  }
  std::set<Oid> parents;
  for (const Version& version : past.versions) parents.insert(version.definition.parent);
  for (const Oid parent : parents) climb(base, parent, search);
  search.renamed_schema.clear();
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the partitions go
void PlacementFinder::climb(const Possibility& base, Oid parent, Search& search) {
  Placement& placement = search.placement;
  const TableHistory* table = cache_.find(parent);
  // Two tables may each have been the other's partition at some time.
  if (table == nullptr || std::ranges::count(base.relatives, table) > 0) {
    placement.possibilities.push_back(base);
    return;
  }
  const TableHistory::Past past = table->at(search.moment.by_itself());
  placement.is_open = placement.is_open || past.parent_is_unknown;
  placement.may_lack_names = placement.may_lack_names || past.name_is_unknown;
  placement.has_pending_ddl = placement.has_pending_ddl || past.has_pending_ddl;
  for (const Version& version : past.versions) {
    QualifiedName name = version.definition.name;
    if (name.schema == search.renamed_schema) name.schema = search.table.name.schema;
    Possibility next = base;
    next.lineage.add(name, When::then);
    add_names(*table, name, past, next.lineage);
    next.relatives.push_back(table);
    if (next.named == nullptr && matches(name)) next.named = table;
    climb(next, version.definition.parent, search);
    if (past.name_is_unknown) add_successors(next, *table, search);
  }
}

void PlacementFinder::add_successors(const Possibility& base, const TableHistory& ancestor,
                                     Search& search) {
  const Moment moment = search.moment.by_itself();
  const Tables& candidates = select(named_directly_, [&](const TableHistory& table) {
    return table.latest().parent == 0 && matches(table.latest().name);
  });
  for (const TableHistory* successor : candidates) {
    const QualifiedName& name = successor->latest().name;
    const bool has_new_name =
        successor->may_be_younger(moment) || may_be_renamed_since(*successor, moment);
    if (successor == &ancestor || !has_new_name || !shares_most_columns(ancestor, *successor))
      continue;
    Possibility& named = search.placement.possibilities.emplace_back(base);
    named.lineage.add(name, When::then);
    named.named = successor;
  }
}

void PlacementFinder::add_lookalike_parents(Search& search) {
  Placement& placement = search.placement;
  const Moment moment = search.moment.by_itself();
  Possibility alone{{search.table.name, {}}};
  if (placement.table != nullptr) {
    add_names(*placement.table, search.table.name, placement.table->at(search.moment),
              alone.lineage);
    add_bases(*placement.table, alone.lineage, search);
  }
  placement.possibilities.push_back(alone);
  for (const TableHistory* parent : named_parents()) {
    if (parent != placement.table && !is_gone_by(*parent, moment) &&
        resembles(search.table, *parent, moment))
      climb(alone, parent->oid, search);
  }
}

void PlacementFinder::add_lookalike_bases(Search& search) {
  Placement& placement = search.placement;
  const TableHistory* const found = placement.table;
  const Moment moment = search.moment.by_itself();
  const auto may_be_inherited = [&](const CatalogColumn& column) {
    if (column.dropped) return true;
    if (found == nullptr)
      return !search.table.has_all_columns ||
             std::ranges::count(search.table.columns, column.name, &Column::name) > 0;
    // NO INHERIT writes the rows of the inherited columns.
    const auto own = std::ranges::find(found->columns, column.name, &CatalogColumn::name);
    return own != found->columns.end() &&
           moment.may_precede(own->changed_by, found->columns_seen_at);
  };
  const Tables& candidates = select(named_bases_, [&](const TableHistory& table) {
    // Without columns, it would resemble every table.
    return table.had_children && !std::ranges::all_of(table.columns, &CatalogColumn::dropped) &&
           is_named(table);
  });
  for (const TableHistory* base : candidates) {
    if (base == found || is_gone_by(*base, moment) ||
        (found != nullptr && found->bases.contains(base->oid)) ||
        !std::ranges::all_of(base->columns, may_be_inherited))
      continue;
    Possibility child = placement.possibilities.front();
    for (const QualifiedName& name : base->names) child.lineage.add(name, When::inherited);
    add_bases(*base, child.lineage, search);
    child.named = base;
    placement.possibilities.push_back(std::move(child));
    placement.has_pending_ddl = placement.has_pending_ddl || found != nullptr;
  }
}

void PlacementFinder::add_renamed_lookalikes(Search& search) {
  const Moment moment = search.moment.by_itself();
  const QualifiedName& name = search.table.name;
  const bool has_named_name = matches(name);
  const Tables& candidates = select(renamed_, [](const TableHistory& table) {
    return !table.partitioned && (table.latest().named_by != 0 || table.schema_changed_by != 0);
  });
  for (const TableHistory* other : candidates) {
    const bool may_have_other_schema =
        other->latest().name.name == name.name &&
        moment.may_precede(other->schema_changed_by, other->versions.back().seen_at);
    if (other->latest().name == name || is_gone_by(*other, moment) ||
        (!may_have_other_schema && !may_be_renamed_since(*other, moment)))
      continue;
    if ((has_named_name || is_named(*other)) && resembles(search.table, *other, moment))
      assume(*other, search);
  }
}

void PlacementFinder::add_names(const TableHistory& table, const QualifiedName& name,
                                const TableHistory::Past& past, Lineage& lineage) const {
  if (table.names.size() == 1 && table.names.contains(name)) return;
  std::set<QualifiedName> later;
  for (const Version& version :
       std::span{past.versions.data(), std::to_address(table.versions.end())}) {
    later.insert(version.definition.name);
    if (version.definition.name == name) later.clear();
  }
  for (const QualifiedName& other : table.names) {
    if (other != name) lineage.add(other, later.contains(other) ? When::later : When::earlier);
  }
}

void PlacementFinder::add_bases(const TableHistory& table, Lineage& lineage, Search& search) const {
  Tables found{&table};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const auto& [oid, until] : found[next]->bases) {
      const TableHistory* const base = cache_.find(oid);
      if (base == nullptr || (until && until <= search.moment.lsn) ||
          std::ranges::count(found, base) > 0)
        continue;
      found.push_back(base);
      if (until || base->versions.size() > 1) search.placement.has_pending_ddl = true;
      for (const QualifiedName& name : base->names) {
        const bool is_current = std::ranges::any_of(base->versions, [&](const Version& version) {
          return version.definition.name == name;
        });
        lineage.add(name, is_current ? When::inherited : When::earlier);
      }
    }
  }
}

bool PlacementFinder::matches(const QualifiedName& name) const {
  return !Lineage{name, {}}.matching(patterns_).empty();
}

bool PlacementFinder::is_named(const TableHistory& table) const {
  if (patterns_.empty()) return false;
  std::vector found{&table};
  for (std::size_t next = 0; next < found.size(); ++next) {
    const TableHistory& one = *found[next];
    if (std::ranges::any_of(one.names, [&](const QualifiedName& name) { return matches(name); }))
      return true;
    const auto add = [&](Oid oid) {
      const TableHistory* parent = cache_.find(oid);
      if (parent != nullptr && std::ranges::count(found, parent) == 0) found.push_back(parent);
    };
    for (const Version& version : one.versions) add(version.definition.parent);
    for (const auto& [base, until] : one.bases) add(base);
  }
  return false;
}

const std::vector<const TableHistory*>& PlacementFinder::named_parents() {
  return select(named_parents_,
                [&](const TableHistory& table) { return table.partitioned && is_named(table); });
}

const PlacementFinder::Tables& PlacementFinder::select(
    Selection& selection, const std::function<bool(const TableHistory&)>& condition) const {
  if (std::exchange(selection.generation, cache_.generation()) == cache_.generation())
    return selection.tables;
  selection.tables.clear();
  for (const auto& [oid, table] : cache_.tables()) {
    if (condition(table)) selection.tables.push_back(&table);
  }
  // So that a warning names the same table in every run.
  std::ranges::sort(selection.tables, {}, &TableHistory::oid);
  return selection.tables;
}

}  // namespace walcat::change
