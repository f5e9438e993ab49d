#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace walcat::pg {

struct ConnectionSettings {
  enum class Prompt : std::uint8_t { when_needed, forbidden, forced };

  /// A name, conninfo or URI. Without one the connection is for physical replication.
  std::optional<std::string> database;
  std::string host;
  std::string port;
  std::string user;
  std::string password_command;
  /// The real encoding of a SQL_ASCII database, from --encoding, as the server spells it; or empty.
  std::string encoding;
  Prompt prompt = Prompt::when_needed;
  /// The log is in JSON, so a password prompt must not be written to standard error.
  bool logs_json = false;
  /// The action may run from cron, so connecting and every statement have time limits.
  bool unattended = false;
  /// The work is done in SQL, on the database "postgres" if none is named.
  bool administrative = false;
  /// If not empty, this option works only with PostgreSQL, so an openGauss server is refused.
  std::string option_needing_postgresql;
};

}  // namespace walcat::pg
