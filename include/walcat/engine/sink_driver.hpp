#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "walcat/base/waiter.hpp"
#include "walcat/engine/settings.hpp"
#include "walcat/report/meter.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::engine {

/// Makes the engine's calls to the sink, and keeps what is known of the sink. It holds the only
/// full copy of the sources' states; the sink gets only the changes to them.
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
  /// Sets the tail that is stored with all later marks.
  void set_tail(const StreamTail& tail) { mark_.tail = tail; }
  /// Whether the next mark carries a change from `set_state`. Derived states do not count.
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

  /// Since when the destination has had work and done none of it; `never` if it is not stuck.
  Instant stuck_since() const { return stuck_since_; }
  /// When the destination last did some work.
  Instant last_progress() const { return last_progress_; }

 private:
  /// Returns false if the state has this value already.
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
  /// When to poll without an event: at once after a command that the sink may carry out only in
  /// `poll`, and regularly while the destination takes nothing.
  Instant next_poll_ = never;
  Instant stuck_since_ = never;
  Instant last_progress_;
  bool has_failed_ = false;  ///< The sink has failed since the last retry.
  bool is_halted_ = false;
};

}  // namespace walcat::engine
