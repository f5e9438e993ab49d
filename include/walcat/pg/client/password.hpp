#pragma once

#include <optional>
#include <string>

#include "walcat/base/waiter.hpp"

namespace walcat::pg {

/// A server takes no longer token.
inline constexpr std::size_t longest_password = 65535;

/// Asks on the terminal without echo or, lacking one, on stderr and stdin. Returns nothing if the
/// input is at its end. With `logs_json`, the prompt on stderr is a line of the log.
std::optional<std::string> ask_password(Waiter& waiter, bool logs_json);

}  // namespace walcat::pg
