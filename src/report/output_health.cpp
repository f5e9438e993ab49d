#include "walcat/report/output_health.hpp"

#include <algorithm>

namespace walcat::report {

void OutputHealth::note_progress() {
  waiting_since_ = never;
  failures_in_a_row_ = 0;
  stats_ = {.failures = stats_.failures};
}

void OutputHealth::note_waiting(Instant now) {
  waiting_since_ = std::min(waiting_since_, now);
  stats_.waiting = now - waiting_since_;
  stats_.is_stalled = stats_.waiting >= idle_limit_ ||
                      (failures_in_a_row_ >= 2 && stats_.waiting >= failing_limit_);
  if (stats_.is_stalled && failures_in_a_row_ == 0) note_failures(1);
}

void OutputHealth::note_failures(std::uint64_t count) {
  stats_.failures += count;
  failures_in_a_row_ += count;
}

}  // namespace walcat::report
