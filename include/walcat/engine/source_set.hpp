#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "walcat/base/waiter.hpp"
#include "walcat/engine/positions.hpp"
#include "walcat/engine/sink_driver.hpp"
#include "walcat/engine/transaction_tracker.hpp"
#include "walcat/source/source.hpp"

namespace walcat::engine {

/// The parts of the engine that outlive a run, for those that do not.
struct Parts {
  const Settings& settings_;
  TransactionTracker& tracker_;
  SinkDriver& sink_;
  Positions& positions_;
  report::Meter& meter_;
  Waiter& waiter_;
};

/// The sources of one run: at most one stream, and any number of sources of rows. They take turns,
/// and none interrupts another's transaction or rows.
class SourceSet : private Parts {
 public:
  explicit SourceSet(const Parts& parts) : Parts(parts) {}

  void add(source::Source& source, bool is_stream);

  /// Gives each source a turn, which is short enough for timers and signals to be served in time.
  void receive();
  /// Adds what fires when `receive` is worth calling.
  void add_watches(std::vector<Watch>& watches) const;

  /// Whether the end or a stop signal has been reached, and nothing is half written.
  bool should_stop_reading() const;
  /// Whether the stream is being read.
  bool listening() const {
    return stream_may_go_on() && std::ranges::none_of(members_, [](const Member& member) {
             return member.is_stream && member.postponed;
           });
  }
  bool wants_restart() const {
    return std::ranges::any_of(members_, &source::Source::wants_restart, &Member::source);
  }
  bool all_ended() const { return members_.empty(); }
  /// When the stream last had an event.
  Instant last_contact() const { return last_contact_; }

 private:
  struct Wait {
    source::Await level;
    /// The last mark when the wait began.
    Lsn position;
  };

  /// An event that its source was not ready to act on.
  struct Postponed {
    source::Event event;
    Watch watch;
  };

  struct Member {
    source::Source* source = nullptr;
    bool is_stream = false;
    /// Its last `next` returned nothing, so it is enough to watch it.
    bool exhausted = false;
    bool ended = false;
    /// The output ends in its rows, which no mark follows yet.
    bool has_unmarked_rows = false;
    /// It has missed a turn for a transaction, and goes before the next one.
    bool is_owed_a_turn = false;
    std::optional<Wait> awaits;
    std::optional<Postponed> postponed;
  };

  bool has_room() const { return !sink_.full() && !tracker_.is_releasing(); }
  bool stream_may_go_on() const {
    return has_room() && !tracker_.has_unmarked_rows() && !should_stop_reading();
  }
  bool may_read(const Member& member) const;
  bool has_arrived(const Wait& wait) const;
  bool has_rows() const { return !std::ranges::all_of(members_, &Member::is_stream); }
  void await(Member& member, source::Await level);
  void take_turn(Member& member);
  /// Returns how much of a turn the event uses up, in bytes.
  std::size_t take(Member& member, const source::Event& event);
  std::size_t take_from_rows(Member& member, const source::Event& event);

  std::vector<Member> members_;
  std::size_t first_ = 0;
  Instant last_contact_;
};

}  // namespace walcat::engine
