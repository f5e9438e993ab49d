#pragma once

#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/pg/connector.hpp"

namespace walcat::pg {

/// Empty if the slot was there already.
struct NewSlot {
  Lsn position;
  /// Lasts until the connection's next command.
  std::string snapshot;
};

/// The server waits for open transactions first. A stop signal cancels it and leaves no slot.
NewSlot create_slot(Connection& connection, Connector& connector, const std::string& slot,
                    const SlotSettings& settings);

/// The copy lasts, and has neither two-phase nor failover. It takes server 12.
void copy_slot(Connection& connection, const std::string& from, const std::string& to);
void enable_failover(Connection& connection, const std::string& slot);

void drop_slot(Connection& connection, const std::string& slot, bool if_exists = false);
/// Ends whatever holds the slot, however often it comes back. It takes an ordinary connection.
void drop_slot_by_force(Connection& connection, const std::string& slot, bool if_exists);

}  // namespace walcat::pg
