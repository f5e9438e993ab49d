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
  /// What a SQL_ASCII database holds, as the server spells it. Empty if the user has not said.
  std::string encoding;
  Prompt prompt = Prompt::when_needed;
  /// Standard error takes only whole log lines.
  bool logs_json = false;
  /// Run from cron: connecting has a short time limit, and every statement has one.
  bool unattended = false;
  /// The work is done in SQL, on the database "postgres" if none is named.
  bool administrative = false;
  /// If set, a server of another dialect is refused, with this as the reason.
  std::string option_needing_postgresql;
};

}  // namespace walcat::pg
