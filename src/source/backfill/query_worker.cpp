#include "walcat/source/backfill/query_worker.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/pg/client/helper_connection.hpp"

namespace walcat::source::backfill {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_connection = 10s;
constexpr Duration longest_wait_for_visibility = 200ms;

}  // namespace

pg::Connection& QueryWorker::connection() {
  if (connection_) return *connection_;
  pg::Connection& opened = connection_.emplace(pg::open_helper_connection(parameters_, waiter()));
  opened_ = Clock::now();
  opened.use_server_encoding();
  return opened;
}

void QueryWorker::renew() {
  if (connection_ &&
      (Clock::now() > opened_ + longest_connection || connection_->bytes_waiting() > 0))
    disconnect();
}

change::Xid QueryWorker::await_visibility(const Awaited& awaited) {
  for (const Instant deadline = Clock::now() + longest_wait_for_visibility; !awaited.empty();) {
    const auto visibility = change::Visibility::parse(
        connection()
            .query("SELECT txid_current_snapshot() AS snapshot", "take a snapshot")
            .value("snapshot"));
    const change::Xid unseen = awaited.unfinished(visibility);
    if (unseen == 0 || Clock::now() >= deadline) return unseen;
    waiter().await({.deadline = Clock::now() + 5ms});
  }
  return 0;
}

std::string not_visible_yet(change::Xid xid) {
  return fmt::format(
      "transaction {} may have written to it, and has yet to end or to become visible", xid);
}

}  // namespace walcat::source::backfill
