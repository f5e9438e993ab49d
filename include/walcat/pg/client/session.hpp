#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "walcat/pg/client/connection.hpp"

// How each kind of session is set up. A role, a database and a server can each change the defaults
// for the application's sake, and walcat's work must not depend on them.
namespace walcat::pg::session {

/// Names and values, as for SET.
using Settings = std::vector<std::pair<std::string, std::string>>;

/// For a new ordinary connection, whose session a pooler may share with others.
void set_up_ordinary(Connection& connection);

/// The statements with which each transaction of an ordinary connection begins.
std::string for_transaction(int server_version);

/// Further statements for a transaction that reads the user's tables. Without `row_security`, a
/// query fails where a policy would hide rows. A `lock_timeout` of zero waits for ever.
std::string for_reading(bool row_security, std::chrono::milliseconds lock_timeout,
                        int server_version);

/// A statement to put before one that acts on a slot or looks at walcat's own processes. If the
/// setting `role` has switched to a role that may not replicate, it goes back to the login role.
inline constexpr const char* as_replicating_role =
    "SELECT set_config('role', 'none', true) FROM pg_roles "
    "WHERE rolname = current_user AND NOT (rolreplication OR rolsuper);\n";

/// For a new replication connection that takes SQL. Returns a row with the `pid` of its process,
/// and the server's `time`.
Result set_up_replication(Connection& connection);

/// The settings that a replication connection has changed, and that bear on decoding.
Settings read(Connection& replication);

/// Sets up an ordinary connection to decode for --jobs. `decoding` is what `read` returned for the
/// replication connection. Throws `server` if a pooler shares the session.
void set_up_job(Connection& connection, Settings decoding);

}  // namespace walcat::pg::session
