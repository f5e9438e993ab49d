#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "walcat/base/waiter.hpp"
#include "walcat/report/meter.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::engine {

/// Makes every call to the sink, and keeps what is known of it.
class SinkDriver final : public StateStore {
 public:
  /// `meter` is null if nothing reads it.
  SinkDriver(std::unique_ptr<sink::Sink> sink, report::Meter* meter, const Waiter& waiter);

  const sink::Traits& traits() const { return traits_; }
  std::optional<ResumePoint> stored_point() const { return sink_->stored_point(); }

  /// The point gets the sources' latest states.
  void open(sink::Opening opening);
  void write(const Record& record) {
    bytes_ += record.bytes.size() + record.more.size() + (ends_with_newline(record) ? 1 : 0);
    sink_->write(record);
  }
  bool outlasts_run() const override {
    return traits_.stores_resume_point || traits_.stores_states;
  }
  const SourceStates& states() const override { return source_states_; }
  void set_state(const std::string& name, const std::string& state) override;
  void set_derived_state(const std::string& name, const std::string& state) override;
  /// Whether the next mark brings states that are not derived.
  bool has_states_to_sync() const { return has_states_to_sync_; }
  void mark(Lsn position);
  void retract() { sink_->retract(); }
  bool full() const { return sink_->full(); }

  void sync();
  void finish(sink::Finish why);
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
  /// How many bytes were written since the last call, with their newlines.
  std::uint64_t take_bytes() { return std::exchange(bytes_, 0); }

 private:
  static bool ends_with_newline(const Record& record) {
    return !record.unfinished && (record.envelope == nullptr || !record.envelope->tombstone);
  }
  void note_sync();
  void update_meter();

  std::unique_ptr<sink::Sink> sink_;
  sink::Traits traits_;
  report::Meter* meter_;
  const Waiter& waiter_;
  SourceStates source_states_;
  SourceStates state_changes_;  ///< Since the last mark.
  bool has_states_to_sync_ = false;
  sink::State state_;
  /// The sink has had a command, which it may carry out only when it is polled.
  bool poll_due_ = false;
  Instant stuck_since_ = never;
  Instant last_progress_;
  std::uint64_t bytes_ = 0;
};

}  // namespace walcat::engine
