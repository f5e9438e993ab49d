#include "walcat/pg/replication/creation_wait.hpp"

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/catalog/slot.hpp"

namespace walcat::pg {
namespace {

constexpr std::chrono::seconds quiet_time{3};

// This leaves out the transaction's query, which may hold secrets.
constexpr const char* awaited_transaction = R"(
  SELECT on_standby, w.transactionid AS xid, h.pid, p.gid, a.datname, a.state,
         extract(epoch FROM now() - coalesce(a.xact_start, p.prepared))::int AS age
  FROM pg_is_in_recovery() on_standby
  LEFT JOIN pg_locks w ON w.pid = {} AND w.locktype = 'transactionid' AND NOT w.granted
  LEFT JOIN pg_locks h ON h.transactionid = w.transactionid AND h.mode = 'ExclusiveLock'
  LEFT JOIN pg_stat_activity a ON a.pid = h.pid
  LEFT JOIN pg_prepared_xacts p ON p.transaction = w.transactionid)";

struct Blocker {
  std::string xid;
  std::string description = "open transactions to end";
};

Blocker find_blocker(Connection& other, int pid) {
  const Result row =
      other.query(fmt::format(awaited_transaction, pid), "look for open transactions");
  if (row.is_true("on_standby")) {
    return {.description =
                "the primary's open transactions to end; if it has none, run SELECT "
                "pg_log_standby_snapshot() there"};
  }
  const std::string xid = row.value("xid");
  if (xid.empty()) return {};
  std::string whose = row.value("pid").empty() ? fmt::format("prepared as \"{}\"", row.value("gid"))
                                               : describe_process(other, row.value("pid"));
  if (const auto database = row.value("datname"); !database.empty()) {
    whose += fmt::format(", database \"{}\"", database);
  }
  if (const auto state = row.value("state"); !state.empty()) whose += ", " + state;
  if (const auto age = row.number<int>("age")) {
    whose += ", open for " + readable_duration(std::chrono::seconds{*age});
  }
  return {xid, fmt::format("transaction {} to end: {}", xid, printable(whose))};
}

}  // namespace

Result execute_creation(Connection& connection, Connector& connector, const std::string& command) {
  connection.begin(command);
  std::optional<Connection> other;
  std::optional<std::string> told;
  for (bool can_ask = true;;) {
    if (auto result = connection.finish(can_ask ? Clock::now() + quiet_time : never)) {
      return *std::move(result);
    }
    Blocker blocker;
    try {
      blocker =
          find_blocker(other ? *other : other.emplace(connector.second("see what it waits for")),
                       PQbackendPID(connection.handle()));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      log::debug("{}", error.what());
      can_ask = false;
    }
    if (!told || (!blocker.xid.empty() && blocker.xid != told)) {
      log::info("creating the slot waits for {}", blocker.description);
      told = blocker.xid;
    }
  }
}

}  // namespace walcat::pg
