#include "walcat/pg/client/connector.hpp"

#include <sys/socket.h>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/client/password.hpp"
#include "walcat/pg/client/session.hpp"

namespace walcat::pg {
namespace {

using Prompt = ConnectionSettings::Prompt;

Error connection_error(const std::string& message) {
  // libpq gives no SQLSTATE for a failure to connect, so the kind has to come from the text.
  if (contains(message, "unsupported startup parameter: replication"))
    return {ErrorKind::pooler, message};
  if (contains(message, "max_wal_senders")) {
    const bool none_allowed = contains(message, "(currently 0)");
    return {none_allowed ? ErrorKind::replication_off : ErrorKind::no_free_walsender, message};
  }
  if (contains(message, "to start walsender") || contains(message, "to start WAL sender")) {
    return {ErrorKind::no_replication_right, message};
  }
  if (contains(message, "should connect HA port")) return {ErrorKind::replication_port, message};
  // openGauss asks for a password with the codes that PostgreSQL uses for SASL, or with code 13.
  if (contains(message, "none of the server's SASL authentication mechanisms") ||
      contains(message, "AUTH_REQ_SASL_CONT without AUTH_REQ_SASL") ||
      contains(message, "authentication method 13 not supported")) {
    return {ErrorKind::password_method, message};
  }
  return {ErrorKind::disconnected, message};
}

}  // namespace

Connector::Connector(const ConnectionSettings& settings, std::string_view program, Waiter& waiter)
    : settings_(settings), conninfo_(make_conninfo(settings, program)), waiter_(waiter) {
  if (settings_.prompt == Prompt::forced)
    password_ = ask_password(waiter_, settings_.logs_json).value_or("");
}

Connection Connector::replication() {
  Connection connection =
      connect({{"replication", has_database() ? "database" : "true"},
               {"target_session_attrs", std::exchange(seek_primary_, false) ? "primary" : ""}},
              has_database() ? Connection::Kind::logical : Connection::Kind::physical);
  address_ = {{"host", PQhost(connection.handle())},
              {"hostaddr", PQhostaddr(connection.handle())},
              {"port", PQport(connection.handle())}};
  return connection;
}

Connection Connector::ordinary() {
  return connect(ordinary_overrides(), Connection::Kind::ordinary);
}

Connection Connector::second(std::string_view purpose) {
  try {
    return ordinary();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    throw Error{error.kind(), fmt::format("could not open a second connection, to {}: {}", purpose,
                                          error.what())};
  }
}

void Connector::watch_over(Connection& connection, int pid) const {
  connection.set_watchdog(ordinary_parameters(), pid);
}

Keywords Connector::ordinary_overrides() const {
  Keywords overrides = address_;
  if (!has_database())
    overrides.emplace_back("dbname", conninfo_.database.empty() ? "postgres" : conninfo_.database);
  // Override it only if the user has set it, because poolers refuse this parameter with any value.
  if (conninfo_.asks_for_replication) overrides.emplace_back("replication", "false");
  return overrides;
}

Parameters Connector::parameters_with(const Keywords& overrides) const {
  Keywords keywords = conninfo_.keywords;
  keywords.insert(keywords.end(), overrides.begin(), overrides.end());
  keywords.emplace_back("password", password_);
  return {keywords, settings_.password_command, settings_.encoding};
}

bool Connector::choose_database(const std::string& name) {
  if (!conninfo_.database.empty()) return false;
  conninfo_.keywords.emplace_back("dbname", name);
  return true;
}

Connection Connector::connect(const Keywords& overrides, Connection::Kind kind) {
  const bool may_ask = kind != Connection::Kind::ordinary && settings_.prompt != Prompt::forbidden;
  for (;;) {
    // Only libpq's blocking call honours connect_timeout and then tries the next host.
    Handle handle =
        waiter_.await_call([keywords = parameters_with(overrides).for_connecting(waiter_)] {
          return connect_with(PQconnectdbParams, keywords);
        });

    if (PQstatus(handle.get()) == CONNECTION_OK) {
      Connection connection{std::move(handle), waiter_, kind, settings_.encoding};
      if (connection.dialect() == Dialect::opengauss &&
          !settings_.option_needing_postgresql.empty())
        throw not_on_opengauss(settings_.option_needing_postgresql);
      if (kind == Connection::Kind::ordinary) session::set_up_ordinary(connection);
      return connection;
    }

    const std::string message{trim(PQerrorMessage(handle.get()))};
    // A server ignores a physical connection's database name, so only a pooler can complain of it.
    if (kind == Connection::Kind::physical &&
        (contains(message, "no such database: replication") ||
         contains(message, R"(database "replication" does not exist)"))) {
      throw Error{ErrorKind::pooler, message};
    }
    if (PQconnectionNeedsPassword(handle.get()) == 0 || (!may_ask && !settings_.unattended)) {
      throw connection_error(message);
    }
    const auto password = may_ask ? ask_password(waiter_, settings_.logs_json) : std::nullopt;
    if (!password) throw Error{ErrorKind::no_password, message};
    password_ = *password;
  }
}

Connection open_helper_connection(const Parameters& parameters, Waiter& waiter,
                                  Connection::Kind kind) {
  Handle handle = connect_with(PQconnectStartParams, parameters.for_connecting(waiter));
  // The stream's own connection gets the same notices, and logs them.
  PQsetNoticeProcessor(handle.get(), [](void*, const char*) {}, nullptr);

  // libpq does not tell a server's refusal from silence, so note whether any bytes have arrived.
  bool answered = false;
  const auto failure = [&](std::string_view message) {
    return Error{answered ? ErrorKind::server : ErrorKind::disconnected,
                 std::string{trim(message)}};
  };
  const Instant deadline = Clock::now() + timeouts::scaled(timeouts::helper_connect);
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
       step = PQconnectPoll(handle.get())) {
    if (PQstatus(handle.get()) == CONNECTION_BAD) throw failure(PQerrorMessage(handle.get()));
    const int socket = PQsocket(handle.get());
    waiter.await(
        {socket, step == PGRES_POLLING_READING ? short{POLLIN} : short{POLLOUT}, deadline});
    if (Clock::now() >= deadline) throw failure("the server does not answer");
    char byte = 0;
    answered = answered || (step == PGRES_POLLING_READING &&
                            ::recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0);
  }
  Connection connection{std::move(handle), waiter, kind, parameters.encoding};
  if (kind == Connection::Kind::ordinary) session::set_up_ordinary(connection);
  return connection;
}

}  // namespace walcat::pg
