#include "walcat/app/stall_reports.hpp"

#include "walcat/base/timeouts.hpp"
#include "walcat/slots/stalls.hpp"

namespace walcat::app {

// An output that keeps failing counts as stalled sooner than one that is only slow.
bool StallReports::has_stalled() const {
  const Duration chosen = context_.settings.stall_timeout;
  const Duration limit =
      chosen != Duration::zero() ? chosen : timeouts::scaled(timeouts::idle_output);
  return stats_.waiting >= limit ||
         (failures_in_a_row_ >= 2 && stats_.waiting >= timeouts::scaled(timeouts::failing_output));
}

void StallReports::observe(const engine::Activity& activity) {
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
  if (stats_ != before) context_.monitor.meter().set(&report::StreamStats::output, stats_);
  // A peek that waits in a pager says nothing about the slot's usual consumer.
  if (stats_.is_stalled == before.is_stalled || !context_.settings.has_next_run()) return;
  sign_ = stats_.is_stalled
              ? std::jthread{slots::show_stall, context_.connector.ordinary_parameters(),
                             context_.slot, waiting_since_}
              : std::jthread{};
}

}  // namespace walcat::app
