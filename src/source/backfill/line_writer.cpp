#include "walcat/source/backfill/line_writer.hpp"

#include "walcat/base/log.hpp"
#include "walcat/source/snapshot/copy_text.hpp"

namespace walcat::source::backfill {

using change::Notice;

void LineWriter::add_begin(const Name& name, std::shared_ptr<const change::Table> table) {
  TableState& state = context_.states.edit(name);
  const std::string reason = std::exchange(state.due, {});
  state.copy = {.reason = reason};
  state.stale.clear();
  context_.tallies.forget(name);
  log::debug("copying table {} ({})", quoted(name), reason);
  Notice begin{Notice::Kind::begin, name, reason};
  begin.replaces_rows = reason != copy_reason::is_new;
  begin.definition = std::move(table);
  queue_.emplace_back(std::move(begin));
}

std::optional<std::uint64_t> LineWriter::peek() {
  while (!queue_.empty()) {
    auto* const rows = std::get_if<TableRows>(&queue_.front());
    if (rows == nullptr) return 0;
    if (has_row_ || read_row(*rows)) return 1;
    end_rows(*rows);
  }
  return std::nullopt;
}

bool LineWriter::read_row(TableRows& rows) {
  while (!has_row_ && offset_ < rows.lines.size()) {
    const std::size_t end = rows.lines.find('\n', offset_) + 1;
    snapshot::read_copy_line(std::string_view{rows.lines}.substr(offset_, end - offset_),
                             *rows.table, row_, unescaped_);
    offset_ = end;
    has_row_ = rows.overlay.empty() || rows.overlay.apply(row_, *rows.table);
  }
  return has_row_;
}

void LineWriter::end_rows(const TableRows& rows) {
  const Name name = rows.name;
  const bool are_last = rows.are_last;
  queue_.pop_front();
  offset_ = 0;
  unescaped_ = {};
  std::optional<CopyProgress>& copy = context_.states.edit(name).copy;
  if (!copy) return;
  copy->rows += std::exchange(written_, 0);
  context_.states.show(name);
  if (!are_last) return;
  if (copy->reason != copy_reason::moved) {
    Notice end{Notice::Kind::end, name, copy->reason};
    end.rows = copy->rows;
    queue_.emplace_front(std::move(end));
  }
  log::debug("copied {} rows of table {}", copy->rows, quoted(name));
  copy.reset();
}

void LineWriter::write_next() {
  OverallState& overall = context_.states.edit_overall();
  if (!std::exchange(has_begun_, true)) {
    // This LSN sorts after the last commit record's start, and before the next one's.
    const Lsn lsn{context_.position().value() - 1};
    if (std::exchange(overall.last_lsn, lsn) != lsn) overall.last_seq = 0;
    selector_.begin({.commit_lsn = lsn, .is_backfill = true, .changes = overall.last_seq});
  }
  if (auto* const rows = std::get_if<TableRows>(&queue_.front())) {
    text_.release();
    text_.convert(row_);
    selector_.change({.op = change::Op::insert,
                      .table = rows->table.get(),
                      .lsn = overall.last_lsn,
                      .new_row = &row_});
    has_row_ = false;
    ++written_;
    ++overall.last_seq;
    return;
  }
  if (const auto* notice = std::get_if<Notice>(&queue_.front())) {
    selector_.notice(*notice);
    ++overall.last_seq;
  } else {
    selector_.describe(*std::get<std::shared_ptr<const change::Table>>(queue_.front()));
  }
  queue_.pop_front();
}

void LineWriter::finish() {
  if (std::exchange(has_begun_, false)) selector_.commit(context_.position());
}

}  // namespace walcat::source::backfill
