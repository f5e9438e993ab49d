#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// All slots of a server, in the order of their names. Text is in UTF-8.
struct SlotList {
  std::vector<Slot> slots;
  /// Tells this server from others, its own standbys included.
  std::string server;
  bool knows_inactivity = false;
  bool on_standby = false;
  Timestamp now;
  /// The server's last restart, or a later time.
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
