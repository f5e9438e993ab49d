#pragma once

#include "walcat/change/catalog.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// Answers the request in one round trip, in the connection's transaction if it has one. It locks
/// no table of the user's. The connection must be in the server's encoding.
change::CatalogUpdate read_catalog(Connection& connection, const change::CatalogRequest& request);

}  // namespace walcat::pg
