#include "walcat/source/backfill/stream_observer.hpp"

#include <algorithm>

#include "walcat/base/not_ready.hpp"
#include "walcat/source/backfill/reload.hpp"

namespace walcat::source::backfill {
namespace {

using change::Column;

bool has_same_columns(const change::Table& a, const change::Table& b) {
  return std::ranges::equal(a.columns, b.columns, [](const Column& one, const Column& other) {
    return one.name == other.name && one.type_oid == other.type_oid &&
           one.type_modifier == other.type_modifier;
  });
}

}  // namespace

void StreamObserver::begin(const change::Transaction& transaction) {
  if (whole_.holds_back(transaction.commit_lsn))
    throw NotReady{{.deadline = Clock::now() + std::chrono::milliseconds{5}}};
}

void StreamObserver::change(const change::Change& change, const change::Transaction& transaction) {
  const change::Xid xid = transaction.xid.value_or(0);
  const Checked& checked = check(*change.table, xid);
  const Name& name = checked.name;
  if (!checked.enums.empty() && change.new_row != nullptr)
    check_labels(checked, *change.new_row, xid);
  if (change.partition != 0) note_partition(name, change.partition, xid);
  if (change.op == change::Op::truncate) context_.states.edit(name).truncated_by = xid;
  if (TableCopy* const table_copy = context_.copies.find(name)) {
    chunks_.note_change(name, *table_copy, change);
    whole_.note_change(name, transaction.commit_lsn);
  }
  if (lacks_values(change)) note_missing_values(name, change, xid);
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
  scanner_.hurry();
  return true;
}

const StreamObserver::Checked& StreamObserver::check(const change::Table& table, change::Xid xid) {
  if (std::exchange(checked_at_, scanner_.scans_applied()) != scanner_.scans_applied())
    checked_.clear();
  Checked& checked = checked_[table.oid];
  if (std::exchange(checked.serial, table.serial) != table.serial) {
    checked.name = table.name;
    compare_with_fingerprint(checked, table, xid);
    compare_with_plan(checked.name, table);
  }
  if (std::exchange(checked.last_writer, xid) != xid) context_.unseen.add(table.oid, xid);
  return checked;
}

void StreamObserver::compare_with_fingerprint(Checked& checked, const change::Table& table,
                                              change::Xid xid) {
  const Name& name = checked.name;
  checked.enums.clear();
  const TableState* const state = context_.states.find(name);
  if (state == nullptr || !state->fingerprint || state->fingerprint->oid != table.oid) {
    note_observation(name, {Observation::Kind::table, table.oid}, xid);
    return;
  }
  std::map<std::string_view, const Fingerprint::Column*> known;
  for (const Fingerprint::Column& column : state->fingerprint->columns)
    known[column.name] = &column;
  for (const Column& column : table.columns) {
    std::string column_name = column.name;
    if (column.hidden) continue;
    const auto found = known.find(column_name);
    if (found == known.end()) {
      note_observation(name, {.kind = Observation::Kind::column, .column = std::move(column_name)},
                       xid);
    } else if (!found->second->labels.empty() && found->second->type == column.type_oid) {
      checked.enums[column.index] = *found->second;
    }
  }
}

// A label can be added, used and renamed between two scans.
void StreamObserver::check_labels(const Checked& checked, const change::Row& row, change::Xid xid) {
  for (const change::Cell& cell : row) {
    const auto known = checked.enums.find(cell.column->index);
    if (known == checked.enums.end() || cell.state != change::Cell::State::present) continue;
    std::string label{cell.text};
    if (!known->second.labels.contains(label))
      note_observation(checked.name,
                       {.kind = Observation::Kind::label,
                        .column = known->second.name,
                        .label = std::move(label)},
                       xid);
  }
}

void StreamObserver::compare_with_plan(const Name& name, const change::Table& table) {
  TableCopy* const table_copy = context_.copies.find(name);
  if (table_copy == nullptr || !table_copy->plan) return;
  const change::Table& planned = table_copy->plan->part.table;
  if (planned.oid != table.oid || !has_same_columns(planned, table)) {
    context_.copies.drop_plan(*table_copy);
    return;
  }
  const bool has_planned_key =
      table.has_key &&
      std::ranges::equal(planned.columns, table.columns, {}, &Column::in_key, &Column::in_key);
  if (has_planned_key || table_copy->plan->key.empty() ||
      table_copy->method != TableCopy::Method::chunks)
    return;
  // If that is due to DDL, the next plan goes back to chunks.
  table_copy->method = TableCopy::Method::slot;
  context_.copies.invalidate(*table_copy);
  scanner_.hurry();
}

void StreamObserver::note_partition(const Name& name, change::Oid partition, change::Xid xid) {
  scanner_.note_written(partition);
  const Fingerprint* const known = partitioned(name);
  if (known == nullptr) return;
  const auto member = known->members.find(partition);
  if (member == known->members.end() || member->second.is_empty ||
      context_.states.find(name)->truncated_by == xid)
    note_observation(name, {Observation::Kind::partition, partition}, xid);
}

// An update that leaves the key alone finds those values in the row that the consumer has, or will
// be given. An insert lacks values if it is an update that has brought a row into a row filter.
void StreamObserver::note_missing_values(const Name& name, const change::Change& change,
                                         change::Xid xid) {
  const bool is_insert = change.op == change::Op::insert;
  const TableState* const state = context_.states.find(name);
  if (state == nullptr || !state->due.empty() || (!is_insert && change.old_row == nullptr)) return;
  if (!state->copy && !(context_.settings.rereads_moved_rows && state->fingerprint)) {
    if (is_insert && state->stale.empty())
      note_observation(name, {Observation::Kind::missing_values}, xid);
    return;
  }
  const auto from = is_insert ? std::nullopt : key_of(*change.old_row, nullptr, *change.table);
  const auto to = key_of(*change.new_row, change.old_row, *change.table);
  if (!to || from != to) chunks_.note_move(name, from, to);
}

const Fingerprint* StreamObserver::partitioned(const Name& name) const {
  const TableState* const state = context_.states.find(name);
  const Fingerprint* const known = state != nullptr ? state->fingerprint.get() : nullptr;
  return known != nullptr && known->members.at(known->oid).file == 0 ? known : nullptr;
}

void StreamObserver::note_observation(const Name& name, Observation observation, change::Xid xid) {
  context_.states.edit(name).observations[std::move(observation)] = xid;
}

}  // namespace walcat::source::backfill
