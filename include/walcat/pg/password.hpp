#pragma once

#include <optional>
#include <string>

#include "walcat/base/waiter.hpp"

namespace walcat::pg {

/// Asks on the terminal without echo or, lacking one, on stderr and stdin. Returns nothing if the
/// input is at its end.
std::optional<std::string> ask_password(Waiter& waiter);

}  // namespace walcat::pg
