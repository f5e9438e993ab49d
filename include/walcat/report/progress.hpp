#pragma once

#include <optional>
#include <string>
#include <thread>

#include "walcat/report/log.hpp"
#include "walcat/report/meter.hpp"

namespace walcat::report {

struct ProgressSettings {
  /// Unset if the user has not said.
  std::optional<bool> wanted;
  /// The run has a part that ends, such as a drain, so a terminal shows progress by default.
  bool has_end = false;
  /// Where the records go: "-" for standard output, empty if that is no file.
  std::string data_file;
  LogFormat log_format = LogFormat::text;
};

/// Whether progress is asked for, or is shown by default here.
bool shows_progress(const ProgressSettings& settings);

/// Shows the meter on standard error until the thread is stopped, and then sums the run up. A
/// terminal gets one line that is drawn over, and anything else a log line now and then.
std::jthread show_progress(const Meter& meter, const ProgressSettings& settings);

}  // namespace walcat::report
