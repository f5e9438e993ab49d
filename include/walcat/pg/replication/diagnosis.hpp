#pragma once

#include <string>

#include "walcat/base/error.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connection.hpp"

// Finds the kind of a failure. It goes by codes and catalogs where there are any, because the
// server may word its messages in any language.
namespace walcat::pg {

/// For a slot that was found to have a holder before any command was tried.
Error slot_busy_error(const std::string& name, const SlotLookup& slot);

/// For a failed replication command that concerns no slot.
Error command_error(const std::string& command, const Result& result);

/// For a failed command on a slot. It asks the catalog for particulars; `plugin` is for a slot not
/// yet there.
Error slot_command_error(Connection& connection, const std::string& command, const Result& result,
                         const std::string& slot, const std::string& plugin = {});

/// For an error that ended a stream. Server 10 begins the stream before it checks the slot.
Error stream_error(Connection& connection, const Result& result, const std::string& slot);

}  // namespace walcat::pg
