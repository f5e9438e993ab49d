#pragma once

#include <chrono>

namespace walcat {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Instant = Clock::time_point;

/// The deadline of a wait that has none.
inline constexpr Instant never = Instant::max();
/// The deadline of a wait that checks what is ready and does not block.
inline constexpr Instant at_once{};

/// When a timer that began at `start` fires. An interval of zero switches it off.
constexpr Instant expiry(Instant start, Duration interval) {
  return interval == Duration::zero() ? never : start + interval;
}

}  // namespace walcat
