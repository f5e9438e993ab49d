#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "walcat/base/clock.hpp"

namespace walcat::bench {

inline double seconds_since(Instant start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

inline double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  return samples.at(static_cast<std::size_t>(fraction * static_cast<double>(samples.size() - 1)));
}

inline double median(std::vector<double> samples) { return quantile(std::move(samples), 0.5); }

/// The median seconds that each reader took for one backlog.
struct Race {
  std::string name;
  double original = 0;
  double walcat = 0;
  double limit = 0;
  /// walcat with this option on a pgoutput slot, if that was measured.
  std::string format;
  double decoded = 0;
};

/// A bar chart, as SVG.
std::string picture(const std::vector<Race>& races);

}  // namespace walcat::bench
