#pragma once

#include <string>

#include "walcat/pg/client/connector.hpp"
#include "walcat/pg/replication/slot_settings.hpp"

namespace walcat::pg {

/// Throws `refused` unless the server would take the name as it is.
void require_slot_name(const std::string& slot);

/// A name that no other walcat will choose.
std::string temporary_slot_name();

/// The result of `create_slot`. It is empty if the slot already existed.
struct NewSlot {
  Lsn position;
  /// The name of the exported snapshot, which is valid until the connection's next command.
  std::string snapshot;
  /// If set, the caller has to call `allow_stray_aborts` once it has imported the snapshot.
  bool is_still_protected = false;
};

/// The server waits for open transactions first. A stop signal cancels the command and leaves no
/// slot.
NewSlot create_slot(Connection& connection, Connector& connector, const std::string& slot,
                    const SlotSettings& settings);

/// Checks that a slot of this plugin can be created, and throws the server's error if not. It
/// leaves no slot. It needs a replication connection, whose settings it changes.
void try_plugin(Connection& connection, const std::string& name);

/// The copy has neither two-phase decoding nor failover. This needs server 12.
void copy_slot(Connection& connection, const std::string& from, const std::string& to,
               bool is_temporary = false);
void enable_failover(Connection& connection, const std::string& slot);

void drop_slot(Connection& connection, const std::string& slot, bool if_exists = false);
/// For an ordinary connection. With `force`, it ends the process that holds the slot, and does so
/// again if that client reconnects.
void drop_slot_in_sql(Connection& connection, const std::string& slot,
                      const DropSettings& settings);

}  // namespace walcat::pg
