#pragma once

#include <string>

#include "walcat/pg/client/connector.hpp"

namespace walcat::pg {

/// Runs a command that creates a slot, which waits for the transactions that are open. After a few
/// seconds it logs which transactions those are, if a second connection can find that out.
Result execute_creation(Connection& connection, Connector& connector, const std::string& command);

}  // namespace walcat::pg
