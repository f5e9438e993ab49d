#pragma once

#include <cstdint>

namespace walcat::source::parallel {

/// The limits of the planning that tests change, so that a small backlog gets many ranges.
struct RangeLimits {
  /// A shorter backlog is left to the walsender.
  std::uint64_t least_backlog = std::uint64_t{32} << 20U;
  /// Reading this much WAL again never counts against a range.
  std::uint64_t free_reread = 0;
  /// Unless this is 0, the ranges get random sizes up to it.
  std::uint64_t largest_random_size = 0;
  std::uint32_t seed = 1;
};

/// The defaults, or what WALCAT_TEST_RANGES=BYTES,SEED asks for.
RangeLimits range_limits();

}  // namespace walcat::source::parallel
