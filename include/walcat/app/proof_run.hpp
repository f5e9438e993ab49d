#pragma once

#include <functional>

#include "walcat/base/waiter.hpp"
#include "walcat/cli/command.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::app {

/// Runs --verify or --cutover, and returns the exit status. `drain` runs the action's feed.
int prove(const cli::ProofAction& action, pg::Connector& connector, Waiter& waiter,
          const std::function<void()>& drain);

}  // namespace walcat::app
