#include "walcat/source/backfill/table_states.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"
#include "walcat/source/backfill/stored_states.hpp"

namespace walcat::source::backfill {

namespace {

constexpr const char* overall_state_name = "backfill";
constexpr std::string_view progress_prefix = "backfill:";
// A fingerprint is a state of its own, because it is large and seldom changes. `load` relies on
// this prefix sorting after the others.
constexpr std::string_view fingerprint_prefix = "fingerprint:";

}  // namespace

TableStates::TableStates(StateStore& store, report::Meter& meter, const change::MaskKey* mask_key)
    : store_(store), meter_(meter), mask_key_(mask_key) {
  try {
    load();
  } catch (const nlohmann::json::exception& error) {
    throw Error{ErrorKind::refused,
                fmt::format("the backfill's progress is damaged: {}", error.what())};
  }
}

bool TableStates::are_in(const StateStore& store) {
  return store.states().contains(overall_state_name);
}

Lsn TableStates::earliest_start_in(const StateStore& store) {
  if (!are_in(store)) return {};
  try {
    return decode_overall(store.states().at(overall_state_name)).earliest_start;
  } catch (const nlohmann::json::exception&) {
    return {};  // The constructor reports the damage.
  }
}

void TableStates::load() {
  const SourceStates& states = store_.states();
  if (const auto overall = states.find(overall_state_name); overall != states.end())
    overall_ = decode_overall(overall->second);
  for (const auto& [name, state] : states) {
    const bool is_fingerprint = name.starts_with(fingerprint_prefix);
    if (!is_fingerprint && !name.starts_with(progress_prefix)) continue;
    const auto table = tables_.try_emplace(decode_name(name.substr(name.find(':') + 1))).first;
    if (is_fingerprint) {
      replace(table,
              std::make_shared<catalog::Fingerprint>(decode_fingerprint(state, table->second)));
    } else {
      decode_progress(state, table->second, mask_key_);
    }
  }
  for (const auto& [name, table] : tables_) {
    show(name);
    may_have_gaps_ = may_have_gaps_ || table.due == copy_reason::gap;
  }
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

void TableStates::set_fingerprint(const Name& name,
                                  std::shared_ptr<const catalog::Fingerprint> fingerprint) {
  edit(name);
  replace(tables_.find(name), std::move(fingerprint));
}

void TableStates::replace(Tables::iterator table,
                          std::shared_ptr<const catalog::Fingerprint> fingerprint) {
  auto& [name, state] = *table;
  if (const auto before = std::exchange(state.fingerprint, std::move(fingerprint))) {
    for (const auto& [oid, member] : before->members) {
      if (owner_of(oid) == &name) owners_.erase(oid);
    }
  }
  if (!state.fingerprint) return;
  for (const auto& [oid, member] : state.fingerprint->members) owners_[oid] = &name;
}

const Name* TableStates::owner_of(catalog::Oid member) const {
  const auto found = owners_.find(member);
  return found != owners_.end() ? found->second : nullptr;
}

void TableStates::store() {
  if (!std::exchange(has_changes_, false)) return;
  store_.set_state(overall_state_name, encode(overall_));
  for (const auto& [name, stored] : std::exchange(edited_, {})) {
    const TableState& table = tables_.at(name);
    const bool is_gone = !table.fingerprint && table.sightings.empty();
    store_.set_state(std::string{progress_prefix} + encode(name),
                     is_gone ? "" : encode_progress(table, mask_key_));
    if (table.fingerprint != stored) {
      store_.set_state(std::string{fingerprint_prefix} + encode(name),
                       table.fingerprint ? encode(*table.fingerprint) : "");
    }
    show(name);
    if (is_gone) tables_.erase(name);
  }
}

void TableStates::note_gap() {
  may_have_gaps_ = true;
  // Forget all positions and xids, because the stream may go on from another cluster.
  edit_overall() = {.reloads = overall_.reloads, .options = overall_.options};
  for (const auto& [name, table] : tables_)
    edit(name) = {.fingerprint = table.fingerprint, .due = copy_reason::gap};
  store();
}

void TableStates::discard_changes() {
  const OverallState numbered = std::exchange(overall_, {});
  owners_.clear();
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
