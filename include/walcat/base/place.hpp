#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/lsn.hpp"

namespace walcat {

/// A position, with what it takes to tell whether another server means the same by it.
struct Place {
  std::string cluster;  ///< The system identifier.
  std::uint32_t timeline = 0;
  /// A standby changes its timeline without telling its clients, so there it is a lower bound.
  bool on_standby = false;
  Lsn position;

  bool operator==(const Place&) const = default;
};

}  // namespace walcat
