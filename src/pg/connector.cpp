#include "walcat/pg/connector.hpp"

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/diagnosis.hpp"
#include "walcat/pg/password.hpp"

namespace walcat::pg {
namespace {

using Prompt = ConnectionSettings::Prompt;

/// Keeps what other users have put in the database out of our queries.
void clear_search_path(Connection& connection) {
  if (!connection.takes_sql()) return;
  connection.query("SELECT pg_catalog.set_config('search_path', '', false);",
                   "clear \"search_path\"");
}

}  // namespace

Connector::Connector(const ConnectionSettings& settings, std::string_view program, Waiter& waiter)
    : conninfo_(make_conninfo(settings, program)),
      prompt_(settings.prompt),
      has_database_(settings.database || settings.administrative),
      unattended_(settings.unattended),
      waiter_(waiter) {
  if (prompt_ == Prompt::forced) password_ = ask_password(waiter_).value_or("");
}

Connection Connector::replication() {
  Connection connection =
      connect({{"target_session_attrs", std::exchange(seek_primary_, false) ? "primary" : ""}},
              prompt_ != Prompt::forbidden);
  address_ = {{"host", PQhost(connection.handle())},
              {"hostaddr", PQhostaddr(connection.handle())},
              {"port", PQport(connection.handle())}};
  return connection;
}

Connection Connector::ordinary() { return connect(ordinary_overrides(), /*may_ask=*/false); }

Parameters Connector::ordinary_overrides() const {
  Parameters overrides = address_;
  overrides.emplace_back("replication", "false");
  return overrides;
}

Parameters Connector::parameters_with(const Parameters& overrides) const {
  Parameters parameters = conninfo_.parameters;
  parameters.insert(parameters.end(), overrides.begin(), overrides.end());
  parameters.emplace_back("password", password_);
  return parameters;
}

bool Connector::choose_database(const std::string& name) {
  if (conninfo_.names_database) return false;
  conninfo_.parameters.emplace_back("dbname", name);
  return true;
}

Connection Connector::connect(const Parameters& overrides, bool may_ask) {
  for (;;) {
    // Only libpq's blocking call honours connect_timeout and then tries the next host.
    Handle handle = waiter_.await_call([parameters = parameters_with(overrides)] {
      return connect_with(PQconnectdbParams, parameters);
    });

    if (PQstatus(handle.get()) == CONNECTION_OK) {
      Connection connection{std::move(handle), waiter_, has_database_};
      if (unattended_) connection.set_time_limit(std::chrono::seconds{30});
      clear_search_path(connection);
      return connection;
    }
    const std::string message{trim(PQerrorMessage(handle.get()))};
    if (PQconnectionNeedsPassword(handle.get()) == 0 || (!may_ask && !unattended_)) {
      throw connection_error(message);
    }
    const auto password = may_ask ? ask_password(waiter_) : std::nullopt;
    if (!password) throw Error{ErrorKind::no_password, message};
    password_ = *password;
  }
}

}  // namespace walcat::pg
