#pragma once

#include <string>

#include "walcat/base/error.hpp"
#include "walcat/pg/connection.hpp"

// Finds the kind of a failure. It goes by codes and catalogs where there are any, because the
// server may word its messages in any language.
namespace walcat::pg {

Error connection_error(const std::string& message);

/// For a failed replication command that concerns no slot.
Error command_error(const std::string& command, const Result& result);

/// For one that does. It asks the catalog for particulars; `plugin` is for a slot not yet there.
Error slot_command_error(Connection& connection, const std::string& command, const Result& result,
                         const std::string& slot, const std::string& plugin = {});

/// For an error that ended a stream. Server 10 begins the stream before it checks the slot.
Error stream_error(Connection& connection, const Result& result, const std::string& slot);

}  // namespace walcat::pg
