#pragma once

#include <string_view>

#include "walcat/base/waiter.hpp"
#include "walcat/cli/command.hpp"

namespace walcat::app {

/// Does what the command asks for, and returns the exit status.
int perform(const cli::ServerCommand& command, std::string_view program, Waiter& waiter);

}  // namespace walcat::app
