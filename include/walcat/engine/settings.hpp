#pragma once

#include <cstdint>
#include <functional>

#include "walcat/base/clock.hpp"
#include "walcat/base/lsn.hpp"

namespace walcat::engine {

/// What the destination has done since the sink was last polled.
struct Activity {
  bool has_moved = false;
  /// It has work, or has failed.
  bool is_waiting = false;
  std::uint64_t failures = 0;
};

/// Zero switches a position, an interval or a timeout off.
struct Settings {
  /// The stream ends here, even inside a transaction unless that is indivisible.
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

/// How long a stop signal leaves for the transaction in hand.
inline constexpr Duration stop_grace = std::chrono::seconds{5};
/// How long it then leaves for closing the stream, and again for closing the sink.
inline constexpr Duration closing_grace = std::chrono::seconds{2};

}  // namespace walcat::engine
