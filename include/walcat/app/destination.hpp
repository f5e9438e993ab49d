#pragma once

#include "walcat/app/context.hpp"
#include "walcat/sink/destination.hpp"

namespace walcat::app {

/// The destination that the settings name. Throws `refused` if it cannot be used.
sink::Destination choose_destination(const Context& context);

}  // namespace walcat::app
