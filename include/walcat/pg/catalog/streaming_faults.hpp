#pragma once

#include <string>

#include "walcat/catalog/streamed.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// Why the server may have streamed the committed transaction wrongly; empty if it cannot have.
std::string find_streaming_doubt(Connection& connection, const std::string& slot,
                                 const catalog::Streamed& transaction);

}  // namespace walcat::pg
