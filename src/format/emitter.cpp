#include "walcat/format/emitter.hpp"

#include <utility>

#include <fmt/core.h>

#include "walcat/format/json_row.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/format/large_row.hpp"

namespace walcat::format {
namespace {

/// A compacted topic takes no record without a key.
constexpr std::string_view key_of_no_row = "{}";

Envelope outside_tables(std::string_view name, Lsn lsn) {
  return {.schema = "_walcat", .table = name, .key = key_of_no_row, .lsn = lsn};
}

}  // namespace

void Emitter::begin(const change::Transaction& transaction) {
  commit_lsn_ = transaction.commit_lsn;
  in_snapshot_ = transaction.is_snapshot;
  has_existing_rows_ = transaction.has_existing_rows();
}

void Emitter::write_begin(std::string_view line) {
  write({.bytes = line, .envelope = begin_envelope()});
}

void Emitter::write_change(const change::Change& change, std::string_view line) {
  if (!settings_.envelopes) {
    write({line});
    return;
  }
  Envelope base{.schema = change.table->name.schema,
                .table = change.table->name.name,
                .key = change.op == change::Op::truncate ? key_of_no_row : "",
                .lsn = commit_lsn_};
  if (const change::Row* row = keyed_row(change)) {
    base.key = key_of(*change.table, row, change.old_row, key_);
    base.ordered_by_key = true;
  }
  const std::string large_row = describe_large_row(change, base.key);
  base.large_row = large_row;
  write({.bytes = line,
         .envelope = envelope(base, has_existing_rows_ ? "read" : name_of(change.op), change.seq)});
  if (settings_.tombstones) write_tombstone(change, base);
}

void Emitter::write_schema(const change::Table& table, std::string_view line) {
  out_.write({.bytes = line, .envelope = broadcast_envelope(table.name, "schema", std::nullopt)});
}

void Emitter::write_notice(const change::Notice& notice, std::string_view op,
                           std::string_view line) {
  write({.bytes = line, .envelope = broadcast_envelope(notice.table, op, notice.seq)});
}

void Emitter::write(const Record& record) {
  if (long_values_.empty()) {
    out_.write(record);
  } else {
    out_.write_pieces(pieces_of(record, std::exchange(long_values_, {})));
  }
}

void Emitter::write_message(const change::Message& message, std::string_view line) {
  const Envelope base =
      outside_tables("messages", message.transactional ? commit_lsn_ : message.lsn);
  write({.bytes = line, .envelope = envelope(base, name_of(change::Op::message), message.seq)});
}

void Emitter::write_commit(const change::Transaction& transaction, std::string_view line) {
  write({.bytes = line,
         .envelope = envelope(outside_tables("transactions", commit_lsn_),
                              in_snapshot_ ? "snapshot_end" : "commit", transaction.changes + 1)});
}

void Emitter::release(Record first) {
  first.envelope = begin_envelope();
  out_.release(first);
}

const Envelope* Emitter::envelope(Envelope base, std::string_view op,
                                  std::optional<std::uint64_t> seq) {
  if (!settings_.envelopes) return nullptr;
  if (base.lsn != envelope_.lsn) lsn_ = base.lsn ? base.lsn.padded() : "";
  seq_.clear();
  if (seq) append_number(seq_, *seq);
  headers_ = {{{"lsn", lsn_}, {"seq", seq_}, {"op", op}}};
  base.headers = headers_;
  envelope_ = base;
  return &envelope_;
}

const Envelope* Emitter::begin_envelope() {
  return envelope(outside_tables("transactions", commit_lsn_),
                  in_snapshot_ ? "snapshot_begin" : "begin", 0);
}

const Envelope* Emitter::broadcast_envelope(const change::QualifiedName& table, std::string_view op,
                                            std::optional<std::uint64_t> seq) {
  Envelope base{.schema = table.schema, .table = table.name, .broadcast = true, .lsn = commit_lsn_};
  // No row has this key, so compaction keeps the table's last line of each kind.
  base.key = key_ = fmt::format(R"({{"_walcat":"{}"{}}})", op, name_members(table));
  return envelope(base, op, seq);
}

void Emitter::write_tombstone(const change::Change& change, Envelope of_change) {
  // Another row may have taken a deferrable key already, and a tombstone would erase that row.
  const change::Table& table = *change.table;
  if (change.old_row == nullptr || table.key_is_deferrable || !has_key(table, *change.old_row))
    return;
  const std::string_view old_key = key_of(table, change.old_row, nullptr, old_key_);
  if (change.new_row != nullptr && old_key == of_change.key) return;
  of_change.key = old_key;
  of_change.ordered_by_key = true;
  of_change.tombstone = true;
  out_.write({.envelope = envelope(of_change, "tombstone", change.seq)});
}

std::string_view Emitter::key_of(const change::Table& table, const change::Row* row,
                                 const change::Row* old_row, std::string& key) {
  key.clear();
  ValueWriter values{settings_.values, settings_.numbers_as_strings};
  plans_.of(table, [&] { return JsonRows{table}; }).append_key(key, row, old_row, values);
  return key;
}

}  // namespace walcat::format
