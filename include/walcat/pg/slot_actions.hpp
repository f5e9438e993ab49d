#pragma once

#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/pg/connector.hpp"

namespace walcat::pg {

/// The server waits for open transactions first. A stop signal cancels it and leaves no slot.
void create_slot(Connection& connection, Connector& connector, const std::string& slot,
                 const SlotSettings& settings);

void drop_slot(Connection& connection, const std::string& slot, bool if_exists = false);
/// Ends whatever holds the slot, however often it comes back. It takes an ordinary connection.
void drop_slot_by_force(Connection& connection, const std::string& slot, bool if_exists);

}  // namespace walcat::pg
