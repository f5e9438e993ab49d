#include "walcat/source/backfill/whole_copier.hpp"

#include <algorithm>

#include "walcat/base/log.hpp"

namespace walcat::source::backfill {
namespace {

constexpr Duration longest_slot_wait = std::chrono::seconds{32};

bool is_exact(bool uses_slot, Lsn position, Lsn last_change) {
  return uses_slot ? last_change < position : !last_change;
}

}  // namespace

void WholeCopier::poll() {
  deadline_ = never;
  if (attempt_) {
    if (walcat::is_ready(attempt_->starting)) attempt_->start = attempt_->starting.get();
    if (!attempt_->start) {
      report_slow_slot(*attempt_);
      return;
    }
    if (can_go_on(*attempt_, *attempt_->start)) return;
    end();
  }
  if (!context_.unseen.is_complete()) return;
  const Instant now = Clock::now();
  for (const auto& [name, table_copy] : context_.copies.all()) {
    if (!table_copy.plan || table_copy.method == TableCopy::Method::chunks) continue;
    if (table_copy.retry_at <= now) {
      begin(name, table_copy);
      return;
    }
    deadline_ = std::min(deadline_, table_copy.retry_at);
  }
}

void WholeCopier::begin(const Name& name, const TableCopy& table_copy) {
  const change::Oid oid = table_copy.plan->part.table->oid;
  const bool uses_slot = table_copy.method == TableCopy::Method::slot;
  WholeReader::Request request{.plan = table_copy.plan,
                               .awaited = context_.states.find(name)->open_writers,
                               .uses_slot = uses_slot,
                               .passed = context_.position_to_pass()};
  request.awaited.add({context_.unseen.by_table()[oid]});
  Attempt& attempt = attempt_.emplace(Attempt{.name = name,
                                              .number = table_copy.attempt,
                                              .uses_slot = uses_slot,
                                              .table = table_copy.plan->part.table,
                                              .holds_until = Clock::now() + table_copy.slot_wait});
  attempt.starting = worker_.submit([this, &scope = context_.settings.scope,
                                     request = std::move(request)](pg::QueryWorker& worker) {
    return reader_.begin(worker, scope, request);
  });
}

void WholeCopier::report_slow_slot(Attempt& attempt) {
  if (!attempt.uses_slot || attempt.is_reported) return;
  attempt.is_reported = Clock::now() >= attempt.holds_until;
  if (!attempt.is_reported) {
    deadline_ = attempt.holds_until;
    return;
  }
  log::info(
      "copying table {} has to wait: it needs a temporary slot, which waits for all open "
      "transactions of the server",
      quoted(attempt.name));
}

bool WholeCopier::can_go_on(const Attempt& attempt, const WholeReader::Start& start) {
  if (!context_.copies.is_valid(attempt.name, attempt.number)) return false;
  context_.copies.note_read(attempt.name, start.status, start.problem);
  if (start.status != Chunk::Status::read) return false;
  if (is_exact(attempt.uses_slot, start.position, attempt.last_change)) return true;
  TableCopy& table_copy = *context_.copies.find(attempt.name);
  if (std::exchange(table_copy.method, TableCopy::Method::slot) == TableCopy::Method::slot)
    table_copy.slot_wait = std::min(2 * table_copy.slot_wait, longest_slot_wait);
  return false;
}

bool WholeCopier::is_ready() const {
  return attempt_ && attempt_->start && attempt_->start->status == Chunk::Status::read &&
         context_.copies.is_valid(attempt_->name, attempt_->number) &&
         is_exact(attempt_->uses_slot, attempt_->start->position, attempt_->last_change) &&
         (attempt_->is_reached || attempt_->start->position <= context_.position());
}

void WholeCopier::write(LineWriter& writer) {
  if (!attempt_ || !attempt_->start) return;
  Attempt& attempt = *attempt_;
  if (!std::exchange(attempt.is_writing, true)) {
    // A copy in chunks may have begun before the key turned out to be unusable. Start over.
    if (TableState& state = context_.states.edit(attempt.name); state.copy)
      state.start_over(state.copy->reason);
    writer.add_begin(attempt.name, attempt.table);
  }
  if (walcat::is_ready(attempt.block)) {
    WholeReader::Block block = attempt.block.get();
    attempt.next_block += context_.time_for(block.rows);
    writer.add_rows({.name = attempt.name,
                     .table = attempt.table,
                     .lines = std::move(block.lines),
                     .are_last = block.is_last});
    if (block.is_last) {
      context_.copies.remove(attempt.name);
      end();
      return;
    }
  }
  const Instant now = Clock::now();
  deadline_ = attempt.block.valid() || now >= attempt.next_block ? never : attempt.next_block;
  if (attempt.block.valid() || now < attempt.next_block) return;
  attempt.next_block = now;
  attempt.block = worker_.submit([this, rows = context_.rows_a_read()](pg::QueryWorker& worker) {
    return reader_.read(worker, rows);
  });
}

void WholeCopier::end() {
  attempt_.reset();
  worker_.submit([this](pg::QueryWorker& worker) { reader_.end(worker); });
}

bool WholeCopier::holds_back(Lsn commit) {
  if (!attempt_ || !attempt_->uses_slot) return false;
  // Creating a slot waits for open transactions, which can take hours, so the stream waits only for
  // a while. Once those transactions have ended, the next attempt's slot is made quickly.
  if (!attempt_->start) return Clock::now() < attempt_->holds_until;
  attempt_->is_reached = commit >= attempt_->start->position;
  // Do not hold the stream if it has to advance before the rows can get their LSN.
  return is_ready() && attempt_->is_reached && !context_.position_to_pass();
}

void WholeCopier::note_change(const Name& name, Lsn commit) {
  if (attempt_ && attempt_->name == name) attempt_->last_change = commit;
}

}  // namespace walcat::source::backfill
