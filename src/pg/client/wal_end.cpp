#include "walcat/pg/client/wal_end.hpp"

#include <array>
#include <optional>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::pg {
std::string wal_end_sql(WalEnd kind) {
  constexpr std::array on_primary{"pg_current_wal_insert_lsn", "pg_current_wal_lsn",
                                  "pg_current_wal_flush_lsn"};
  return fmt::format("CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE {}() END",
                     on_primary.at(static_cast<std::size_t>(kind)));
}

void poll_wal_end(const std::stop_token& stop, const Parameters& parameters,
                  const std::function<void(Lsn)>& report) {
  const std::string query = fmt::format("SELECT {} AS wal_end", wal_end_sql(WalEnd::flushed));
  Waiter waiter{stop};
  std::optional<Connection> connection;
  bool failing = false;
  for (std::uint64_t round = 1; !waiter.stop_requested(); ++round) {
    try {
      if (!connection) connection = open_helper_connection(parameters, waiter);
      report(connection->query(query, "find the end of WAL").lsn("wal_end"));
      if (std::exchange(failing, false)) log::info("the lag is measured again");
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) return;
      report(Lsn{});
      if (!std::exchange(failing, true))
        log::warn("cannot measure the lag: {}", printable(error.what()));
    }
    // Disconnect now and then, because a smart shutdown waits for every ordinary connection.
    if (failing || round % 10 == 0) connection.reset();
    waiter.wait({.deadline = Clock::now() + timeouts::scaled(failing ? timeouts::retry
                                                                     : std::chrono::seconds{1})});
  }
}

}  // namespace walcat::pg
