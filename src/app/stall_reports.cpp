#include "walcat/app/stall_reports.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "walcat/base/timeouts.hpp"
#include "walcat/report/output_health.hpp"
#include "walcat/slots/stalls.hpp"

namespace walcat::app {
namespace {

class StallReporter {
 public:
  explicit StallReporter(const Context& context)
      : context_(context),
        health_(context.settings.stall_timeout != Duration::zero()
                    ? context.settings.stall_timeout
                    : timeouts::scaled(timeouts::idle_output),
                timeouts::scaled(timeouts::failing_output)) {}

  void observe(bool has_moved, bool is_waiting, std::uint64_t new_failures) {
    const report::OutputStats before = health_.stats();
    if (has_moved || !is_waiting) health_.note_progress();
    health_.note_failures(new_failures);
    if (is_waiting) health_.note_waiting(Clock::now());

    const report::OutputStats& stats = health_.stats();
    if (stats != before) context_.monitor.meter().note_output(stats);
    // A peek that waits in a pager says nothing about the slot's usual consumer.
    if (stats.is_stalled == before.is_stalled || !context_.settings.has_next_run()) return;
    sign_ = stats.is_stalled ? slots::show_stall(context_.connector.ordinary_parameters(),
                                                 context_.slot, Clock::now() - stats.waiting)
                             : std::jthread{};
  }

 private:
  const Context& context_;
  report::OutputHealth health_;
  std::jthread sign_;
};

class ReportingSink final : public sink::Sink {
 public:
  ReportingSink(std::unique_ptr<Sink> inner, StallReporter& reporter)
      : inner_(std::move(inner)), reporter_(reporter) {}

  sink::Traits traits() const override { return inner_->traits(); }
  std::optional<ResumePoint> stored_point() const override { return inner_->stored_point(); }
  void open(const sink::Opening& opening) override { inner_->open(opening); }
  void write(const Record& record) override { inner_->write(record); }
  void update_states(const SourceStates& changes) override { inner_->update_states(changes); }
  void mark(Lsn position) override { inner_->mark(position); }
  void retract() override { inner_->retract(); }
  void sync() override { inner_->sync(); }
  void finish(sink::Finish why) override { inner_->finish(why); }
  void note_stop() override { inner_->note_stop(); }
  void idle() override { inner_->idle(); }
  void close() override { inner_->close(); }
  bool full() const override { return inner_->full(); }
  void watch_progress() override { inner_->watch_progress(); }

  void retry() override {
    has_failed_ = false;
    inner_->retry();
  }

  void halt() override {
    is_halted_ = true;
    inner_->halt();
  }

  sink::State poll() override {
    sink::State state = inner_->poll();
    // What a halted sink has given up is not delivered.
    const bool is_waiting = !is_halted_ && (state.undelivered || state.unconsumed || state.failure);
    next_look_ = is_waiting ? Clock::now() + timeouts::scaled(std::chrono::seconds{1}) : never;
    if (is_halted_) return state;

    const bool had_failed = std::exchange(has_failed_, state.failure.has_value());
    const std::uint64_t retried =
        state.failed_attempts - std::exchange(failed_attempts_, state.failed_attempts);
    reporter_.observe(std::exchange(progress_, state.progress) != state.progress, is_waiting,
                      retried + (has_failed_ && !had_failed ? 1 : 0));
    return state;
  }

  Watch watch() const override {
    Watch watch = inner_->watch();
    watch.deadline = std::min(watch.deadline, next_look_);
    return watch;
  }

 private:
  std::unique_ptr<Sink> inner_;
  StallReporter& reporter_;
  std::uint64_t progress_ = 0;
  std::uint64_t failed_attempts_ = 0;
  bool has_failed_ = false;
  bool is_halted_ = false;
  /// No event tells that a destination still takes nothing.
  Instant next_look_ = never;
};

class ReportingDestination final : public sink::Destination {
 public:
  ReportingDestination(std::unique_ptr<Destination> inner, const Context& context)
      : inner_(std::move(inner)), reporter_(context) {}

  sink::Description description() const override { return inner_->description(); }
  void require_writable() const override { inner_->require_writable(); }
  bool has_content() const override { return inner_->has_content(); }

  std::unique_ptr<sink::Sink> open() override {
    try {
      return std::make_unique<ReportingSink>(inner_->open(), reporter_);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::disconnected)
        reporter_.observe(/*has_moved=*/false, /*is_waiting=*/true, /*new_failures=*/1);
      throw;
    }
  }

 private:
  std::unique_ptr<Destination> inner_;
  StallReporter reporter_;
};

}  // namespace

std::unique_ptr<sink::Destination> with_stall_reports(
    std::unique_ptr<sink::Destination> destination, const Context& context) {
  return std::make_unique<ReportingDestination>(std::move(destination), context);
}

}  // namespace walcat::app
