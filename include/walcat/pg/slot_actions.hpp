#pragma once

#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/pg/connection.hpp"

namespace walcat::pg {

/// The server waits for open transactions first. A stop signal cancels it and leaves no slot.
void create_slot(Connection& connection, const std::string& slot, const SlotSettings& settings);

void drop_slot(Connection& connection, const std::string& slot);

}  // namespace walcat::pg
