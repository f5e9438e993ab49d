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

/// References to the engine's long-lived parts, for the classes that last only one run.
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
  /// Appends the watches that fire when `receive` is worth calling.
  void add_watches(std::vector<Watch>& watches) const;

  /// Whether the end or a stop signal has been reached, and nothing is half written.
  bool should_stop_reading() const;
  /// Whether the stream is being read.
  bool listening() const {
    return stream_may_go_on() && std::ranges::none_of(members_, [](const Member& member) {
             return member.is_stream && member.postponed;
           });
  }
  /// That of the first source that has one.
  std::string_view restart_reason() const;
  bool all_ended() const { return members_.empty(); }
  /// When the stream last had an event.
  Instant last_contact() const { return last_contact_; }

 private:
  struct Wait {
    source::Await level;
    /// The position of the last mark when the wait began.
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
    /// The source's last `next` returned nothing, so it is enough to wait on its watch.
    bool exhausted = false;
    bool ended = false;
    /// The output ends in this source's rows, and no mark follows them yet.
    bool has_unmarked_rows = false;
    /// The source missed a turn during a transaction, and goes before the next transaction.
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
