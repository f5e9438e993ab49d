#pragma once

#include <string>

#include "walcat/base/error.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connection.hpp"

// These functions find the ErrorKind of a failure. They go by SQLSTATEs and catalogs where they
// can, because the server may word its messages in any language.
namespace walcat::pg {

/// For a slot that a lookup has shown to be active, before any command was tried on it.
Error slot_busy_error(const std::string& name, const SlotLookup& slot);

/// For a failed replication command that concerns no slot.
Error command_error(const std::string& command, const Result& result);

/// For a failed command on a slot. It looks the slot up for details. Give `plugin` if the command
/// was to create the slot, because no lookup can then find the plugin.
Error slot_command_error(Connection& connection, const std::string& command, const Result& result,
                         const std::string& slot, const std::string& plugin = {});

/// For an error that ended a stream. Server 10 begins the stream before it checks the slot.
Error stream_error(Connection& connection, const Result& result, const std::string& slot);

}  // namespace walcat::pg
