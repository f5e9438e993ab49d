#include "walcat/change/selector.hpp"

namespace walcat::change {

void Selector::begin(const Transaction& transaction) {
  if (!transaction.has_existing_rows()) {
    if (observer_ != nullptr) observer_->begin(transaction);
    annotator_.begin(transaction.xid.value_or(0), transaction.commit_lsn);
  }
  transaction_ = transaction;
  changes_ = transaction.changes;
  announced_ = false;
}

const Table& Selector::table_for(Op op, Lsn lsn, Described& described, const Table* partition) {
  annotator_.poll();
  // Note a partition even for an unwanted operation, because the stream describes it only once.
  const bool matters = annotator_.wants(op) || observer_ != nullptr || partition != nullptr;
  return matters ? annotator_.annotate(described, lsn, partition) : *described.table;
}

void Selector::change(Change change) {
  const Table& table = *change.table;
  change.seq = changes_ + 1;
  for (Row* row : {change.new_row, change.old_row}) {
    if (table.hides_columns && row != nullptr)
      std::erase_if(*row, [](const Cell& cell) { return cell.column->hidden; });
  }
  const bool is_shown =
      table.is_wanted && (transaction_.has_existing_rows() || annotator_.wants(change.op));
  if (is_shown && (observer_ == nullptr || observer_->admits(change))) {
    announce();
    formatter_.change(table.masks_columns ? masker_.masked(change) : change);
  }
  if (observer_ != nullptr) observer_->change(change, transaction_);
  changes_ = change.seq;
}

void Selector::truncate(std::span<const Table* const> tables, Change change) {
  for (const Table* table : tables) {
    change.table = table;
    this->change(change);
  }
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

void Selector::describe(const Table& table) {
  announce();
  formatter_.describe(table);
}

void Selector::commit(Lsn end) {
  annotator_.poll();
  transaction_.end_lsn = end;
  transaction_.changes = changes_;
  if (transaction_.is_snapshot) announce();  // Even an empty snapshot has a begin and an end.
  if (announced_) formatter_.commit(transaction_);
  announced_ = false;
  if (transaction_.has_existing_rows()) return;
  annotator_.commit();
  if (observer_ != nullptr) observer_->commit();
}

void Selector::announce() {
  if (announced_) return;
  formatter_.begin(transaction_);
  announced_ = true;
}

}  // namespace walcat::change
