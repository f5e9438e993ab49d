#pragma once

#include <thread>

#include "walcat/app/context.hpp"
#include "walcat/engine/settings.hpp"

namespace walcat::app {

/// Shows a destination's failures and stalls to the meter, and a stall also to the server, for
/// --check. A stall lasts from one sink to the next, and while none can be opened.
class StallReports {
 public:
  explicit StallReports(const Context& context) : context_(context) {}

  void observe(const engine::Activity& activity);

 private:
  bool has_stalled() const;

  const Context& context_;
  report::OutputStats stats_;
  Instant waiting_since_ = never;
  std::uint64_t failures_in_a_row_ = 0;
  std::jthread sign_;
};

}  // namespace walcat::app
