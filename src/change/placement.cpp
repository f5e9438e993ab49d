#include "walcat/change/placement.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "walcat/change/column_match.hpp"

namespace walcat::change {
namespace {

using Version = TableHistory::Version;
using When = Lineage::When;

/// DDL on an ancestor gives no sign in the stream, so the lack of one says nothing.
Moment for_ancestors(Moment moment) {
  moment.no_ddl_since = moment.xid;
  return moment;
}

bool is_gone_by(const TableHistory& table, const Moment& moment) {
  return table.gone_at && table.gone_at <= moment.lsn;
}

/// A transaction that creates a table and writes to one of that name is taken to write to it.
bool may_be_younger(const TableHistory& table, const Moment& moment) {
  return table.created_by != moment.xid &&
         for_ancestors(moment).may_precede(table.created_by, table.versions.front().seen_at);
}

}  // namespace

Placement Placer::place(const Table& table, const Moment& moment) {
  Placement placement{.table = cache_.find(table.oid)};
  const auto rivals = table.oid == 0 ? find_by_name(table.name, moment, placement)
                                     : std::vector<const TableHistory*>{};
  if (placement.table != nullptr) assume(*placement.table, table.name, moment, placement);
  for (const TableHistory* rival : rivals) assume(*rival, table.name, moment, placement);

  if (cache_.misses_ddl_of(moment.xid)) placement.is_open = placement.is_behind = true;
  placement.is_open = placement.is_open || placement.table == nullptr;
  if (placement.is_open) {
    Possibility& alone =
        placement.possibilities.emplace_back(Possibility{{table.name, {}, encoding_}});
    if (placement.table != nullptr)
      add_names(*placement.table, table.name, placement.table->at(moment), alone.lineage);
    add_lookalikes(table, moment, placement);
  } else if (table.oid == 0 && placement.table->latest().parent == 0) {
    placement.could_be_attached =
        std::ranges::any_of(named_parents(), [&](const TableHistory* parent) {
          return !parent->gone_at && resembles(table, *parent, for_ancestors(moment));
        });
  }
  return placement;
}

std::vector<const TableHistory*> Placer::find_by_name(const QualifiedName& name,
                                                      const Moment& moment,
                                                      Placement& placement) const {
  const auto has_name = [&](const Version& version) { return version.definition.name == name; };
  std::vector<const TableHistory*> rivals;
  Lsn named_at;
  for (const TableHistory* table : cache_.find(name)) {
    if (is_gone_by(*table, moment)) continue;
    const TableHistory::Past past = table->at(for_ancestors(moment));
    const bool is_younger = may_be_younger(*table, moment);
    placement.is_behind = placement.is_behind || past.is_behind || is_younger;
    if (std::ranges::none_of(past.versions, has_name)) continue;
    const Version& oldest = past.versions.front();
    if (is_younger || past.name_is_unknown || !has_name(oldest)) {
      rivals.push_back(table);
    } else if (oldest.seen_at >= named_at) {  // Of those that had the name by then, the last.
      placement.table = table;
      named_at = oldest.seen_at;
    }
  }
  return rivals;
}

void Placer::assume(const TableHistory& table, const QualifiedName& name, const Moment& moment,
                    Placement& placement) const {
  const TableHistory::Past past = table.at(moment);
  placement.is_open = placement.is_open || past.parent_is_unknown;
  placement.is_behind = placement.is_behind || past.is_behind;
  Possibility base{{name, {}, encoding_}};
  add_names(table, name, past, base.lineage);
  if (&table != placement.table) {
    base.relatives.push_back(&table);
    if (table.latest().name != name && matches_a_name_of(table)) base.named = &table;
  }
  std::set<Oid> parents;
  for (const Version& version : past.versions) parents.insert(version.definition.parent);
  for (const Oid parent : parents) climb(base, parent, moment, placement);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the partitions go
void Placer::climb(const Possibility& base, Oid parent, const Moment& moment,
                   Placement& placement) const {
  const TableHistory* table = cache_.find(parent);
  // Two tables may each have been the other's partition at some time.
  if (table == nullptr || std::ranges::count(base.relatives, table) > 0) {
    placement.possibilities.push_back(base);
    return;
  }
  const TableHistory::Past past = table->at(for_ancestors(moment));
  placement.is_open = placement.is_open || past.name_is_unknown || past.parent_is_unknown;
  placement.is_behind = placement.is_behind || past.is_behind;
  for (const Version& version : past.versions) {
    const QualifiedName& name = version.definition.name;
    Possibility next = base;
    next.lineage.add(name, When::then, encoding_);
    add_names(*table, name, past, next.lineage);
    next.relatives.push_back(table);
    if (next.named == nullptr && !Lineage{name, {}, encoding_}.matching(patterns_).empty())
      next.named = table;
    climb(next, version.definition.parent, moment, placement);
  }
}

void Placer::add_lookalikes(const Table& table, const Moment& moment, Placement& placement) {
  const Possibility alone = placement.possibilities.back();
  const auto is_alike = [&](const TableHistory& other) {
    return !is_gone_by(other, moment) && resembles(table, other, for_ancestors(moment));
  };
  for (const TableHistory* parent : named_parents()) {
    if (parent != placement.table && is_alike(*parent))
      climb(alone, parent->oid, moment, placement);
  }
  if (table.oid != 0 || placement.table != nullptr) return;
  for (const TableHistory* renamed : named_renamed_) {
    const Version& last = renamed->versions.back();
    if (for_ancestors(moment).may_precede(last.definition.named_by, last.seen_at) &&
        is_alike(*renamed))
      assume(*renamed, table.name, moment, placement);
  }
}

void Placer::add_names(const TableHistory& table, const QualifiedName& name,
                       const TableHistory::Past& past, Lineage& lineage) const {
  if (table.names.size() == 1 && table.names.contains(name)) return;
  std::set<QualifiedName> later;
  for (const Version& version : table.versions) {
    if (&version < past.versions.data()) continue;
    version.definition.name == name ? later.clear() : void(later.insert(version.definition.name));
  }
  for (const QualifiedName& other : table.names) {
    if (other != name)
      lineage.add(other, later.contains(other) ? When::later : When::earlier, encoding_);
  }
}

bool Placer::matches_a_name_of(const TableHistory& table) const {
  return std::ranges::any_of(table.names, [&](const QualifiedName& name) {
    return !Lineage{name, {}, encoding_}.matching(patterns_).empty();
  });
}

bool Placer::is_named(const TableHistory& table) const {
  if (patterns_.empty()) return false;
  std::vector found{&table};
  for (std::size_t next = 0; next < found.size(); ++next) {
    const TableHistory& one = *found[next];
    if (matches_a_name_of(one)) return true;
    for (const Version& version : one.versions) {
      const TableHistory* parent = cache_.find(version.definition.parent);
      if (parent != nullptr && std::ranges::count(found, parent) == 0) found.push_back(parent);
    }
  }
  return false;
}

const std::vector<const TableHistory*>& Placer::named_parents() {
  if (std::exchange(indexed_generation_, cache_.generation()) != cache_.generation()) index_cache();
  return named_parents_;
}

void Placer::index_cache() {
  named_parents_.clear();
  named_renamed_.clear();
  for (const auto& [oid, table] : cache_.tables()) {
    if ((table.partitioned || table.latest().named_by != 0) && is_named(table))
      (table.partitioned ? named_parents_ : named_renamed_).push_back(&table);
  }
  // So that a warning names the same table in every run.
  std::ranges::sort(named_parents_, {}, &TableHistory::oid);
  std::ranges::sort(named_renamed_, {}, &TableHistory::oid);
}

}  // namespace walcat::change
