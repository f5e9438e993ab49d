#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <thread>

#include "walcat/report/log.hpp"
#include "walcat/report/meter.hpp"

namespace walcat::report {

/// Turns the meter's figures into the text of --progress. It does no I/O and reads no clock.
class ProgressLine {
 public:
  explicit ProgressLine(Duration rate_window) : rate_window_(rate_window) {}

  void add(const StreamStats& stats, Instant now);

  /// As much as fits, the more telling parts first.
  std::string fitted(std::size_t columns) const;
  /// All but the bar, for a log.
  std::string plain() const;
  /// For the whole run.
  std::string summary() const;

 private:
  struct Sample {
    StreamStats stats;
    Instant time;
  };

  std::string text(std::size_t columns, bool with_bar) const;
  std::string time_left() const;

  Duration rate_window_;
  Instant began_ = never;
  std::deque<Sample> samples_;
};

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
