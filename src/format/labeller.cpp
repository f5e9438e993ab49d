#include "walcat/format/labeller.hpp"

#include "walcat/format/json_row.hpp"

namespace walcat::format {
namespace {

/// What belongs to no table is filed as if it did.
Label outside_tables(std::string_view table, std::string_view op, Lsn lsn, std::uint64_t seq) {
  return {.schema = "_walcat", .table = table, .op = op, .lsn = lsn, .seq = seq, .is_row = false};
}

}  // namespace

void Labeller::begin(const change::Transaction& transaction) {
  commit_lsn_ = transaction.commit_lsn;
  in_snapshot_ = transaction.is_snapshot;
  label_ = opening();
  formatter_->begin(transaction);
}

void Labeller::change(const change::Change& change) {
  label_ = {.schema = encoding_.to_utf8(change.table->name.schema, schema_),
            .table = encoding_.to_utf8(change.table->name.name, table_),
            .op = in_snapshot_ ? "read" : name_of(change.op),
            .lsn = commit_lsn_,
            .seq = change.seq,
            .is_row = change.op != Op::truncate};
  if (const change::Row* row = keyed_row(change)) {
    label_.key = key_of(row, change.old_row, key_);
    // Another row may have taken a deferrable key already, and a tombstone would erase that one.
    const auto& annotation = change.table->annotation;
    if (change.old_row != nullptr && annotation && !annotation->key_is_deferrable) {
      const std::string_view old_key = key_of(change.old_row, nullptr, old_key_);
      if (change.new_row == nullptr || old_key != label_.key) label_.retired_key = old_key;
    }
  }
  formatter_->change(change);
}

void Labeller::message(const change::Message& message) {
  label_ = outside_tables("messages", name_of(Op::message),
                          message.transactional ? commit_lsn_ : message.lsn, message.seq);
  formatter_->message(message);
}

void Labeller::commit(const change::Transaction& transaction) {
  label_ = outside_tables("transactions", in_snapshot_ ? "snapshot_end" : "commit", commit_lsn_,
                          transaction.changes + 1);
  formatter_->commit(transaction);
}

void Labeller::write(const Record& record) {
  out_.write({.bytes = record.bytes, .more = record.more, .label = &label_});
}

void Labeller::release(const Record& first) {
  const Label label = opening();
  out_.release({.bytes = first.bytes, .more = first.more, .label = &label});
}

Label Labeller::opening() const {
  return outside_tables("transactions", in_snapshot_ ? "snapshot_begin" : "begin", commit_lsn_, 0);
}

std::string_view Labeller::key_of(const change::Row* row, const change::Row* old_row,
                                  Text& text) const {
  text.given.clear();
  append_key(text.given, row, old_row, numbers_as_strings_);
  return encoding_.to_utf8(text.given, text.converted);
}

}  // namespace walcat::format
