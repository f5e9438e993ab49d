#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/connection.hpp"

namespace walcat::pg {

/// What pg_replication_slots says of a slot. A text is empty where it does not apply.
struct SlotState {
  /// Unknown if the connection takes no SQL or the role may not read the view.
  enum class Presence : std::uint8_t { unknown, absent, present };

  Presence presence = Presence::unknown;
  bool on_standby = false;
  bool synchronized = false;  ///< A standby's copy, which cannot be read before a promotion.
  bool two_phase = false;
  bool failover = false;
  std::string plugin;
  Lsn confirmed;
  std::string other_database;
  std::string holder;
  std::string invalidation;
};

SlotState read_slot_state(Connection& connection, const std::string& slot);

/// Why the slot in this row of pg_replication_slots is invalid; empty if it is not.
std::string invalidation_of(const Result& rows, int row);
/// "process 7", with its application, user and address as far as this role may see them.
std::string describe_process(Connection& connection, const std::string& pid);

}  // namespace walcat::pg
