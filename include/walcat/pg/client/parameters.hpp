#pragma once

#include <string>
#include <utility>
#include <vector>

#include "walcat/base/waiter.hpp"

namespace walcat::pg {

/// libpq's keywords and values. A later one overrides an earlier one, unless it is empty.
using Keywords = std::vector<std::pair<std::string, std::string>>;

/// All that any thread needs to open a connection.
struct Parameters {
  Keywords keywords;
  /// Empty if there is none. It may hold a secret, and so is never logged.
  std::string password_command;
  /// As in ConnectionSettings.
  std::string encoding;

  /// The keywords for one new connection. Runs the password command, and throws `password_command`
  /// if that gives no password.
  Keywords for_connecting(Waiter& waiter) const;
};

}  // namespace walcat::pg
