#include "walcat/source/backfill/stream_observer.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/not_ready.hpp"
#include "walcat/source/backfill/reload.hpp"

namespace walcat::source::backfill {
namespace {

using catalog::Sighting;
using change::Column;

bool is_described_alike(const change::Table& a, const change::Table& b) {
  const auto facts = [](const Column& column) {
    return std::tie(column.name, column.type_oid, column.type_modifier, column.in_key);
  };
  return a.oid == b.oid && std::ranges::equal(a.columns, b.columns, {}, facts, facts);
}

bool is_damaged(const change::Row* row) {
  return row != nullptr && std::ranges::any_of(*row, &change::Cell::is_lossy);
}

}  // namespace

void StreamObserver::begin(const change::Transaction& transaction) {
  if (whole_.holds_back(transaction.commit_lsn))
    throw NotReady{{.deadline = Clock::now() + std::chrono::milliseconds{5}}};
  moment_ = {transaction.commit_lsn, transaction.xid.value_or(0)};
}

bool StreamObserver::admits(const change::Change& change) {
  const change::Table& table = *change.table;
  // After a gap the changes do not fit a target's rows, and the new copy will have them.
  if (context_.settings.follows_ddl() && context_.states.awaits_copy_after_gap(table.name))
    return false;
  if (may_follow_unsent_truncate(table)) {
    note_stale(table.name, catalog::reason::rewritten);
    return false;
  }
  if (change.op == change::Op::insert || change.op == change::Op::truncate || has_key(change) ||
      (table.shows_old_rows() && change.old_row != nullptr && !is_damaged(change.old_row)) ||
      !context_.settings.scope.format_wants(table.name))
    return true;

  const std::string problem = fmt::format("{} {} of table {} does not identify its row",
                                          change.op == change::Op::update ? "an" : "a",
                                          name_of(change.op), quoted(table.name));
  if (table.identifies_rows() && (is_damaged(change.old_row) || is_damaged(change.new_row)))
    throw Error{ErrorKind::refused, problem + ", because it has bytes that cannot be converted",
                "Say with --encoding what the database holds, or give other columns with --key."};
  context_.changes.tracker.require(moment_);
  const catalog::Catalog& catalog = context_.changes.catalog();
  if (const auto source = snapshot::source_for(table.oid, catalog, context_.settings.scope)) {
    const auto today = context_.annotator.annotate_today(
        snapshot::describe(*source, catalog, context_.settings.scope));
    if (!today->identifies_rows() || (today->key_is_vouched && table.identifies_rows()))
      throw Error{
          ErrorKind::refused, problem,
          "Do not hide the key's columns, or vouch for columns of the replica identity with "
          "--key=TABLE:COLUMNS, or run ALTER TABLE ... REPLICA IDENTITY FULL on the table and "
          "its partitions, or leave it out with --exclude-table."};
  }
  note_stale(table.name, catalog::reason::key_changed);
  return false;
}

// The next review would notice the new file too, but only after new rows have joined the old ones.
bool StreamObserver::may_follow_unsent_truncate(const change::Table& table) const {
  if (context_.settings.streams_truncates() || !table.relation) return false;
  const TableState* const state = context_.states.find(table.name);
  return state != nullptr && state->due.empty() && state->fingerprint &&
         state->fingerprint->oid == table.oid &&
         state->fingerprint->members.at(table.oid).file != table.relation->file;
}

void StreamObserver::change(const change::Change& change, const change::Transaction& transaction) {
  const change::Table& table = *change.table;
  const Name& name = table.name;
  // Check copied rows too, because a row can have been read while an enum label was renamed.
  if (transaction.is_backfill) moment_ = {transaction.commit_lsn};
  Checked& checked = check(table);
  if (change.new_row != nullptr && !checked.watched.empty()) check_values(change, checked);
  if (transaction.is_backfill) return;

  if (std::exchange(checked.last_writer, moment_.xid) != moment_.xid || change.partition != 0) {
    for (const catalog::Oid member : {table.oid, change.partition})
      note_written(member, checked.is_followed ? &name : nullptr);
    context_.unseen.add(table.oid, moment_.xid);
  }
  if (!checked.is_followed) return;
  if (const auto birth = births_.find(name); birth != births_.end()) ++birth->second.changes;
  context_.tallies.add(name, change, moment_);
  if (TableCopy* const table_copy = context_.copies.find(name)) {
    chunks_.note_change(name, *table_copy, change);
    whole_.note_change(name, transaction.commit_lsn);
  }
  if (lacks_values(change)) note_missing_values(change);
}

void StreamObserver::commit() {
  for (auto& [name, birth] : std::exchange(births_, {})) {
    for (const catalog::Oid partition : birth.partitions)
      note(name, {Sighting::Kind::birth, partition, std::exchange(birth.changes, 0)});
  }
  context_.tallies.commit(moment_);
  context_.states.store();
}

bool StreamObserver::intercept(const change::Message& message) {
  if (!message.transactional) {
    OverallState& overall = context_.states.edit_overall();
    overall.last_lsn = message.lsn;
    overall.last_seq = message.seq;
    context_.states.store();
  }
  const auto patterns = read_reload(message, context_.settings.slot);
  if (!patterns) return false;
  context_.states.edit_overall().reloads.insert(patterns->begin(), patterns->end());
  reviewer_.ask_for_look();
  return true;
}

StreamObserver::Checked& StreamObserver::check(const change::Table& table) {
  if (std::exchange(checked_at_, reviewer_.reviews_applied()) != reviewer_.reviews_applied())
    checked_.clear();
  Checked& checked = checked_[table.oid];
  if (checked.serial == table.serial) return checked;
  checked = {.serial = table.serial,
             .is_followed = table.is_wanted && context_.settings.scope.format_wants(table.name)};
  if (checked.is_followed) compare_with_fingerprint(table, checked);
  return checked;
}

void StreamObserver::compare_with_fingerprint(const change::Table& table, Checked& checked) {
  const TableState* const state = context_.states.find(table.name);
  const auto known = state != nullptr ? state->fingerprint : nullptr;
  const bool is_stream = moment_.xid != 0;
  if (is_stream) compare_with_plan(table);
  if (!known || known->oid != table.oid) {
    if (is_stream) note(table.name, {Sighting::Kind::table, table.oid});
    return;
  }
  if (context_.settings.follows_ddl()) {
    compare_by_numbers(table, *known, checked);
    return;
  }
  std::vector<catalog::ShownColumn> shown;
  for (const Column& column : table.columns) {
    if (column.hidden) continue;
    const std::size_t place = shown.size();
    shown.push_back(
        {column.name, column.type_oid, column.in_key && table.has_key, column.mask_id()});
    const bool is_known = place < known->columns.size();
    if (is_known ? known->columns[place].last_label != 0 : column.has_own_type())
      checked.watched.push_back(
          {column.index, place, is_known ? known->columns[place].last_label : 0});
  }
  if (!is_stream) return;
  for (Sighting& sighting : sightings_of(shown, *known)) note(table.name, std::move(sighting));
}

// The output judges the columns itself. A `column` sighting only keeps an older description of the
// table from following this one.
void StreamObserver::compare_by_numbers(const change::Table& table,
                                        const catalog::Fingerprint& known, Checked& checked) {
  if (!table.has_column_numbers) return;
  std::string shape;
  std::size_t same = 0;
  std::size_t shown = 0;
  for (const Column& column : table.columns) {
    if (column.hidden) continue;
    const catalog::Fingerprint::Column* const had = known.column(column.number());
    if (had != nullptr ? had->last_label != 0 : column.has_own_type()) {
      checked.watched.push_back({column.index, static_cast<std::size_t>(column.number()),
                                 had != nullptr ? had->last_label : 0});
    }
    ++shown;
    if (had != nullptr && had->name == column.name && had->type == column.type_oid) ++same;
    shape += fmt::format("{} {} {},", column.number(), column.type_oid, column.name);
  }
  if (moment_.xid != 0 && (same != shown || same != known.columns.size()))
    note(table.name, {.kind = Sighting::Kind::column, .place = extend_crc(0, shape)});
}

void StreamObserver::compare_with_plan(const change::Table& table) {
  const TableCopy* const table_copy = context_.copies.find(table.name);
  if (table_copy != nullptr && table_copy->plan &&
      !is_described_alike(*table_copy->plan->part.table, table))
    context_.copies.drop_plan(table.name);
}

void StreamObserver::check_values(const change::Change& change, const Checked& checked) {
  const change::Table& table = *change.table;
  std::vector<std::string> labels;
  for (const auto& [index, place, last_label] : checked.watched) {
    const Column& column = table.columns[index];
    if (column.mask) continue;  // The output has none of its labels, and a sighting is stored.
    const auto cell = std::ranges::lower_bound(*change.new_row, &column, {}, &change::Cell::column);
    if (cell->state != change::Cell::State::present) continue;
    if (last_label == 0) {
      note(table.name, {.kind = Sighting::Kind::value, .place = place});
      continue;
    }
    find_unknown_labels(cell->text, column.type_oid, last_label, context_.changes.catalog(),
                        labels);
    for (std::string& label : std::exchange(labels, {}))
      note(table.name, {.kind = Sighting::Kind::label, .place = place, .text = std::move(label)});
  }
}

const Name* StreamObserver::owner_of(catalog::Oid member) const {
  if (const Name* const owner = context_.states.owner_of(member)) return owner;
  const catalog::Catalog& catalog = context_.changes.catalog();
  const auto table = catalog.table(member);
  for (const catalog::Relation* above : table ? catalog.ancestry(*table) : catalog::Ancestry{}) {
    if (const Name* const owner = context_.states.owner_of(above->oid)) return owner;
  }
  return nullptr;
}

void StreamObserver::note_written(catalog::Oid member, const Name* name) {
  if (member == 0) return;
  context_.written.insert(member);
  const Name* const owner = owner_of(member);
  if (owner != nullptr && (name == nullptr || *owner != *name))
    note_stale(*owner, catalog::reason::renamed);
  const TableState* const state = name != nullptr ? context_.states.find(*name) : nullptr;
  if (state == nullptr || !state->fingerprint) return;
  if (state->blank_members.contains(member))
    context_.states.edit(*name).blank_members.erase(member);
  if (!state->fingerprint->is_partitioned()) return;
  if (state->fingerprint->members.contains(member)) {
    if (context_.settings.follows_ddl() && !has_kept_its_bounds(member, *state->fingerprint))
      note(*name, {Sighting::Kind::partition, member});
    return;
  }
  note(*name, {Sighting::Kind::partition, member});
  const auto partition = context_.changes.catalog().table(member);
  if (!partition || partition->may_be_created_in(moment_.xid))
    births_[*name].partitions.insert(member);
}

bool StreamObserver::has_kept_its_bounds(catalog::Oid member,
                                         const catalog::Fingerprint& known) const {
  const catalog::Catalog& catalog = context_.changes.catalog();
  while (member != known.oid) {
    const auto today = catalog.table(member);
    const auto then = known.members.find(member);
    if (!today || then == known.members.end() || today->attached_by != then->second.attached_by ||
        !catalog.last_look().follows(moment_))
      return false;
    member = today->parent;
  }
  return true;
}

// Handles a change without its unchanged TOAST values. If the key stays the same, the consumer has
// those values or will get them from the copy. An insert lacks values only if it is really an
// update that has brought the row into a row filter.
void StreamObserver::note_missing_values(const change::Change& change) {
  const Name& name = change.table->name;
  const bool is_insert = change.op == change::Op::insert;
  const TableState* const state = context_.states.find(name);
  if (state == nullptr || !state->due.empty() || (!is_insert && change.old_row == nullptr)) return;
  if (!state->copy && !(context_.settings.rereads_moved_rows && state->fingerprint)) {
    if (is_insert && state->stale.empty()) note_stale(name, catalog::reason::values_missing);
    return;
  }
  const auto from = is_insert ? std::nullopt : key_of(*change.old_row, nullptr, *change.table);
  const auto to = key_of(*change.new_row, change.old_row, *change.table);
  if (!to || from != to) chunks_.note_move(name, from, to);
}

void StreamObserver::note(const Name& name, Sighting sighting) {
  const TableState* const state = context_.states.find(name);
  if (state != nullptr && state->sightings.contains(sighting)) return;
  context_.states.edit(name).sightings.emplace(std::move(sighting), moment_);
  reviewer_.review_later(name);
}

void StreamObserver::note_stale(const Name& name, const char* reason) {
  note(name, {.kind = Sighting::Kind::stale, .text = reason});
}

}  // namespace walcat::source::backfill
