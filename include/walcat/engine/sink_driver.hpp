#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "walcat/base/waiter.hpp"
#include "walcat/engine/settings.hpp"
#include "walcat/report/meter.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::engine {

/// Makes the engine's calls to the sink, and keeps what is known of it. It has the only copy of all
/// the states, of which the sink gets the changes.
class SinkDriver final : public StateStore {
 public:
  SinkDriver(std::unique_ptr<sink::Sink> sink, const Settings& settings, report::Meter& meter,
             const Waiter& waiter);

  const sink::Traits& traits() const { return traits_; }
  const std::optional<ResumePoint>& stored_point() const { return stored_point_; }

  bool outlasts_run() const override {
    return traits_.stores_resume_point || traits_.stores_states;
  }
  const SourceStates& states() const override { return source_states_; }
  void set_state(const std::string& name, const std::string& state) override {
    if (change_state(name, state)) has_states_to_sync_ = outlasts_run();
  }
  void set_derived_state(const std::string& name, const std::string& state) override {
    change_state(name, state);
  }
  /// For the marks from now on.
  void set_tail(const StreamTail& tail) { mark_.tail = tail; }
  /// Whether the next mark brings states that are not derived.
  bool has_states_to_sync() const { return has_states_to_sync_; }

  void open(const ResumePoint& point);
  /// Returns the mark's number.
  std::uint64_t mark(Lsn position);
  void retract() { sink_->retract(); }
  bool full() const { return sink_->full(); }

  void sync(std::optional<sink::Finish> finish = std::nullopt);
  void idle();
  void retry();
  void halt();
  void close() { sink_->close(); }

  /// Lets the sink work.
  void poll();
  /// As of the last `poll`, except that a sync counts as running from its start.
  const sink::State& state() const { return state_; }
  /// Fires when `poll` should be called again.
  Watch watch() const;

  /// Since when the destination has had work and done none of it; `never` if that is not so.
  Instant stuck_since() const { return stuck_since_; }
  /// When the destination last did some work.
  Instant last_progress() const { return last_progress_; }

 private:
  /// False if the state is so already.
  bool change_state(const std::string& name, const std::string& state);
  SourceStates take_changes();
  void update_meter();

  std::unique_ptr<sink::Sink> sink_;
  sink::Traits traits_;
  const Settings& settings_;
  report::Meter& meter_;
  const Waiter& waiter_;

  std::optional<ResumePoint> stored_point_;
  SourceStates source_states_;
  SourceStates state_changes_;  ///< Since the last mark.
  bool has_states_to_sync_ = false;
  sink::Mark mark_;

  sink::State state_;
  /// For a command that the sink may carry out only when it is polled, and for a destination that
  /// still takes nothing, of which no event tells.
  Instant next_poll_ = never;
  Instant stuck_since_ = never;
  Instant last_progress_;
  bool has_failed_ = false;  ///< Since the last retry.
  bool is_halted_ = false;
};

}  // namespace walcat::engine
