#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// A reading of the server's clock.
using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

/// A row of pg_replication_slots. A text is empty where it does not apply.
struct Slot {
  std::string name;
  bool logical = false;
  std::string plugin;
  std::string database;
  bool temporary = false;
  bool synchronized = false;  ///< A standby's synchronized slot, unreadable before a promotion.
  bool failover = false;
  bool two_phase = false;

  std::optional<int> holder_pid;
  /// A walcat reads this slot with --jobs. The server then shows the slot as inactive, and the
  /// holder given here is that of the lead slot (see `lead_slot_name`).
  bool has_jobs = false;
  // Only list_slots fills these in, and `inactive_since` only from server 17.
  std::string holder_application;
  std::optional<Timestamp> inactive_since;

  Lsn restart;
  Lsn confirmed;
  /// All transactions before this xid have ended before `confirmed`.
  std::uint32_t catalog_xmin = 0;
  std::string wal_status;
  std::string invalidation;

  bool active() const { return holder_pid.has_value(); }
};

/// The temporary slot that exists for as long as a walcat reads `slot` with --jobs.
std::string lead_slot_name(const std::string& slot);

/// For a FROM clause, on server 17 or later: the `name` of each physical slot that a failover slot
/// waits for.
inline constexpr std::string_view awaited_standbys_sql = R"((
  SELECT name
  FROM regexp_split_to_table(lower(current_setting('synchronized_standby_slots')), '[\s",]+') name
  WHERE name <> '') awaited)";

/// The result of looking up one slot. The Slot members are empty if the slot is absent, and all or
/// most of them are empty if its presence is unknown.
struct SlotLookup : Slot {
  /// `unknown` if the connection accepts no SQL, or the role may not read pg_replication_slots.
  enum class Presence : std::uint8_t { unknown, absent, present };

  Presence presence = Presence::unknown;
  bool on_standby = false;
  /// Set only for a server whose timeline does not reveal a failover. It is the server's start
  /// time, or empty if that cannot be read.
  std::optional<std::string> server_start;
  /// The slot's database, if that is not the connection's.
  std::string other_database;
  /// The process that holds the slot, as `describe_process` words it.
  std::string holder;

  bool is_present() const { return presence == Presence::present; }
  bool is_absent() const { return presence == Presence::absent; }
};

SlotLookup look_up_slot(Connection& connection, const std::string& slot);

/// "process 7", with its application, user and address as far as this role may see them.
std::string describe_process(Connection& connection, const std::string& pid);

/// All slots of a server, in the order of their names. Text is in UTF-8.
struct SlotList {
  std::vector<Slot> slots;
  /// Distinguishes this server from all others, including its own standbys.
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
