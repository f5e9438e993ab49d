#pragma once

#include <cstdint>
#include <functional>

#include "walcat/base/clock.hpp"
#include "walcat/base/lsn.hpp"

namespace walcat::engine {

/// What the destination has done since the sink was last polled.
struct Activity {
  bool has_moved = false;
  /// The destination has work pending, or has failed.
  bool is_waiting = false;
  std::uint64_t failures = 0;
};

/// Zero switches a position, an interval or a timeout off.
struct Settings {
  /// The stream ends at this LSN, even inside a transaction unless its output is indivisible.
  Lsn end;
  Duration sync_interval{};
  Duration status_interval{};
  /// A run ends as stalled when the destination has done no work for this long.
  Duration stall_timeout{};
  /// An idle server is asked for a sign of life at least this often.
  Duration contact_interval{};
  /// Whether the server is told what is durable. Otherwise its slot stays where it is.
  bool confirms = true;
  /// Whether a later run goes on from what this one confirms.
  bool has_next_run = true;
  /// Whether anything reads the meter, which costs some work to keep up to date.
  bool is_metered = false;
  /// Called after each poll of the sink, and every second while the destination waits. May be null.
  std::function<void(const Activity&)> observe;
};

/// How long the current transaction may take to finish after a stop signal.
inline constexpr Duration stop_grace = std::chrono::seconds{5};
/// How long closing the stream may take after that, and closing the sink again.
inline constexpr Duration closing_grace = std::chrono::seconds{2};

}  // namespace walcat::engine
