#pragma once

#include <cstdint>
#include <string_view>

#include "walcat/base/error.hpp"

namespace walcat::pg {

/// `opengauss` is also for the servers that derive from it, such as GaussDB and Vastbase.
enum class Dialect : std::uint8_t { postgresql, opengauss };

/// Servers of the openGauss family all report version 9.2.4, in which PostgreSQL had no replication
/// slots. Probing with a query is no option, because any error ends their replication connections.
constexpr Dialect dialect_of(int server_version) {
  return server_version == 90204 ? Dialect::opengauss : Dialect::postgresql;
}

/// The error for a `feature` that openGauss lacks. Name the feature as the user knows it.
Error not_on_opengauss(std::string_view feature, std::string_view hint = {});

}  // namespace walcat::pg
