#include "walcat/change/selector.hpp"

#include <utility>

namespace walcat::change {

void Selector::begin(const Transaction& transaction) {
  if (observer_ != nullptr && !transaction.is_backfill) observer_->begin(transaction);
  annotator_.begin(transaction.xid.value_or(0));
  transaction_ = transaction;
  changes_ = transaction.changes;
  announced_ = false;
}

void Selector::change(Table& table, Change change) {
  annotator_.poll();
  change.table = &table;
  change.seq = changes_ + 1;
  const bool wants_op = annotator_.wants(change.op) || transaction_.has_existing_rows();
  if (wants_op || is_observed()) {
    const Annotation& annotation = annotator_.annotate(table, change.lsn);
    for (Row* row : {change.new_row, change.old_row}) {
      if (table.hides_columns && row != nullptr) {
        std::erase_if(*row, [](const Cell& cell) { return cell.column->hidden; });
      }
    }
    if (annotation.wanted && wants_op) {
      announce();
      formatter_.change(change);
    }
    if (annotation.wanted && is_observed()) observer_->change(change, transaction_);
  }
  changes_ = change.seq;
}

void Selector::truncate(std::span<Table* const> tables, Change change) {
  annotator_.poll();
  const bool wants_op = annotator_.wants(Op::truncate);
  // Ask about all tables first, so that a wait for the catalog leaves nothing half written.
  std::vector<bool> wanted;
  for (Table* table : tables)
    wanted.push_back((wants_op || is_observed()) && annotator_.annotate(*table, change.lsn).wanted);
  for (std::size_t index = 0; index < tables.size(); ++index) {
    if (!wanted[index]) continue;
    change.table = tables[index];
    change.seq = changes_ + index + 1;
    if (wants_op) {
      announce();
      formatter_.change(change);
    }
    if (is_observed()) observer_->change(change, transaction_);
  }
  changes_ += tables.size();
}

void Selector::message(Message message) {
  annotator_.poll();
  // A message outside a transaction has the LSN of its record's end, where a commit record may
  // start. The number 0 keeps the message apart from that transaction's changes, and sorts it
  // before them.
  message.seq = message.transactional ? changes_ + 1 : 0;
  const bool is_intercepted = interceptor_ && interceptor_(message);
  if (annotator_.wants(Op::message) && !is_intercepted) {
    if (message.transactional) announce();
    formatter_.message(message);
  }
  if (message.transactional) changes_ = message.seq;
}

void Selector::notice(Notice notice) {
  annotator_.poll();
  announce();
  notice.seq = changes_ + 1;
  formatter_.notice(notice);
  changes_ = notice.seq;
}

void Selector::commit(Lsn end) {
  annotator_.poll();
  transaction_.end_lsn = end;
  transaction_.changes = changes_;
  if (transaction_.is_snapshot) announce();  // Even an empty snapshot has a begin and an end.
  if (!transaction_.is_backfill) annotator_.commit(end, /*is_empty=*/changes_ == 0);
  if (announced_) formatter_.commit(transaction_);
  announced_ = false;
  if (is_observed()) observer_->commit();
}

void Selector::announce() {
  if (announced_) return;
  formatter_.begin(transaction_);
  announced_ = true;
}

}  // namespace walcat::change
