#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "walcat/engine/positions.hpp"
#include "walcat/engine/settings.hpp"
#include "walcat/engine/sink_driver.hpp"
#include "walcat/source/source.hpp"
#include "walcat/source/stream_tail.hpp"

namespace walcat::engine {

/// Decides which events are accepted, so that the sink gets each message once, and marks the ends
/// of transactions. It outlives connections: a new connection sends an unfinished transaction
/// again, and the tracker skips the part that the sink has.
class TransactionTracker {
 public:
  TransactionTracker(SinkDriver& sink, sink::Intake& intake, Positions& positions,
                     const Settings& settings)
      : sink_(sink),
        intake_(intake),
        positions_(positions),
        end_position_(settings.end),
        has_next_run_(settings.has_next_run),
        tail_(load_tail(sink.states())) {}

  void begin(const source::StreamStart& start, Instant now);
  void begin(const source::SnapshotStart& start);

  /// Throws `disconnected` if the skipped part of a replay differs from the first time. The next
  /// connection then has to bring the whole transaction.
  void take(const source::Message& message, source::Source& from);
  void take(const source::Keepalive& keepalive);
  void take(const source::Rows& rows, source::Source& from);
  void take(const source::Mark& mark, source::Source& from);

  /// Ends the stream at the first boundary that is not before this position.
  void drain_to(Lsn position) { drain_end_ = position; }
  /// Says whether any source of rows is still running. A drain does not end before those do.
  void wait_for_rows(bool waits);
  Lsn drain_end() const { return drain_end_; }
  bool drains() const { return drain_end_ != Lsn{}; }
  /// Where the stream is to end; 0/0 if nowhere.
  Lsn goal() const;
  /// What ended the stream, such as "keepalive", for the log; nothing until the end is reached.
  const std::optional<std::string>& end_reached_by() const { return end_reached_by_; }
  int server_version() const { return server_version_; }

  /// Whether records that were held back are still on their way to the sink. No event may be taken
  /// meanwhile.
  bool is_releasing() const { return intake_.is_releasing(); }
  void catch_up();
  /// Called when the run is over. Retracts a partial line, unless the next run will finish it.
  void give_up();

  bool in_transaction() const { return open_ || pending_commit_; }
  /// Like `in_transaction`, but false while a new connection has yet to come to the transaction
  /// that an earlier connection cut short.
  bool stream_is_in_transaction() const {
    return (open_ && open_->replayed > 0) || pending_commit_;
  }
  bool has_unmarked_rows() const { return unmarked_rows_; }
  /// Whether the keepalive that answers our request could be mistaken for the end of a transaction.
  bool would_misread_a_reply() const { return open_ && !open_->bracketed; }
  /// The position after the last whole transaction that had any output.
  Lsn end_of_output() const { return end_of_output_; }

  /// The tail ends at the last mark of this run, or else of the run that stored it.
  const StreamTail& tail() const { return tail_; }

  /// Records that the server has received the confirmation of this position.
  void note_confirmed(Lsn position) { confirmed_ = position; }
  /// Whether the next run would repeat a whole transaction of the output before `limit`.
  bool repeats_before(Lsn limit) const {
    return has_next_run_ && confirmed_ < std::min(limit, end_of_output_);
  }
  /// Whether the next run would repeat any output.
  bool has_unconfirmed_output() const { return in_transaction() || repeats_before(end_of_output_); }

  /// The highest LSN of the current transaction; 0/0 between transactions.
  Lsn reached() const { return open_ ? open_->highest_lsn : Lsn{}; }
  /// How many changes have produced output since the last call.
  std::uint64_t take_changes() { return std::exchange(changes_, 0); }

 private:
  /// The part of a transaction that the sink has.
  struct Transaction {
    std::uint64_t messages = 0;
    Lsn first_lsn;
    std::uint64_t hash_of_first = 0;
    std::uint64_t hash = 0;
    Lsn highest_lsn;
    /// How many of those messages this connection has sent, and their hash.
    std::uint64_t replayed = 0;
    std::uint64_t replayed_hash = 0;
    /// The transaction had a begin message, so an end message is sure to come. A plugin may leave
    /// out both around logical messages.
    bool bracketed = false;
    /// How often the server has asked for a reply since the last message.
    int reply_requests = 0;
  };

  void pass(const source::Message& message, source::Source& from);
  void pass_without_boundaries(const source::Message& message, source::Source& from);
  /// Whether the sink has this message from an earlier connection.
  bool skip_replay(const source::Message& message, bool ends);
  bool replaying() const { return open_ && open_->replayed < open_->messages; }
  bool draining() const { return drains() && !end_reached_by_ && !waits_for_rows_; }
  bool may_stop_here() const { return !indivisible_ || !open_; }
  bool has_unmarked_items() const { return intake_.totals().passed != marked_items_; }
  void accept(source::Source& from, std::uint64_t changes);
  void reach_end(std::string cause);
  void reach_boundary(Lsn position);
  void abandon_transaction();
  void retract_unmarked();

  SinkDriver& sink_;
  sink::Intake& intake_;
  Positions& positions_;
  Lsn end_position_;
  Lsn drain_end_;
  bool waits_for_rows_ = false;
  bool has_next_run_;

  // These members are set anew for each connection.
  bool has_boundaries_ = true;
  bool indivisible_ = false;
  Lsn requested_;
  int server_version_ = 0;
  /// The end of WAL when we connected, until the stream has passed it.
  std::optional<Lsn> backlog_end_;
  /// Without boundaries, the LSN of the last message, which further messages may share.
  Lsn last_lsn_;

  std::optional<Transaction> open_;
  /// A commit whose held records are still on their way to the sink.
  std::optional<StampedCommit> pending_commit_;
  source::CommitStamper stamper_;
  StreamTail tail_;
  /// How many items the sink had been given at the last mark.
  std::uint64_t marked_items_ = 0;
  bool unmarked_rows_ = false;
  Lsn end_of_output_;
  Lsn confirmed_;
  std::uint64_t changes_ = 0;
  std::optional<std::string> end_reached_by_;
};

}  // namespace walcat::engine
