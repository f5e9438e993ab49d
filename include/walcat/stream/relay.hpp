#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "walcat/plugin/translator.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/stream/outlet.hpp"
#include "walcat/stream/positions.hpp"
#include "walcat/stream/route.hpp"
#include "walcat/wire/frames.hpp"

namespace walcat::stream {

/// Where a connection takes up the stream.
struct Resumption {
  sink::Source source;
  /// What the server is asked for: 0/0 leaves it to the slot, and --startpos may be further on.
  Lsn requested;
  Lsn slot;
  Lsn wal_end;
};

/// Passes messages to the sink, each once, and marks the ends of transactions. It outlives
/// connections: a new one sends an unfinished transaction again, whose beginning is then skipped.
class Relay {
 public:
  Relay(sink::Sink& sink, Positions& positions, const StreamSettings& settings,
        bool watched = false)
      : sink_(sink),
        positions_(positions),
        outlet_(sink, positions),
        end_position_(settings.end),
        exactly_once_(settings.exactly_once),
        atomic_(settings.has_final_marks()),
        watched_(watched) {}

  /// Where a translator has to write.
  Outlet& outlet() { return outlet_; }

  /// Without a translator, messages go to the sink as they are.
  void resume(const Resumption& resumption, const Route& route, plugin::Translator* translator,
              Instant now);
  /// Throws `disconnected` if what was skipped turns out to differ. The next connection then has to
  /// bring the transaction whole.
  void take(const wire::XLogData& data);
  void take(const wire::Keepalive& keepalive);

  /// Ends the stream at the first boundary that is not before this position.
  void drain_to(Lsn position) { drain_end_ = position; }
  bool draining() const { return drain_end_ && !end_reached_by_; }

  /// Whether the last transaction is still on its way to the sink. Nothing may be taken meanwhile.
  bool backed_up() const { return outlet_.backed_up(); }
  void catch_up();
  /// The run is over. Takes back a line that will not be finished, unless the next run does that.
  void give_up();

  bool in_transaction() const { return open_ || unreached_end_; }
  /// Whether the answer to a request for a reply could be taken for the end of a transaction.
  bool would_misread_a_reply() const { return open_ && !open_->bracketed; }
  /// What reached --endpos, once something has.
  const std::optional<std::string>& end_reached_by() const { return end_reached_by_; }
  /// The position that covers the last whole transaction with any output.
  Lsn end_of_output() const { return end_of_output_; }

  /// Where the stream is to end; 0/0 if nowhere.
  Lsn goal() const;
  /// The highest LSN of the transaction in hand.
  Lsn reached() const { return open_ ? open_->highest_lsn : Lsn{}; }
  /// Counts a change that has gone to the outlet by another way.
  void count_change() { ++changes_; }
  /// How many changes have made output since the last call.
  std::uint64_t take_changes() { return std::exchange(changes_, 0); }

 private:
  /// The part of a transaction that the sink has.
  struct Transaction {
    /// Of its first message, and of all its messages.
    std::size_t first_hash = 0;
    std::size_t hash = 0;
    Lsn highest_lsn;
    std::uint64_t changes = 0;
    /// How many of those this connection has sent, and their hash.
    std::uint64_t replayed = 0;
    std::size_t replayed_hash = 0;
    /// An end message is sure to come. test_decoding's skip-empty-xacts can leave out both the
    /// BEGIN and the COMMIT around logical messages.
    bool bracketed = false;
    /// How often the server has asked for a reply since the last message.
    int pleas = 0;
  };

  void pass(const wire::XLogData& data);
  /// Whether the sink has this message from an earlier connection.
  bool skip_replay(const wire::XLogData& data, plugin::Role role, bool ends);
  bool replaying() const { return open_ && open_->replayed < open_->changes; }
  bool may_stop_here() const { return !indivisible_ || !open_; }
  void write(const wire::XLogData& data, plugin::Role role, const plugin::Stamp& omitted = {});
  void reach_end(std::string cause);
  void reach_boundary(Lsn position);
  void pass_without_boundaries(const wire::XLogData& data);
  void abandon_transaction();
  void retract_transaction();

  sink::Sink& sink_;
  Positions& positions_;
  Outlet outlet_;
  Lsn end_position_;
  Lsn drain_end_;
  bool exactly_once_;
  /// The sink cannot deliver a mark once part of a transaction follows it.
  bool atomic_;
  bool watched_;

  plugin::Boundaries boundaries_;
  plugin::Translator* translator_ = nullptr;
  bool indivisible_ = false;
  Lsn requested_;
  /// The end of WAL when we connected, until the stream has passed it.
  std::optional<Lsn> backlog_end_;
  std::optional<Transaction> open_;
  /// Without boundaries, the LSN of the last message, which further messages may share.
  Lsn unsettled_;
  /// The end of the transaction that is backed up.
  std::optional<Lsn> unreached_end_;
  Lsn end_of_output_;
  std::uint64_t changes_ = 0;
  std::optional<std::string> end_reached_by_;
};

}  // namespace walcat::stream
