#pragma once

#include <cstdint>

#include "walcat/base/clock.hpp"

namespace walcat::report {

struct OutputStats {
  /// Failed attempts, and stalls in which no attempt has failed.
  std::uint64_t failures = 0;
  /// For how long the output has had work, and has done none of it.
  Duration waiting{};
  bool is_stalled = false;

  bool operator==(const OutputStats&) const = default;
};

/// Tells an output that takes nothing from one that is idle or busy. It reads no clock.
class OutputHealth {
 public:
  /// An output is stalled after `idle_limit` without progress, or after `failing_limit` if it has
  /// also failed twice in that time.
  OutputHealth(Duration idle_limit, Duration failing_limit)
      : idle_limit_(idle_limit), failing_limit_(failing_limit) {}

  /// The output has done some work, or has none to do.
  void note_progress();
  void note_waiting(Instant now);
  void note_failures(std::uint64_t count);

  /// As of the last call, because the output may have gone on since.
  const OutputStats& stats() const { return stats_; }

 private:
  Duration idle_limit_;
  Duration failing_limit_;
  Instant waiting_since_ = never;
  std::uint64_t failures_in_a_row_ = 0;
  OutputStats stats_;
};

}  // namespace walcat::report
