#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "walcat/pg/client/settings.hpp"

namespace walcat::pg {

/// libpq's keywords and values. A later one overrides an earlier one, unless it is empty.
using Parameters = std::vector<std::pair<std::string, std::string>>;

/// What the user's settings come to, and what they leave to us.
struct Conninfo {
  /// With a connect_timeout and keepalives that notice a silent network, where the user has set
  /// none.
  Parameters parameters;
  /// Several hosts are listed, and the user has not said which kind of server to choose.
  bool any_host_will_do = false;
  /// Empty if the user names none.
  std::string database;
  bool asks_for_replication = false;
};

/// Throws if --dbname is a malformed connection string. Call it before any thread starts.
Conninfo make_conninfo(const ConnectionSettings& settings, std::string_view program);

}  // namespace walcat::pg
