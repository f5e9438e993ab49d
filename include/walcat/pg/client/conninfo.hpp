#pragma once

#include <string>
#include <string_view>

#include "walcat/pg/client/parameters.hpp"
#include "walcat/pg/client/settings.hpp"

namespace walcat::pg {

/// What the user's settings come to, and what they leave to us.
struct Conninfo {
  /// With a connect_timeout and keepalives that notice a silent network, where the user has set
  /// none.
  Keywords keywords;
  /// Several hosts are listed, and the user has not said which kind of server to choose.
  bool any_host_will_do = false;
  /// Empty if the user names none.
  std::string database;
  bool asks_for_replication = false;
};

/// Throws if --dbname is a malformed connection string. Call it before any thread starts.
Conninfo make_conninfo(const ConnectionSettings& settings, std::string_view program);

}  // namespace walcat::pg
