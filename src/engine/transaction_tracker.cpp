#include "walcat/engine/transaction_tracker.hpp"

#include <cassert>

#include "walcat/base/log.hpp"

namespace walcat::engine {

using change::Role;
using source::extend_hash;
using source::Message;
using source::Source;

void TransactionTracker::begin(const source::StreamStart& start, Instant now) {
  const Lsn position = start.point.position();
  const bool rewound = position < positions_.received();
  if (unmarked_rows_) retract_unmarked();
  if (open_ && (rewound || !start.has_boundaries)) abandon_transaction();
  if (open_) open_->replayed = open_->replayed_hash = 0;

  has_boundaries_ = start.has_boundaries;
  // With atomic commits, a mark cannot become durable once part of a transaction follows it.
  indivisible_ = start.indivisible || sink_.traits().atomic_commits;
  requested_ = start.requested;
  server_version_ = start.server_version;
  waits_for_rows_ = false;  // An earlier run's sources of rows have gone, finished or not.
  backlog_end_ = start.wal_end;
  last_lsn_ = {};
  end_of_output_ = std::min(end_of_output_, position);
  confirmed_ = start.confirmed;
  if (tail_.end != position || requested_ > position || tail_.options != start.options)
    tail_ = {.begin = std::max(position, requested_), .end = position, .options = start.options};
  sink_.open(start.point);
  if (rewound) positions_.rewind(sink_.mark(position));
  positions_.begin(position, start.confirmed, now);
}

void TransactionTracker::begin(const source::SnapshotStart& start) {
  if (unmarked_rows_) retract_unmarked();
  sink_.open(start.point);
}

void TransactionTracker::take(const Message& message, Source& from) {
  assert(!is_releasing() && !unmarked_rows_);
  if (!has_boundaries_) {
    pass_without_boundaries(message, from);
    return;
  }
  if (!end_position_ || message.lsn <= end_position_ || !may_stop_here()) pass(message, from);
  if (end_position_ && message.lsn >= end_position_ && may_stop_here()) {
    reach_end("WAL record at " + message.lsn.text_for(server_version_));
  }
}

void TransactionTracker::take(const source::Keepalive& keepalive) {
  if (replaying()) {
    // The cut transaction committed before we connected, so it would have been replayed by now.
    if (backlog_end_ && keepalive.wal_end >= *backlog_end_) abandon_transaction();
  } else if (open_ && !open_->bracketed) {
    // The server is between transactions if its keepalive asks for no reply, or if it asks many
    // times in a row, as it does when it shuts down.
    constexpr int many = 10;
    if (!keepalive.reply_requested || ++open_->reply_requests == many) open_.reset();
  }
  if (!open_ && (has_unmarked_items() || keepalive.wal_end >= positions_.received())) {
    reach_boundary(keepalive.wal_end);
  }
  if (!open_ && draining() && keepalive.wal_end >= drain_end_) end_reached_by_ = "keepalive";
  if (end_position_ && keepalive.wal_end >= end_position_ && may_stop_here()) {
    reach_end("keepalive");
  }
}

void TransactionTracker::take(const source::Rows& rows, Source& from) {
  assert(!is_releasing() && !in_transaction());
  from.accept();
  positions_.note_record();
  unmarked_rows_ = true;
  changes_ += rows.count;
}

// Rows are not replayed from the slot, so they do not move `end_of_output_`.
void TransactionTracker::take(const source::Mark& mark, Source& from) {
  assert(!is_releasing() && !in_transaction());
  from.accept();
  positions_.receive(mark.position);
  positions_.note_record();  // New states need a sync too.
  sink_.mark(positions_.received());
  marked_items_ = intake_.totals().passed;
  unmarked_rows_ = false;
}

void TransactionTracker::wait_for_rows(bool waits) {
  const bool is_over = std::exchange(waits_for_rows_, waits) && !waits;
  if (is_over && draining() && !in_transaction() && positions_.received() >= drain_end_)
    end_reached_by_ = "the last rows";
}

Lsn TransactionTracker::goal() const {
  return end_position_ && drain_end_ ? std::min(end_position_, drain_end_)
                                     : std::max(end_position_, drain_end_);
}

void TransactionTracker::catch_up() {
  intake_.catch_up();
  if (!pending_commit_ || intake_.is_releasing()) return;
  tail_.add(*pending_commit_);
  reach_boundary(pending_commit_->end);
  pending_commit_.reset();
}

void TransactionTracker::give_up() {
  if (std::exchange(pending_commit_, std::nullopt)) open_ = Transaction{};
  if (intake_.discard() && !sink_.traits().stores_resume_point) sink_.retract();
}

// The server resends every transaction that commits at or after a position. So a message's LSN is
// safe to resume from, but only once all messages with that LSN have come, because the LSN may be
// the end of a commit record.
void TransactionTracker::pass_without_boundaries(const Message& message, Source& from) {
  const Lsn lsn = message.lsn;
  if (lsn && lsn != last_lsn_) reach_boundary(std::exchange(last_lsn_, lsn));

  // Only a later LSN shows that a later commit has begun.
  const bool drained = draining() && lsn > drain_end_;
  if (!drained && (!end_position_ || lsn <= end_position_)) {
    accept(from, message.changes);
    // As under pg_recvlogical, the first message at the end position is the last.
    reach_boundary(lsn == end_position_ ? lsn : Lsn{});
    end_of_output_ = std::max(end_of_output_, last_lsn_);
  }
  if (drained || (end_position_ && lsn >= end_position_))
    end_reached_by_ = "WAL record at " + lsn.text_for(server_version_);
}

void TransactionTracker::pass(const Message& message, Source& from) {
  if (!message.is_output) {
    from.accept();
    return;
  }
  const Lsn position = message.position();
  // If a transaction was prepared before the slot had two-phase decoding, all of it comes with its
  // COMMIT PREPARED. Its PREPARE then has an old LSN, and is no place to resume.
  const bool ends =
      message.role == Role::end && position > std::max(positions_.received(), requested_);
  if (skip_replay(message, ends)) return;

  accept(from, message.changes);
  if (ends) {
    open_.reset();
    pending_commit_ = stamper_.finish(message);
    if (draining() && position >= drain_end_)
      end_reached_by_ = "commit at " + position.text_for(server_version_);
    catch_up();
  } else if (message.role != Role::metadata) {
    const std::uint64_t hash = hash_of(message);
    stamper_.note(message, hash);
    if (!open_) open_ = Transaction{.first_lsn = message.lsn, .hash_of_first = hash};
    open_->hash = extend_hash(open_->hash, hash);
    open_->replayed = ++open_->messages;
    open_->reply_requests = 0;
    open_->highest_lsn = std::max(open_->highest_lsn, message.lsn);
    if (message.role != Role::change) open_->bracketed = message.role == Role::begin;
  }
}

bool TransactionTracker::skip_replay(const Message& message, bool ends) {
  if (!open_ || !replaying()) return false;
  if (message.role == Role::metadata) return true;
  open_->replayed_hash = extend_hash(open_->replayed_hash, hash_of(message));
  const bool is_elsewhere = message.lsn && open_->first_lsn && message.lsn != open_->first_lsn;
  if (open_->replayed == 0 && (is_elsewhere || open_->replayed_hash != open_->hash_of_first)) {
    abandon_transaction();
    return false;
  }
  ++open_->replayed;
  if (!ends && (replaying() || open_->replayed_hash == open_->hash)) return true;

  const std::uint64_t written = open_->messages;
  retract_unmarked();
  throw Error{ErrorKind::disconnected,
              fmt::format("the transaction that was cut short after {} messages has come back "
                          "different, and has to be read again, whole",
                          written)};
}

void TransactionTracker::accept(Source& from, std::uint64_t changes) {
  const std::uint64_t offered = intake_.totals().offered;
  from.accept();
  if (intake_.totals().offered == offered) return;
  changes_ += changes;
  positions_.note_record();
}

void TransactionTracker::reach_end(std::string cause) {
  end_reached_by_ = std::move(cause);
  // As pg_recvlogical does, confirm a position inside the transaction that is cut. The server still
  // sends that transaction again, but not those that a start position skipped. A stored resume
  // point has to stay before the cut transaction.
  if (!open_ || sink_.traits().stores_resume_point) return;
  reach_boundary(open_->highest_lsn);
  open_.reset();
}

void TransactionTracker::reach_boundary(Lsn position) {
  positions_.receive(position);
  const Lsn received = positions_.received();
  if (std::exchange(tail_.end, received) != received) sink_.set_tail(tail_);
  if (sink_.has_states_to_sync() && !sink_.traits().has_costly_syncs) positions_.note_states();
  sink_.mark(received);
  if (has_unmarked_items()) end_of_output_ = received;
  marked_items_ = intake_.totals().passed;
  if (backlog_end_ && position >= *backlog_end_) {
    // The stream has repeated all that an earlier run can have written, so any more of that run's
    // output is wrong.
    backlog_end_.reset();
    sink_.retract();
  }
}

void TransactionTracker::abandon_transaction() {
  log::warn("the server no longer has the transaction that was cut short after {} messages",
            open_ ? open_->messages : 0);
  retract_unmarked();
}

void TransactionTracker::retract_unmarked() {
  open_.reset();
  stamper_ = {};
  unmarked_rows_ = false;
  intake_.discard();
  marked_items_ = intake_.totals().passed;
  sink_.retract();
}

}  // namespace walcat::engine
