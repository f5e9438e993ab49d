#pragma once

#include "walcat/app/context.hpp"
#include "walcat/sink/kafka/destination.hpp"

namespace walcat::app {

/// Taking a stream over fences the run that has it, so a run that could not go on must not get that
/// far. Throws what can be told from the server alone, and returns the check for the stored point.
sink::kafka::FencingCheck check_before_fencing(const Context& context);

}  // namespace walcat::app
