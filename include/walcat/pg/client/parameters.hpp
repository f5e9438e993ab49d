#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "walcat/base/waiter.hpp"
#include "walcat/pg/client/settings.hpp"

namespace walcat::pg {

/// libpq's keywords and values. A later one overrides an earlier one, unless it is empty.
using Keywords = std::vector<std::pair<std::string, std::string>>;

/// All that any thread needs to open a connection.
struct Parameters {
  Keywords keywords;
  /// Empty if there is no such command. It may hold a secret, and so is never logged.
  std::string password_command;
  /// As in ConnectionSettings.
  std::string encoding;

  /// The keywords for one new connection. Runs the password command, and throws `password_command`
  /// if that gives no password.
  Keywords for_connecting(Waiter& waiter) const;
};

/// libpq's keywords for the user's settings, and the choices that those settings leave to walcat.
struct Conninfo {
  /// Includes defaults for connect_timeout and TCP keepalives, so that a dead network is noticed.
  Keywords keywords;
  /// Several hosts are listed, and the user has not said which kind of server to choose.
  bool any_host_will_do = false;
  /// Empty if the user names none.
  std::string database;
  bool asks_for_replication = false;
};

/// The values in a connection string, a URL or a database's name. Throws if it is malformed.
std::map<std::string, std::string> parse_conninfo(const std::string& database);

/// Throws if --dbname is a malformed connection string. Call it before any thread starts.
Conninfo make_conninfo(const ConnectionSettings& settings, std::string_view program);

}  // namespace walcat::pg
