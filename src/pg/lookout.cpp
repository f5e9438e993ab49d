#include "walcat/pg/lookout.hpp"

#include <optional>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/helper_connection.hpp"

namespace walcat::pg {
namespace {

constexpr const char* wal_end_query =
    "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() "
    "ELSE pg_current_wal_flush_lsn() END AS wal_end";

void keep_looking(const std::stop_token& stop, const Parameters& parameters,
                  const std::function<void(Lsn)>& tell) {
  Waiter waiter{stop};
  std::optional<Connection> connection;
  bool failing = false;
  for (std::uint64_t round = 1; !waiter.stop_requested(); ++round) {
    try {
      if (!connection) connection = open_helper_connection(parameters, waiter);
      tell(connection->query(wal_end_query, "find the end of WAL").lsn("wal_end"));
      if (std::exchange(failing, false)) log::info("the lag is measured again");
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) return;
      tell(Lsn{});
      if (!std::exchange(failing, true))
        log::warn("cannot measure the lag: {}", printable(error.what()));
    }
    // A smart shutdown waits for every ordinary connection.
    if (failing || round % 10 == 0) connection.reset();
    waiter.wait({.deadline = Clock::now() + timeouts::scaled(failing ? timeouts::retry
                                                                     : std::chrono::seconds{1})});
  }
}

}  // namespace

std::jthread look_out(Parameters parameters, std::function<void(Lsn)> tell) {
  return std::jthread{keep_looking, std::move(parameters), std::move(tell)};
}

}  // namespace walcat::pg
