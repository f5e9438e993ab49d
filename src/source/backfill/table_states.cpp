#include "walcat/source/backfill/table_states.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"
#include "walcat/base/stored_json.hpp"

namespace walcat::source::backfill {

// These have to be outside the unnamed namespace, where the library would not find them.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fingerprint::Column, number, name, type, changed_by, type_crc,
                                   last_label, labels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Member, file, attached_by, is_empty)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fingerprint, oid, columns, last_column, members, memberships,
                                   has_row_filter, key_columns, key)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observation, kind, oid, column, label)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Awaited, xids, horizon)

namespace {

using nlohmann::json;

constexpr int states_version = 1;
constexpr const char* overall_state_name = "backfill";
// Apart from the rest, because it is large and seldom changes.
constexpr std::string_view fingerprint_prefix = "fingerprint:";
constexpr std::string_view progress_prefix = "backfill:";

std::string state_name(std::string_view prefix, const Name& name) {
  return std::string{prefix} + json::array({name.schema, name.name}).dump();
}

// A key is in the database's encoding, which need not be convertible.
json encode_key(const Key& key) { return std::vector<std::uint8_t>(key.begin(), key.end()); }

Key decode_key(const std::vector<std::uint8_t>& bytes) { return {bytes.begin(), bytes.end()}; }

/// Empty for a table that has been copied, and of which there is nothing else to say.
std::string encode_progress(const TableState& table) {
  json fields = json::object();
  if (!table.due.empty()) fields["due"] = table.due;
  if (!table.stale.empty()) fields["stale"] = table.stale;
  if (!table.observations.empty()) fields["sightings"] = table.observations;
  if (!table.open_writers.empty()) fields["open_writers"] = table.open_writers;
  if (table.truncated_by != 0) fields["truncated_by"] = table.truncated_by;
  if (const auto& copy = table.copy) {
    json moved = json::array();
    for (const Key& key : copy->moved) moved.push_back(encode_key(key));
    fields["copy"] = {{"reason", copy->reason},
                      {"relation", copy->cursor.relation},
                      {"key", encode_key(copy->cursor.key)},
                      {"is_at_end", copy->cursor.is_at_end},
                      {"moved", moved},
                      {"rows", copy->rows}};
    if (const Key& last = copy->cursor.last_key; !last.empty())
      fields["copy"]["last_key"] = encode_key(last);
  }
  return fields.empty() ? "" : fields.dump();
}

void decode_progress(const json& fields, TableState& table) {
  table.due = fields.value("due", "");
  table.stale = fields.value("stale", "");
  table.observations = fields.value("sightings", Observations{});
  table.open_writers = fields.value("open_writers", Awaited{});
  table.truncated_by = fields.value("truncated_by", change::Xid{0});
  if (!fields.contains("copy")) return;
  const json& stored = fields.at("copy");
  CopyProgress& copy = table.copy.emplace();
  stored.at("reason").get_to(copy.reason);
  stored.at("relation").get_to(copy.cursor.relation);
  copy.cursor.key = decode_key(stored.at("key"));
  copy.cursor.last_key = decode_key(stored.value("last_key", json::array()));
  stored.at("is_at_end").get_to(copy.cursor.is_at_end);
  for (const json& key : stored.at("moved")) copy.moved.insert(decode_key(key));
  stored.at("rows").get_to(copy.rows);
}

std::string encode_overall(const OverallState& overall) {
  return json{{"version", states_version},    {"last_lsn", overall.last_lsn.value()},
              {"last_seq", overall.last_seq}, {"horizon", overall.horizon},
              {"reloads", overall.reloads},   {"follows_snapshot", overall.follows_snapshot}}
      .dump();
}

void decode_overall(const json& fields, OverallState& overall) {
  require_known_format("the backfill's progress", fields.at("version"), states_version);
  overall.last_lsn = Lsn{fields.at("last_lsn").get<std::uint64_t>()};
  fields.at("last_seq").get_to(overall.last_seq);
  fields.at("horizon").get_to(overall.horizon);
  fields.at("reloads").get_to(overall.reloads);
  fields.at("follows_snapshot").get_to(overall.follows_snapshot);
}

}  // namespace

TableStates::TableStates(StateStore& store, report::Meter& meter) : store_(store), meter_(meter) {
  try {
    load();
  } catch (const json::exception& error) {
    throw Error{ErrorKind::refused,
                fmt::format("the backfill's progress is damaged: {}", error.what())};
  }
}

bool TableStates::are_in(const StateStore& store) {
  return store.states().contains(overall_state_name);
}

void TableStates::load() {
  const SourceStates& states = store_.states();
  if (const auto overall = states.find(overall_state_name); overall != states.end()) {
    decode_overall(parse_stored_json(overall->second), overall_);
  }
  for (const auto& [name, state] : states) {
    const bool is_fingerprint = name.starts_with(fingerprint_prefix);
    if (!is_fingerprint && !name.starts_with(progress_prefix)) continue;
    const json parts = parse_stored_json(name.substr(name.find(':') + 1));
    TableState& table = tables_[{parts.at(0), parts.at(1)}];
    if (is_fingerprint) {
      table.fingerprint =
          std::make_shared<Fingerprint>(parse_stored_json(state).get<Fingerprint>());
    } else {
      decode_progress(parse_stored_json(state), table);
    }
  }
  for (const auto& [name, table] : tables_) show(name);
}

const TableState* TableStates::find(const Name& name) const {
  const auto found = tables_.find(name);
  return found != tables_.end() ? &found->second : nullptr;
}

OverallState& TableStates::edit_overall() {
  has_changes_ = true;
  return overall_;
}

TableState& TableStates::edit(const Name& name) {
  has_changes_ = true;
  TableState& table = tables_[name];
  edited_.try_emplace(name, table.fingerprint);
  return table;
}

void TableStates::store() {
  if (!std::exchange(has_changes_, false)) return;
  store_.set_state(overall_state_name, encode_overall(overall_));
  for (const auto& [name, stored] : std::exchange(edited_, {})) {
    const TableState& table = tables_.at(name);
    const bool is_gone = !table.fingerprint && table.observations.empty();
    store_.set_state(state_name(progress_prefix, name), is_gone ? "" : encode_progress(table));
    if (table.fingerprint != stored) {
      store_.set_state(state_name(fingerprint_prefix, name),
                       table.fingerprint ? json(*table.fingerprint).dump() : "");
    }
    show(name);
    if (is_gone) tables_.erase(name);
  }
}

void TableStates::note_gap() {
  // Positions and transactions may be another cluster's from here on.
  edit_overall() = {.reloads = overall_.reloads};
  for (const auto& [name, table] : tables_)
    edit(name) = {.fingerprint = table.fingerprint, .due = reason::gap};
  store();
}

void TableStates::discard_changes() {
  const OverallState numbered = std::exchange(overall_, {});
  tables_.clear();
  edited_.clear();
  load();
  overall_.last_lsn = numbered.last_lsn;
  overall_.last_seq = numbered.last_seq;
}

void TableStates::show(const Name& name) const {
  using Phase = report::TableStats::Phase;
  const TableState& table = tables_.at(name);
  if (!table.fingerprint) {
    meter_.forget_table({name.schema, name.name});
    return;
  }
  const Phase idle = table.due.empty() ? Phase::copied : Phase::waiting;
  meter_.note_table({name.schema, name.name}, {.phase = table.copy ? Phase::copying : idle,
                                               .is_stale = !table.stale.empty(),
                                               .rows = table.copy ? table.copy->rows : 0,
                                               .estimated_rows = table.estimated_rows});
}

}  // namespace walcat::source::backfill
