#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/connection.hpp"

namespace walcat::pg {

/// A reading of the server's clock.
using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

/// A row of pg_replication_slots. Text is in UTF-8, and empty where it does not apply.
struct Slot {
  std::string name;
  bool logical = false;
  std::string plugin;
  std::string database;
  bool temporary = false;
  bool synchronized = false;
  bool failover = false;
  bool two_phase = false;

  std::optional<int> holder_pid;
  std::string holder_application;
  /// From server 17.
  std::optional<Timestamp> inactive_since;

  Lsn restart;
  Lsn confirmed;
  std::string wal_status;
  std::string invalidation;

  bool active() const { return holder_pid.has_value(); }
};

/// All slots of a server, in the order of their names.
struct SlotList {
  std::vector<Slot> slots;
  /// Tells this server from others, its own standbys included.
  std::string server;
  bool knows_inactivity = false;
  bool on_standby = false;
  Timestamp now;
  /// Not before the last restart.
  Timestamp started;
  Lsn wal_end;

  /// The bytes of WAL that the slot's consumer has yet to confirm, and those that the slot keeps.
  std::optional<std::uint64_t> lag(const Slot& slot) const {
    return distance(slot.logical ? slot.confirmed : slot.restart);
  }
  std::optional<std::uint64_t> retained(const Slot& slot) const {
    return slot.invalidation.empty() ? distance(slot.restart) : 0;
  }
  std::optional<std::uint64_t> distance(Lsn from) const;
};

SlotList list_slots(Connection& connection);

/// Drops the slot only if it is still inactive and as it was listed. Returns whether it did.
bool drop_if_unchanged(Connection& connection, const Slot& slot);

}  // namespace walcat::pg
