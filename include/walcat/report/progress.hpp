#pragma once

#include <thread>

#include "walcat/base/settings.hpp"
#include "walcat/report/meter.hpp"

namespace walcat::report {

/// Whether progress is asked for, or is shown by default here.
bool shows_progress(const StreamSettings& settings);

/// Shows the meter on standard error until the thread is stopped, and then sums the run up. A
/// terminal gets one line that is drawn over, and anything else a log line now and then.
std::jthread show_progress(const Meter& meter, const StreamSettings& settings);

}  // namespace walcat::report
