#include "walcat/app/monitor.hpp"

#include "walcat/base/error.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/client/wal_end.hpp"
#include "walcat/report/metrics/server.hpp"
#include "walcat/report/progress.hpp"
#include "walcat/slots/stalls.hpp"

namespace walcat::app {

Monitor::Monitor(const std::string& slot, const cli::StreamSettings& settings,
                 const pg::Connector& connector)
    : slot_(slot), settings_(settings), connector_(connector) {
  if (!settings.monitoring.metrics_address.empty()) {
#ifdef WALCAT_METRICS
    metrics_ = report::serve_metrics(settings.monitoring.metrics_address, slot, meter_);
#else
    throw Error{
        ErrorKind::refused,
        "--metrics-listen is not available: walcat was built without prometheus-cpp",
        "Install prometheus-cpp 1.0 or later and CivetWeb with their headers, and build again."};
#endif
  }
  const report::ProgressSettings progress{.wanted = settings.monitoring.progress,
                                          .has_end = settings.drain || settings.snapshot,
                                          .data_file = settings.file,
                                          .log_format = settings.monitoring.log_format};
  if (report::shows_progress(progress)) progress_ = report::show_progress(meter_, progress);
}

void Monitor::follow() {
  if (!watched()) return;
  wal_end_poller_ = std::jthread{pg::poll_wal_end, connector_.ordinary_parameters(),
                                 [this](Lsn end) { meter_.note_wal_end(end, Clock::now()); }};
}

// An output that keeps failing counts as stalled sooner than one that is only slow.
bool Monitor::has_stalled() const {
  const Duration chosen = settings_.stall_timeout;
  const Duration limit =
      chosen != Duration::zero() ? chosen : timeouts::scaled(timeouts::idle_output);
  return stats_.waiting >= limit ||
         (failures_in_a_row_ >= 2 && stats_.waiting >= timeouts::scaled(timeouts::failing_output));
}

void Monitor::observe(const engine::Activity& activity) {
  const report::OutputStats before = stats_;
  if (activity.has_moved || !activity.is_waiting) {
    waiting_since_ = never;
    failures_in_a_row_ = 0;
    stats_ = {.failures = stats_.failures};
  }
  const auto count_failures = [&](std::uint64_t count) {
    failures_in_a_row_ += count;
    stats_.failures += count;
  };
  count_failures(activity.failures);
  if (activity.is_waiting) {
    const Instant now = Clock::now();
    waiting_since_ = std::min(waiting_since_, now);
    stats_.waiting = now - waiting_since_;
    stats_.is_stalled = has_stalled();
    if (stats_.is_stalled && failures_in_a_row_ == 0) count_failures(1);
  }
  if (stats_ != before) meter_.set(&report::StreamStats::output, stats_);
  // A peek that waits in a pager says nothing about the slot's usual consumer.
  if (stats_.is_stalled == before.is_stalled || !settings_.has_next_run()) return;
  sign_ = stats_.is_stalled ? std::jthread{slots::show_stall, connector_.ordinary_parameters(),
                                           slot_, waiting_since_}
                            : std::jthread{};
}

}  // namespace walcat::app
