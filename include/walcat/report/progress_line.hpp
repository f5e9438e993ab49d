#pragma once

#include <cstddef>
#include <deque>
#include <string>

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

}  // namespace walcat::report
