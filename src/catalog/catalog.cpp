#include "walcat/catalog/catalog.hpp"

#include <algorithm>
#include <cassert>
#include <limits>

#include "walcat/catalog/lookalikes.hpp"

namespace walcat::catalog {
namespace {

/// This limit is safe, because forgetting a commit only makes its DDL seem later than it was.
constexpr std::size_t most_remembered_commits = 10'000;

std::vector<Oid> parents_of(const Relation& table) {
  return table.parent != 0 ? std::vector{table.parent} : table.bases;
}

void add_inputs(const Relation& table, History& history) {
  for (const Column& column : table.columns) {
    for (const ColumnNumber input : column.inputs) history.inputs[column.number].insert(input);
  }
}

bool has_own_types(const Relation& table) {
  return std::ranges::any_of(
      table.columns, [](const Column& column) { return column.type >= value::first_own_oid; });
}

}  // namespace

void Catalog::apply(Update update) {
  const Lsn position = update.look.position;
  assert(position);
  last_look_ = update.look;
  if (settled_ == 0) settled_ = update.look.visibility.xmin;
  if (update.is_whole) {
    // After a failover, the end of WAL can be before that of earlier looks.
    looks_ahead_.clear();
    std::ranges::sort(update.tables, {}, &Relation::oid);
    for (auto& [oid, history] : histories_) {
      for (History::Version& version : history.versions)
        version.seen_at = std::min(version.seen_at, position);
      if (!std::ranges::binary_search(update.tables, oid, {}, &Relation::oid))
        update.dropped_tables.push_back(oid);
    }
  }
  looks_ahead_.push_back(update.look);

  const std::uint64_t unchanged = generation_;
  std::vector<Oid> changed;
  for (Relation& table : update.tables) {
    if (const auto known = this->table(table.oid); known && *known == table) continue;
    changed.push_back(table.oid);
    add_version(std::move(table), position);
  }
  apply_types(update);
  for (const Xid xid : std::exchange(commits_, {})) {
    if (const auto writer = writers_.find(xid); writer != writers_.end()) writer->second = {};
  }
  // This needs a second pass, because a table's parents may be in the same update.
  for (const Oid oid : changed) note_departures(oid);
  for (const Oid oid : changed) note_change(oid);
  for (const Oid oid : update.dropped_tables) drop(oid);
  deleted_entries_ = update.deleted_entries;
  if (update.publications) entries_ = std::move(update.entries);
  if (update.publications && *update.publications != *publications_)
    publications_ = std::make_shared<Publications>(*std::move(update.publications));
  if (generation_ != unchanged) last_change_ = position;
}

void Catalog::clear() {
  const std::uint64_t next = generation_ + 1;
  *this = {};
  generation_ = next;
}

void Catalog::restore(History history) {
  assert(!last_look_.position);
  const Oid oid = history.latest().oid;
  for (const auto& [table, seen_at] : history.versions) add_version(*table, seen_at);
  for (const Alias& alias : history.aliases) add_alias(oid, alias);
  History& restored = histories_.at(oid);
  restored.column_aliases = std::move(history.column_aliases);
  restored.inputs = std::move(history.inputs);
  if (history.gone_at) old_versions_.emplace(restored.gone_at = history.gone_at, oid);
  if (history.gone_at) link(restored.latest(), false);
}

void Catalog::add_version(Relation table, Lsn seen_at) {
  const Oid oid = table.oid;
  History& history = histories_[oid];
  if (!history.versions.empty()) {
    for (const Column& column : history.latest().live_columns()) {
      const Column* const now = table.column(column.number);
      if (now != nullptr && now->name != column.name)
        history.column_aliases[column.number].insert(column.name);
    }
    link(history.latest(), false);
    old_versions_.emplace(seen_at, oid);
  }
  add_inputs(table, history);
  history.gone_at = {};
  link(table, true);
  by_name_.emplace(table.name, oid);
  if (table.is_partitioned() || table.has_children) parents_.insert(oid);
  note_writers(table, seen_at);
  history.versions.push_back({std::make_shared<const Relation>(std::move(table)), seen_at});
}

void Catalog::note_writers(const Relation& table, Lsn seen_at) {
  for (const Xid writer : {table.created_by, table.written_by, table.named_by,
                           table.schema_named_by, table.attached_by, table.primary_key.made_by,
                           table.identity_key.made_by, table.unique_key.made_by})
    note_writer(writer, seen_at);
  for (const Column& column : table.columns) note_writer(column.altered_by(), seen_at);
}

void Catalog::note_writer(Xid writer, Lsn seen_at) {
  const Xid end = last_look_.position ? last_look_.visibility.xmax
                                      : settled_ + std::numeric_limits<std::int32_t>::max();
  if (is_within(writer, settled_, end)) writers_.try_emplace(writer, seen_at);
}

void Catalog::link(const Relation& table, bool is_linked) {
  for (const Oid parent : parents_of(table)) {
    if (is_linked) {
      children_.emplace(parent, table.oid);
    } else {
      children_.erase({parent, table.oid});
    }
  }
}

void Catalog::note_departures(Oid oid) {
  const History& history = histories_.at(oid);
  const Relation& now = history.latest();
  // Stands in for a table that no look has shown. A table's first relfilenode equals its OID.
  const Relation unseen{.file = oid};
  const Relation& before =
      history.versions.size() > 1 ? *history.versions.rbegin()[1].table : unseen;
  for (const auto& [parent, how] : unseen_parents(history, before, *this))
    add_former_parent(oid, *parent, how);

  // Leaving a parent updates the columns' pg_attribute rows. So the transaction that last wrote one
  // of those rows is the one that left, or a later one.
  Xid left_by = 0;
  for (const Column& column : now.live_columns()) {
    if (!is_past(column.altered_by())) left_by = column.altered_by();
  }
  for (const Oid left : parents_of(before)) {
    if (const History* parent = this->history(left);
        parent != nullptr && !children_.contains({left, oid}))
      add_former_parent(oid, *parent, {.ended_by = left_by});
  }
}

void Catalog::add_former_parent(Oid table, const History& parent, const Alias& how) {
  std::set<std::string> columns;
  const Relation& child = histories_.at(table).latest();
  for (const Column& column : child.live_columns()) columns.insert(column.name);

  std::vector above{&parent};
  for (std::size_t next = 0; next < above.size(); ++next) {
    const History& history = *above[next];
    const Kin kin = std::max(how.kin, history.latest().is_partitioned() ? Kin::parent : Kin::base);
    for (const History::Version& version : history.versions)
      add_alias(table, {version.table->name, kin, how.is_guess, how.ended_by});
    for (const Alias& alias : std::set{history.aliases})
      add_alias(table, {alias.name, std::max(kin, alias.kin), how.is_guess || alias.is_guess});
    for (const auto& [column, names] : names_in_parent(columns, history, *this)) {
      for (const std::string& name : names)
        add_column_alias(table, child.column(column)->number, name);
    }
    for (const Oid oid : parents_of(history.latest())) {
      const History* const higher = this->history(oid);
      if (higher != nullptr && std::ranges::count(above, higher) == 0) above.push_back(higher);
    }
  }
}

void Catalog::add_alias(Oid table, Alias alias) {
  History& history = histories_.at(table);
  // A stored alias has no position, so it holds until the look that showed the last version.
  note_writer(alias.ended_by, history.versions.back().seen_at);
  by_name_.emplace(alias.name, table);
  if (history.aliases.insert(std::move(alias)).second) note_change(table);
}

void Catalog::add_column_alias(Oid table, ColumnNumber column, const std::string& name) {
  History& history = histories_.at(table);
  if (history.names_of(column).contains(name)) return;
  history.column_aliases[column].insert(name);
  note_change(table);
}

void Catalog::describe_gone(Relation table, decltype(History::column_aliases) column_aliases) {
  if (table.oid == 0) {
    for (table.oid = std::numeric_limits<Oid>::max(); histories_.contains(table.oid);) --table.oid;
  }
  const Oid oid = table.oid;
  History& history = histories_[oid];
  for (const History::Version& version : history.versions)
    history.aliases.insert({version.table->name});
  by_name_.emplace(table.name, oid);
  history.inputs.clear();
  add_inputs(table, history);
  history.versions.assign({{std::make_shared<const Relation>(std::move(table)), stream_}});
  history.column_aliases = std::move(column_aliases);
  if (!history.gone_at) old_versions_.emplace(history.gone_at = next_look_, oid);
  note_change(oid);
}

void Catalog::drop(Oid oid) {
  const auto found = histories_.find(oid);
  if (found == histories_.end() || found->second.gone_at) return;
  old_versions_.emplace(found->second.gone_at = last_look_.position, oid);
  link(found->second.latest(), false);
  note_change(oid);
}

void Catalog::apply_types(Update& update) {
  bool is_any_altered = false;
  for (auto& [key, type] : update.types) {
    std::optional<DataType>& known = types_[key];
    std::erase_if(old_types_, [&, seen = key](const auto& old) { return old.second == seen; });
    if (known == type) continue;
    is_any_altered = is_any_altered || known.has_value();
    for (const Column& field : type.fields) note_writer(field.altered_by(), last_look_.position);
    types_by_name_[type.without_modifier] = key.first;
    known = std::move(type);
    ++generation_;
  }
  for (const TypeKey& key : update.dropped_types) {
    types_.try_emplace(key);
    old_types_.emplace(last_look_.position, key);
  }
  if (!is_any_altered) return;
  for (const auto& [oid, history] : histories_) {
    if (has_own_types(history.latest())) note_change(oid);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the partitions go
void Catalog::note_change(Oid oid) {
  ++generation_;
  changed_.insert(oid);
  if (listener_) listener_(oid);
  for (auto at = children_.lower_bound({oid, 0}); at != children_.end() && at->first == oid; ++at)
    note_change(at->second);
}

void Catalog::settle(Xid xid) {
  if (xid == 0 || (settled_ != 0 && !precedes(settled_, xid))) return;
  settled_ = xid;
  std::erase_if(writers_, [&](const auto& writer) { return precedes(writer.first, xid); });
}

void Catalog::move_to(const Moment& moment) {
  const bool has_changes_ahead = !is_at_stream();
  const std::size_t looks = looks_ahead_.size();
  if (moment.lsn > stream_) pass(moment.lsn);
  const auto next =
      std::ranges::find_if(looks_ahead_, [&](const Look& look) { return look.follows(moment); });
  const Lsn position = next != looks_ahead_.end() ? next->position : last_look_.position;
  const bool has_moved = std::exchange(next_look_, position) != position;
  if (has_changes_ahead && (has_moved || looks != looks_ahead_.size())) ++generation_;
}

void Catalog::pass(Lsn position) {
  stream_ = position;
  Xid xmin = 0;
  for (; !looks_ahead_.empty() && looks_ahead_.front().position <= position;
       looks_ahead_.pop_front())
    xmin = looks_ahead_.front().visibility.xmin;
  settle(xmin);

  while (!old_types_.empty() && old_types_.begin()->first <= position) {
    const auto type = types_.extract(old_types_.extract(old_types_.begin()).value().second);
    if (type && type.mapped() && this->type(type.mapped()->without_modifier) == nullptr)
      types_by_name_.erase(type.mapped()->without_modifier);
  }
  while (!old_versions_.empty() && old_versions_.begin()->first <= position) {
    const Oid oid = old_versions_.extract(old_versions_.begin()).value().second;
    const auto found = histories_.find(oid);
    if (found == histories_.end()) continue;
    auto& [versions, gone_at, aliases, column_aliases, inputs] = found->second;
    for (; versions.size() > 1 && versions[1].seen_at <= position;
         versions.erase(versions.begin())) {
      if (versions[0].table->name != versions[1].table->name)
        aliases.insert({versions[0].table->name});
    }
    changed_.insert(oid);
    if (!gone_at || gone_at > position) continue;
    for (const History::Version& version : versions) by_name_.erase({version.table->name, oid});
    for (const Alias& alias : aliases) by_name_.erase({alias.name, oid});
    parents_.erase(oid);
    histories_.erase(found);
  }
}

void Catalog::note_commit(Xid xid) {
  if (const auto writer = writers_.find(xid); writer != writers_.end()) {
    writer->second = {};
    ++generation_;
  } else if (commits_.size() < most_remembered_commits) {
    commits_.push_back(xid);
  }
}

const History* Catalog::history(Oid oid) const {
  const auto found = histories_.find(oid);
  return found != histories_.end() ? &found->second : nullptr;
}

std::vector<const History*> Catalog::histories(const QualifiedName& name) const {
  std::vector<const History*> found;
  for (auto at = by_name_.lower_bound({name, 0}); at != by_name_.end() && at->first == name; ++at)
    found.push_back(&histories_.at(at->second));
  return found;
}

std::vector<const History*> Catalog::parents() const {
  std::vector<const History*> found;
  found.reserve(parents_.size());
  for (const Oid oid : parents_) found.push_back(&histories_.at(oid));
  return found;
}

std::shared_ptr<const Relation> Catalog::table(Oid oid) const {
  const History* const found = history(oid);
  return found != nullptr && !found->gone_at ? found->versions.back().table : nullptr;
}

Ancestry Catalog::ancestry(const Relation& table) const {
  Ancestry found{&table};
  while (!found.back()->is_detaching) {
    const auto parent = this->table(found.back()->parent);
    if (!parent) break;
    found.push_back(parent.get());
  }
  return found;
}

std::vector<std::shared_ptr<const Relation>> Catalog::partitions_of(Oid oid) const {
  std::vector<std::shared_ptr<const Relation>> found;
  for (std::size_t next = 0;; oid = found[next++]->oid) {
    for (auto at = children_.lower_bound({oid, 0}); at != children_.end() && at->first == oid;
         ++at) {
      auto child = table(at->second);
      if (child->parent == oid && !child->is_detaching) found.push_back(std::move(child));
    }
    if (next == found.size()) return found;
  }
}

const DataType* Catalog::type(Oid oid, std::int32_t modifier) const {
  const auto found = types_.find({oid, modifier});
  if (found == types_.end()) return nullptr;
  const std::optional<DataType>& known = found->second;
  return known ? &*known : nullptr;
}

const DataType* Catalog::type(const std::string& without_modifier) const {
  const auto found = types_by_name_.find(without_modifier);
  return found != types_by_name_.end() ? type(found->second) : nullptr;
}

bool Catalog::is_past(Xid writer) const {
  const auto found = writers_.find(writer);
  return found == writers_.end() || found->second <= stream_;
}

std::shared_ptr<const Relation> Catalog::version_at_stream(const History& history) const {
  if (history.gone_at && history.gone_at <= next_look_) return nullptr;
  const auto later =
      std::ranges::upper_bound(history.versions, next_look_, {}, &History::Version::seen_at);
  return (later != history.versions.begin() ? std::prev(later) : later)->table;
}

const Relation& Catalog::nearest_version(const History& history) const {
  const auto version = version_at_stream(history);
  return version ? *version : history.latest();
}

}  // namespace walcat::catalog
