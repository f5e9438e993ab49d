#pragma once

#include <optional>
#include <string>

#include "walcat/base/waiter.hpp"

namespace walcat::pg {

/// Asks on the terminal without echo or, lacking one, on stderr and stdin. Returns nothing if the
/// input is at its end. With `logs_json`, the prompt on stderr is a line of the log.
std::optional<std::string> ask_password(Waiter& waiter, bool logs_json);

/// Returns the first line that the command prints. Throws `password_command` if there is none.
std::string run_password_command(const std::string& command, Waiter& waiter);

}  // namespace walcat::pg
