#include "walcat/change/table_history.hpp"

#include <algorithm>
#include <utility>

namespace walcat::change {
namespace {

/// The latest of the transactions that tell the two apart, or `otherwise` if one of the differences
/// has left no trace of its transaction, as a dropped key or a renamed schema does.
Xid maker_of(const Definition& now, const Definition& before, Xid otherwise) {
  Xid latest = 0;
  const auto add = [&](bool differs, Xid Definition::* stamp) {
    const bool has_trace = now.*stamp != 0 && now.*stamp != before.*stamp;
    if (!differs && !has_trace) return;
    const Xid maker = has_trace ? now.*stamp : otherwise;
    if (latest == 0 || precedes(latest, maker)) latest = maker;
  };
  add(now.name != before.name, &Definition::named_by);
  add(now.parent != before.parent, &Definition::placed_by);
  add(now.primary_key != before.primary_key || now.key_is_deferrable != before.key_is_deferrable,
      &Definition::keyed_by);
  return latest;
}

}  // namespace

TableHistory::Past TableHistory::at(const Moment& moment) const {
  std::size_t first = versions.size() - 1;
  while (first > 0 && moment.may_precede(versions[first].made_by, versions[first].seen_at)) --first;
  const auto surely_precedes = [&](const Version& version) {
    return moment.xid == 0 ||
           (version.absent_until != 0 && precedes(moment.xid, version.absent_until));
  };
  std::size_t end = first + 1;
  while (end < versions.size() && !surely_precedes(versions[end])) ++end;

  // DDL that we did not see happen, or that put a fact back as it was, hides what came before it.
  const auto is_unknown = [&](auto Definition::* fact, Xid Definition::* stamp) {
    for (std::size_t index = first; index < end; ++index) {
      const Definition& now = versions[index].definition;
      const Definition& before = versions[index > 0 ? index - 1 : 0].definition;
      const bool is_unseen =
          index == 0 || (now.*stamp != before.*stamp && now.*fact == before.*fact);
      if (is_unseen && moment.may_precede(now.*stamp, versions[index].seen_at)) return true;
    }
    return false;
  };
  Past past{.versions = std::span{versions}.subspan(first, end - first),
            .name_is_unknown = is_unknown(&Definition::name, &Definition::named_by),
            .parent_is_unknown = is_unknown(&Definition::parent, &Definition::placed_by),
            .key_is_unknown = is_unknown(&Definition::primary_key, &Definition::keyed_by)};
  past.has_pending_ddl = first + 1 < versions.size() || past.name_is_unknown ||
                         past.parent_is_unknown || past.key_is_unknown;
  return past;
}

bool TableHistory::may_be_younger(const Moment& moment) const {
  return moment.xid != 0 && created_by != moment.xid &&
         moment.by_itself().may_precede(created_by, versions.front().seen_at);
}

const CatalogColumn* TableHistory::column(std::int16_t number) const {
  const auto found = std::ranges::lower_bound(columns, number, {}, &CatalogColumn::number);
  return found != columns.end() && found->number == number ? &*found : nullptr;
}

bool TableHistory::update(CatalogTable table, const CatalogUpdate& from, Xid last_xmin) {
  for (CatalogColumn& now : table.columns) {
    now.name_bytes.clear();  // A history that was stored lacks it, and has to compare equal.
    const CatalogColumn* before = column(now.number);
    if (before == nullptr || before->name == now.name) continue;
    if (now.dropped) {
      now.name = before->name;
    } else {
      former_column_names[now.number].insert(before->name);
    }
  }
  const bool columns_differ = table.columns != columns;
  const auto known_bases = bases;
  for (auto& [base, until] : bases) until = until ? until : from.position;
  for (const Oid base : table.bases) bases[base] = {};
  const bool differs = columns_differ || bases != known_bases ||
                       (table.has_children && !had_children) || table.identity != identity ||
                       table.has_column_list != has_column_list;
  if (columns_differ) columns_seen_at = from.position;
  oid = table.oid;
  created_by = table.created_by;
  schema_changed_by = table.schema_changed_by;
  partitioned = table.partitioned;
  had_children = had_children || table.has_children;
  identity = table.identity;
  has_column_list = table.has_column_list;
  columns = std::move(table.columns);
  return update(table.definition, from, last_xmin) || differs;
}

bool TableHistory::update(const Definition& definition, const CatalogUpdate& from, Xid last_xmin) {
  const Xid maker = versions.empty() ? 0 : maker_of(definition, latest(), from.visibility.xmax);
  const bool is_unchanged = !versions.empty() && maker == 0;
  if (is_unchanged) return false;
  versions.push_back({definition, from.position, maker, last_xmin});
  names.insert(definition.name);
  return true;
}

void TableHistory::forget_before(Lsn position) {
  const auto is_passed = [&](const Version& version) { return version.seen_at <= position; };
  const auto ahead = std::ranges::find_if_not(versions, is_passed);
  if (ahead == versions.begin()) return;
  versions.erase(versions.begin(), std::prev(ahead));
}

}  // namespace walcat::change
