#pragma once

#include <thread>

#include "walcat/app/context.hpp"
#include "walcat/engine/settings.hpp"
#include "walcat/report/output_health.hpp"

namespace walcat::app {

/// Shows a destination's failures and stalls to the meter, and a stall also to the server, for
/// --check. A stall lasts from one sink to the next, and while none can be opened.
class StallReports {
 public:
  explicit StallReports(const Context& context);

  void observe(const engine::Activity& activity);

 private:
  const Context& context_;
  report::OutputHealth health_;
  std::jthread sign_;
};

}  // namespace walcat::app
