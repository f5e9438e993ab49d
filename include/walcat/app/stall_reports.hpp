#pragma once

#include <memory>

#include "walcat/app/context.hpp"
#include "walcat/sink/destination.hpp"

namespace walcat::app {

/// The same destination. Its failures and stalls go to the meter, and a stall is also shown to the
/// server, for --check. A stall lasts from one sink to the next, and while none can be opened.
std::unique_ptr<sink::Destination> with_stall_reports(
    std::unique_ptr<sink::Destination> destination, const Context& context);

}  // namespace walcat::app
