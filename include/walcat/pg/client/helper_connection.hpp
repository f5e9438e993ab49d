#pragma once

#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// Opens a connection for a helper thread, whose stop must leave no call behind in libpq.
/// The parameters name one address. Throws `server` if a server is there but does not let us in,
/// `disconnected` if nothing answers, and `password_command` if there is no password to try.
Connection open_helper_connection(const Parameters& parameters, Waiter& waiter,
                                  Connection::Kind kind = Connection::Kind::ordinary);

}  // namespace walcat::pg
