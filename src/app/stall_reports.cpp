#include "walcat/app/stall_reports.hpp"

#include "walcat/base/timeouts.hpp"
#include "walcat/slots/stalls.hpp"

namespace walcat::app {

StallReports::StallReports(const Context& context)
    : context_(context),
      health_(context.settings.stall_timeout != Duration::zero()
                  ? context.settings.stall_timeout
                  : timeouts::scaled(timeouts::idle_output),
              timeouts::scaled(timeouts::failing_output)) {}

void StallReports::observe(const engine::Activity& activity) {
  const report::OutputStats before = health_.stats();
  if (activity.has_moved || !activity.is_waiting) health_.note_progress();
  health_.note_failures(activity.failures);
  if (activity.is_waiting) health_.note_waiting(Clock::now());

  const report::OutputStats& stats = health_.stats();
  if (stats != before) context_.monitor.meter().note_output(stats);
  // A peek that waits in a pager says nothing about the slot's usual consumer.
  if (stats.is_stalled == before.is_stalled || !context_.settings.has_next_run()) return;
  sign_ = stats.is_stalled ? slots::show_stall(context_.connector.ordinary_parameters(),
                                               context_.slot, Clock::now() - stats.waiting)
                           : std::jthread{};
}

}  // namespace walcat::app
