#pragma once

#include <string>
#include <string_view>

#include "walcat/base/waiter.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/client/parameters.hpp"
#include "walcat/pg/client/settings.hpp"

namespace walcat::pg {

/// Opens connections to the server. It prompts for a password only once, but runs
/// --password-command for each connection.
class Connector {
 public:
  Connector(const ConnectionSettings& settings, std::string_view program, Waiter& waiter);

  /// Opens a replication connection. It may have reached a pooler, so no setting is changed yet.
  Connection replication();
  /// An ordinary connection to the same server that the last `replication` reached, if any. It
  /// never asks for a password.
  Connection ordinary();
  /// As `ordinary`, but a failure's message says that a second connection was needed to `purpose`.
  Connection second(std::string_view purpose);

  /// Gives a connection a watchdog for its process `pid`.
  void watch_over(Connection& connection, int pid) const;
  /// Whether every statement has to have a time limit.
  bool unattended() const { return settings_.unattended; }
  /// What `ordinary` would connect with.
  Parameters ordinary_parameters() const { return parameters_with(ordinary_overrides()); }

  /// Has the next `replication` pass over standbys, if the user's list of hosts allows it.
  void seek_primary() { seek_primary_ = conninfo_.any_host_will_do; }
  /// Connects to this database from now on. Returns false instead if the user has named a database.
  bool choose_database(const std::string& name);

 private:
  bool has_database() const { return settings_.database || settings_.administrative; }
  Keywords ordinary_overrides() const;
  Parameters parameters_with(const Keywords& overrides) const;
  Connection connect(const Keywords& overrides, Connection::Kind kind);

  ConnectionSettings settings_;
  Conninfo conninfo_;
  Waiter& waiter_;
  std::string password_;
  Keywords address_;
  bool seek_primary_ = false;
};

/// Opens a connection for a helper thread. It uses libpq's non-blocking calls, so that the thread
/// can stop at any time. The parameters name one address. Throws `server` if a server answers but
/// does not let us in, `disconnected` if nothing answers, and `password_command` if that command
/// gives no password.
Connection open_helper_connection(const Parameters& parameters, Waiter& waiter,
                                  Connection::Kind kind = Connection::Kind::ordinary);

}  // namespace walcat::pg
