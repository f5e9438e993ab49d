#pragma once

#include <string>

#include "walcat/pg/connector.hpp"

namespace walcat::pg {

/// Runs a command that creates a slot, which waits for the transactions that are open. After a few
/// seconds it says which, as far as a second connection can be had to find out.
Result execute_creation(Connection& connection, Connector& connector, const std::string& command);

}  // namespace walcat::pg
