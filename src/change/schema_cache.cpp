#include "walcat/change/schema_cache.hpp"

#include <algorithm>

#include "walcat/base/not_ready.hpp"

namespace walcat::change {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_wait_for_commit = 1s;
constexpr Duration shortest_lifetime = 1s;
/// Reading just to stay recent takes at most this part of one of the server's cores.
constexpr int lifetimes_per_cost = 20;
/// How many more reads a quiet time saves up.
constexpr int spare_reads = 8;

}  // namespace

void SchemaCache::reconnect() {
  request_ = {.needs = request_.needs};
  is_reading_ = false;
  position_ = {};
  awaited_ = {};
  expire();
}

void SchemaCache::clear() {
  reconnect();
  while (!tables_.empty()) forget(tables_.begin()->first);
  types_.clear();
  types_by_name_.clear();
  origins_.clear();
}

void SchemaCache::read() {
  if (!std::exchange(is_reading_, true)) reader_.ask(request_);
  throw NotReady{reader_.watch()};
}

void SchemaCache::take_answer() {
  is_reading_ = false;  // In case it has failed.
  if (auto update = reader_.take()) {
    apply(*std::move(update));
  } else {
    is_reading_ = true;
  }
}

void SchemaCache::apply(CatalogUpdate update) {
  for (CatalogTable& table : update.tables) {
    // After OIDs have wrapped around, or a failover has lost the table's creation.
    if (const TableHistory* known = find(table.oid); known != nullptr && known->gone_at)
      forget(table.oid);
    TableHistory& history = tables_[table.oid];
    if (history.update(std::move(table), update, request_.since)) note_change(history);
  }
  if (update.all_tables) apply_listing(*update.all_tables, update);
  if (request_.needs.types) apply_types(std::move(update.types));
  if (request_.needs.unique_keys) apply_unique_keys(std::move(update.unique_keys), update.position);
  for (const auto& [name, id] : update.origins) origins_[name] = id;
  if (request_.utc_offsets_from) utc_offsets_ = std::move(update.utc_offsets);

  if (!position_) first_xmin_ = update.visibility.xmin;
  position_ = update.position;
  time_ = update.time;
  visibility_ = std::move(update.visibility);
  const Instant now = Clock::now();
  const Duration lifetime = std::max(shortest_lifetime, update.cost * lifetimes_per_cost);
  expires_at_ = now + lifetime;
  next_spare_read_ =
      std::clamp(next_spare_read_ + lifetime, now - (lifetime * spare_reads), expires_at_);
  if (awaited_.deadline == never) awaited_.deadline = now + longest_wait_for_commit;
  awaited_.is_over = awaited_.is_over || update.awaited_has_no_ddl;
  request_ = {
      .needs = request_.needs, .since = visibility_.xmin, .digest = std::move(update.digest)};
}

void SchemaCache::apply_listing(const std::map<Oid, bool>& all_tables,
                                const CatalogUpdate& update) {
  for (auto& [oid, table] : tables_) {
    if (table.gone_at) continue;
    const auto listed = all_tables.find(oid);
    if (listed == all_tables.end()) {
      table.gone_at = update.position;
      table.present_until = request_.since;
      note_change(table);
    } else if (!listed->second && !table.latest().primary_key.empty()) {
      const Definition& last = table.latest();
      table.update({last.name, last.named_by, last.parent, last.placed_by}, update, request_.since);
      note_change(table);
    }
  }
}

void SchemaCache::apply_types(std::map<TypeKey, CatalogType> types) {
  for (const TypeKey& asked : request_.types) types_.try_emplace(asked);
  unused_types_.clear();
  altered_types_.clear();
  for (const auto& [key, type] : types_) {
    if (key.first >= value::first_own_oid && !types.contains(key)) unused_types_.insert(key);
  }
  for (auto& [key, type] : types) {
    std::optional<CatalogType>& known = types_[key];
    if (known == type) continue;
    for (const CatalogColumn& field : type.fields) {
      if (known && std::ranges::count(known->fields, field) == 0)
        altered_types_[type.own.in_sql] = field.changed_by;
    }
    types_by_name_[type.without_modifier] = key.first;
    known = std::move(type);
    ++generation_;
  }
}

void SchemaCache::apply_unique_keys(std::map<Oid, UniqueKey> keys, Lsn position) {
  for (auto& [oid, key] : keys) {
    const UniqueKey* known = unique_key(oid);
    key.seen_at = known != nullptr && known->made_by == key.made_by ? known->seen_at : position;
  }
  for (const auto& [oid, key] : unique_keys_) {
    // The stream may still have changes of a dropped table.
    const TableHistory* table = find(oid);
    if (table != nullptr && table->gone_at) keys.emplace(oid, key);
  }
  if (keys != unique_keys_) ++generation_;
  unique_keys_ = std::move(keys);
}

void SchemaCache::restore(TableHistory table) {
  const Oid oid = table.oid;
  note_change(tables_[oid] = std::move(table));
}

void SchemaCache::note_change(const TableHistory& table) {
  ++generation_;
  changed_.insert(table.oid);
  for (const QualifiedName& name : table.names) by_name_.emplace(name, table.oid);
  for (const TableHistory::Version& version : table.versions) {
    const Definition& made = version.definition;
    ddl_.insert({made.named_by, made.placed_by, made.keyed_by});
    if (&version != table.versions.data()) to_forget_.emplace(version.seen_at, table.oid);
  }
  for (const CatalogColumn& column : table.columns) ddl_.insert(column.changed_by);
  if (table.gone_at) to_forget_.emplace(table.gone_at, table.oid);
}

void SchemaCache::forget_before(Lsn position) {
  while (!to_forget_.empty() && to_forget_.begin()->first <= position) {
    const auto found = tables_.find(to_forget_.extract(to_forget_.begin()).value().second);
    if (found == tables_.end()) continue;
    TableHistory& table = found->second;
    if (table.gone_at && table.gone_at <= position) {
      forget(table.oid);
    } else {
      table.forget_before(position);
      changed_.insert(table.oid);
    }
  }
  if (position < position_) return;
  ddl_.clear();
  if (unused_types_.empty()) return;
  for (const TypeKey& key : std::exchange(unused_types_, {})) types_.erase(key);
  std::erase_if(types_by_name_, [&](const auto& named) { return type(named.second) == nullptr; });
}

void SchemaCache::forget(Oid oid) {
  for (const QualifiedName& name : tables_.at(oid).names) by_name_.erase({name, oid});
  tables_.erase(oid);
  changed_.insert(oid);
  ++generation_;
}

bool SchemaCache::covers(const Moment& moment) const {
  return position_ && moment.lsn <= position_ &&
         (moment.xid == 0 || visibility_.has_finished(moment.xid));
}

void SchemaCache::require(const Moment& moment) {
  if (covers(moment)) return;
  if (awaited_.xid != moment.xid || moment.xid == 0 || !position_) {
    awaited_ = {.xid = moment.xid};
  } else if (awaited_.is_over) {
    return;
  } else if (!is_reading_ && Clock::now() >= awaited_.deadline) {
    awaited_.is_over = awaited_.given_up = true;
    ++generation_;
    return;
  } else if (awaited_.deadline != never) {
    request_.awaited = moment.xid;
  }
  read();
}

void SchemaCache::require_recent(const Moment& moment) {
  const bool is_waiting = moment.xid == awaited_.xid && !awaited_.is_over;
  if (!covers(moment) && (is_waiting || Clock::now() >= expires_at_)) require(moment);
}

void SchemaCache::require_frequent(const Moment& moment) {
  if (!covers(moment) && Clock::now() >= next_spare_read_) expire();
  require_recent(moment);
}

const TableHistory* SchemaCache::find(Oid table) const {
  const auto found = tables_.find(table);
  return found != tables_.end() ? &found->second : nullptr;
}

std::vector<const TableHistory*> SchemaCache::find(const QualifiedName& name) const {
  std::vector<const TableHistory*> found;
  for (auto at = by_name_.lower_bound({name, 0}); at != by_name_.end() && at->first == name; ++at)
    found.push_back(&tables_.at(at->second));
  return found;
}

const UniqueKey* SchemaCache::unique_key(Oid table) const {
  const auto found = unique_keys_.find(table);
  return found != unique_keys_.end() ? &found->second : nullptr;
}

void SchemaCache::learn_name(Oid table, const QualifiedName& name) {
  TableHistory& history = tables_.at(table);
  if (history.names.insert(name).second) note_change(history);
}

void SchemaCache::learn_column_name(Oid table, std::int16_t number, const std::string& name) {
  TableHistory& history = tables_.at(table);
  if (history.former_column_names[number].insert(name).second) note_change(history);
}

void SchemaCache::require_types(const Table& table) {
  for (const Column& column : table.columns) {
    const TypeKey key{column.type_oid, column.type_modifier};
    if (column.type_oid != 0 && !types_.contains(key)) request_.types.insert(key);
  }
  if (!request_.types.empty()) read();
}

const CatalogType* SchemaCache::type(Oid oid, std::int32_t modifier) const {
  const auto found = types_.find({oid, modifier});
  if (found == types_.end()) return nullptr;
  const std::optional<CatalogType>& known = found->second;
  return known ? &*known : nullptr;
}

const CatalogType* SchemaCache::type_of(const Column& column) const {
  if (column.type_oid != 0) return type(column.type_oid, column.type_modifier);
  const auto named = types_by_name_.find(column.type_in_sql);
  return named != types_by_name_.end() ? type(named->second) : nullptr;
}

std::uint32_t SchemaCache::origin_id(const std::string& name) {
  const auto [known, is_new] = origins_.try_emplace(name);
  if (is_new || (known->second == 0 && is_reading_)) read();
  return known->second;
}

std::chrono::seconds SchemaCache::utc_offset(Time time) {
  const auto quarter = std::chrono::floor<QuarterHours>(time.time_since_epoch());
  if (const auto known = utc_offsets_.find(quarter); known != utc_offsets_.end())
    return known->second;
  request_.utc_offsets_from = quarter - QuarterHours{1};  // Commit times are not quite in order.
  read();
}

}  // namespace walcat::change
