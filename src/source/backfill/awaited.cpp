#include "walcat/source/backfill/awaited.hpp"

#include <fmt/format.h>

namespace walcat::source::backfill {

std::string Awaited::wait(pg::Connection& connection) const {
  using namespace std::chrono_literals;
  for (const Instant deadline = Clock::now() + 200ms; !empty();) {
    const catalog::Xid xid = unfinished(catalog::Visibility::parse(
        connection.query("SELECT txid_current_snapshot() AS snapshot", "take a snapshot")
            .value("snapshot")));
    if (xid == 0) break;
    if (Clock::now() >= deadline)
      return fmt::format(
          "transaction {} may have written to it, and has yet to end or to become visible", xid);
    connection.waiter().await({.deadline = Clock::now() + 5ms});
  }
  return {};
}

}  // namespace walcat::source::backfill
