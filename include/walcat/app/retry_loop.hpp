#pragma once

#include "walcat/app/context.hpp"

namespace walcat::app {

/// Runs a --start to its end: opens the sink, creates the slot if asked to, and streams. This is
/// the one place that tries again after a failure.
void run_stream(const Context& context);

}  // namespace walcat::app
