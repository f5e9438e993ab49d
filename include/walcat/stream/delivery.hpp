#pragma once

#include <functional>
#include <memory>

#include "walcat/base/settings.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/stream/monitor.hpp"
#include "walcat/stream/positions.hpp"
#include "walcat/stream/relay.hpp"

namespace walcat::stream {

/// How long a stop signal leaves for the transaction in hand, and then for each step of leaving.
inline constexpr Duration stop_grace = std::chrono::seconds{5};
inline constexpr Duration parting_grace = std::chrono::seconds{2};

/// The side of the stream that outlives connections: the sink, and what is known of it.
class Delivery {
 public:
  Delivery(std::unique_ptr<sink::Sink> sink, const StreamSettings& settings, Monitor& monitor,
           Waiter& waiter);

  sink::Sink& sink() { return *sink_; }
  Positions& positions() { return positions_; }
  Relay& relay() { return relay_; }
  Monitor& monitor() { return monitor_; }
  report::Meter& meter() { return monitor_.meter(); }

  /// Starts to make the last mark durable.
  void sync();
  /// Lets the sink work, passes on a SIGHUP, and returns how things stand.
  const sink::State& tend();
  const sink::State& state() const { return state_; }
  /// Fires when `tend` should be called again.
  Watch watch() const;
  /// Since when the destination has had work and done none of it; `never` if that is not so.
  Instant stuck_since() const { return stuck_since_; }

  // Waits while no connection is streaming. They tend the sink, and end when time runs out.

  /// Until the deadline, a stop signal, or a failure that no retry will cure.
  void idle_until(Instant deadline);
  /// What to do now and then during a long wait. It may throw, and so end the wait.
  using Check = std::function<void()>;
  /// Until a stuck destination does some work, or fails.
  void await_movement(const Check& check);
  /// Until a failed write has been made good and the relay can take more. Throws if the sink has
  /// failed still.
  void recover(const Check& check);
  /// Until the destination has taken all records.
  void flush(const Check& check = {});
  /// The run has failed. From now on no wait outlasts a destination that has stopped working.
  void lose_patience();
  /// Until the sink has halted. Later calls do nothing.
  void close();
  /// What the sink had failed of when it was closed, or has failed of since.
  const std::optional<Error>& failure() const {
    return state_.failure ? state_.failure : failure_at_close_;
  }

  /// The server is known to have this position.
  void note_confirmed(Lsn position) {
    confirmed_ = position;
    meter().note_confirmed(position);
  }
  /// Whether the next run would repeat some of this one's output.
  bool unconfirmed() const { return relay_.in_transaction() || repeats_whole_transactions(); }
  bool repeats_whole_transactions() const {
    return has_next_run_ && confirmed_ < relay_.end_of_output();
  }
  /// Whether it would repeat some that the destination is known to have.
  bool repeats_delivered() const {
    return has_next_run_ && confirmed_ < std::min(state_.durable, relay_.end_of_output());
  }

  /// Whether the destination has all that was received: durably, or if nothing is confirmed, at
  /// all.
  bool has_delivered(bool durably) const {
    return (durably ? state_.durable : state_.accepted) >= relay_.end_of_output();
  }

 private:
  void update_meter();
  void tend_until(const std::function<bool()>& done, const Check& check, Instant deadline = never);

  std::unique_ptr<sink::Sink> sink_;
  Monitor& monitor_;
  Waiter& waiter_;
  Positions positions_;
  Relay relay_;
  sink::State state_;
  Instant stuck_since_ = never;
  Duration patience_{};
  Instant last_progress_;
  Lsn confirmed_;
  bool has_next_run_;
  bool closed_ = false;
  std::optional<Error> failure_at_close_;
};

}  // namespace walcat::stream
