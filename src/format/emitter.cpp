#include "walcat/format/emitter.hpp"

#include <cassert>

#include <fmt/core.h>

#include "walcat/base/encoding.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format {
namespace {

/// A compacted topic takes no record without a key.
constexpr std::string_view key_of_no_row = "{}";

Envelope outside_tables(std::string_view name, Lsn lsn) {
  return {.schema = "_walcat", .table = name, .key = key_of_no_row, .lsn = lsn};
}

}  // namespace

std::string describe_large_row(const change::Change& change, std::string_view key) {
  constexpr std::size_t smallest_described = 1000;
  constexpr std::size_t longest_key = 200;
  std::size_t size = 0;
  const change::Cell* largest = nullptr;
  for (const change::Row* row : {change.new_row, change.old_row}) {
    if (row == nullptr) continue;
    for (const change::Cell& cell : *row) {
      size += cell.bytes.size();
      if (largest == nullptr || cell.bytes.size() > largest->bytes.size()) largest = &cell;
    }
  }
  if (largest == nullptr || size < smallest_described) return {};
  std::string shown{key.substr(0, longest_key)};
  if (key.size() > longest_key) {
    // The cut must not split a character.
    while (is_continuation(key[shown.size()])) shown.pop_back();
    shown += "...";
  }
  return fmt::format(R"(the row has {}{}, and its largest column is "{}", with {} bytes)",
                     key.empty() ? "no key" : "the key ", shown, largest->column->name,
                     largest->bytes.size());
}

void Emitter::write(const Record& record) {
  if (long_values_.empty()) {
    out_.write(record);
  } else {
    assert(record.envelope == nullptr && record.more.empty());
    out_.write_pieces(pieces_of(record, std::exchange(long_values_, {})));
  }
}

void Emitter::write(std::string_view line, const Envelope& envelope) {
  assert(!envelope.ordered_by_key || (!envelope.key.empty() && !envelope.broadcast));
  write({.bytes = line, .envelope = has_envelopes() ? &envelope : nullptr});
}

void Emitter::write_tombstone(Envelope envelope) {
  envelope.tombstone = true;
  if (has_envelopes()) write({}, envelope);
}

void Emitter::write_change(const change::Change& change, std::string_view line) {
  if (!has_envelopes()) {
    write({line});
    return;
  }
  const change::Table& table = *change.table;
  Envelope envelope{.schema = table.name.schema,
                    .table = table.name.name,
                    .key = change.op == change::Op::truncate ? key_of_no_row : "",
                    .lsn = transaction_.commit_lsn};
  if (const change::Row* row = keyed_row(change)) {
    envelope.key = key_of(change, row, key_);
    envelope.ordered_by_key = true;
  }
  const std::string large_row = describe_large_row(change, envelope.key);
  envelope.large_row = large_row;
  write(line, with_headers(envelope, transaction_.has_existing_rows() ? "read" : name_of(change.op),
                           change.seq));

  if (!settings_.tombstones || change.old_row == nullptr || !has_key(table, *change.old_row))
    return;
  const std::string_view new_key =
      std::exchange(envelope.key, key_of(change, change.old_row, old_key_));
  envelope.ordered_by_key = true;
  if (change.new_row == nullptr || new_key != envelope.key)
    write_tombstone(with_headers(envelope, "tombstone", change.seq));
}

void Emitter::broadcast(const change::QualifiedName& table, std::string_view op,
                        std::optional<std::uint64_t> seq, std::string_view line) {
  // No row has this key, so compaction keeps the table's last line of each kind.
  key_ = fmt::format(R"({{"_walcat":"{}"{}}})", op, name_members(table));
  const Envelope envelope{.schema = table.schema,
                          .table = table.name,
                          .key = key_,
                          .broadcast = true,
                          .lsn = transaction_.commit_lsn};
  write(line, with_headers(envelope, op, seq));
}

void Emitter::write_message(const change::Message& message, std::string_view line) {
  const Lsn lsn = message.transactional ? transaction_.commit_lsn : message.lsn;
  write(line, with_headers(outside_tables("messages", lsn), "message", message.seq));
}

void Emitter::write_commit(const change::Transaction& transaction, std::string_view line) {
  write(line,
        with_headers(outside_tables("transactions", transaction.commit_lsn),
                     transaction.is_snapshot ? "snapshot_end" : "commit", transaction.changes + 1));
}

void Emitter::release(Record first) {
  const Envelope envelope = begin_envelope();
  if (has_envelopes()) first.envelope = &envelope;
  out_.release(first);
}

Envelope Emitter::with_headers(Envelope envelope, std::string_view op,
                               std::optional<std::uint64_t> seq) {
  if (!has_envelopes()) return {};
  if (envelope.lsn != lsn_.first) lsn_ = {envelope.lsn, envelope.lsn ? envelope.lsn.padded() : ""};
  seq_.clear();
  if (seq) append_number(seq_, *seq);
  headers_ = {{{"lsn", lsn_.second}, {"seq", seq_}, {"op", op}}};
  envelope.headers = headers_;
  return envelope;
}

Envelope Emitter::begin_envelope() {
  return with_headers(outside_tables("transactions", transaction_.commit_lsn),
                      transaction_.is_snapshot ? "snapshot_begin" : "begin", 0);
}

std::string_view Emitter::key_of(const change::Change& change, const change::Row* row,
                                 std::string& key) {
  key.clear();
  ValueWriter values{settings_.values, settings_.numbers_as_strings};
  const JsonRows& rows = plans_.of(*change.table, [&] { return JsonRows{*change.table}; });
  rows.append(key, JsonRows::Part::key, row, change.old_row, values);
  return key;
}

}  // namespace walcat::format
