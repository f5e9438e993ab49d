#include "walcat/source/backfill/session.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/pg/client/helper_connection.hpp"

namespace walcat::source::backfill {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_connection = 10s;
constexpr Duration longest_wait_for_visibility = 200ms;

}  // namespace

pg::Connection& Session::connection() {
  if (connection_) return *connection_;
  pg::Connection& opened = connection_.emplace(pg::open_helper_connection(parameters_, waiter()));
  opened_ = Clock::now();
  opened.use_server_encoding();
  return opened;
}

void Session::renew() {
  if (connection_ &&
      (Clock::now() > opened_ + longest_connection || connection_->bytes_waiting() > 0))
    disconnect();
}

change::Xid Session::await_visibility(std::span<const change::Xid> xids) {
  for (const Instant deadline = Clock::now() + longest_wait_for_visibility; !xids.empty();) {
    const auto visibility = change::Visibility::parse(
        connection()
            .query("SELECT txid_current_snapshot() AS snapshot", "take a snapshot")
            .value("snapshot"));
    const auto unseen =
        std::ranges::find_if(xids, [&](change::Xid xid) { return !visibility.has_finished(xid); });
    if (unseen == xids.end()) break;
    if (Clock::now() >= deadline) return *unseen;
    waiter().await({.deadline = Clock::now() + 5ms});
  }
  return 0;
}

std::string not_visible_yet(change::Xid xid) {
  return fmt::format("transaction {} has written to it, and has yet to end or to become visible",
                     xid);
}

}  // namespace walcat::source::backfill
