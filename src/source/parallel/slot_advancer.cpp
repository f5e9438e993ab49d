#include "walcat/source/parallel/slot_advancer.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"

namespace walcat::source::parallel {
namespace {

// A slot that someone else has moved is left where it is, so that the gap can be seen.
constexpr const char* advance_query = R"(
  SELECT nullif(active_pid, pg_backend_pid()) AS other, confirmed_flush_lsn AS found,
         CASE WHEN confirmed_flush_lsn = '{1}' AND confirmed_flush_lsn < '{2}'
                   AND nullif(active_pid, pg_backend_pid()) IS NULL
              THEN (pg_replication_slot_advance(slot_name, '{2}')).end_lsn END AS advanced
  FROM pg_replication_slots WHERE slot_name = {0})";

}  // namespace

bool SlotAdvancer::poll() {
  using namespace std::chrono_literals;
  const Instant now = Clock::now();
  if (now < next_poll_ && (is_asking_ || target_ <= confirmed_)) return false;
  if (!is_asking_) ask();
  next_poll_ = now + 10ms;
  if (!connection_.read_socket()) throw connection_.loss("advance the slot");
  const std::optional<pg::Result> row = connection_.finish(at_once);
  if (!row) {
    connection_.check_liveness();
    return false;
  }
  take(*row);
  next_poll_ = target_ > confirmed_ ? now : now + 1s;
  return true;
}

void SlotAdvancer::finish(Instant deadline) {
  while (is_asking_ || target_ > confirmed_) {
    if (!is_asking_) ask();
    const std::optional<pg::Result> row = connection_.finish(deadline);
    if (!row) throw Error{ErrorKind::disconnected, "the server did not advance the slot in time"};
    take(*row);
  }
}

void SlotAdvancer::ask() {
  if (target_ > confirmed_) log::debug("advancing to {} (slot {})", target_.text(), slot_);
  connection_.begin(
      fmt::format(advance_query, connection_.quote(slot_), confirmed_.text(), target_.text()));
  is_asking_ = true;
}

void SlotAdvancer::take(const pg::Result& row) {
  is_asking_ = false;
  const auto failure = [&](const std::string& text) {
    return Error{connection_.is_open() ? ErrorKind::jobs_failed : ErrorKind::disconnected, text};
  };
  if (!row.succeeded()) throw failure("could not advance the slot: " + row.error_message());
  if (row.rows() == 0) throw failure("the slot has been dropped");
  if (const std::string other = row.value("other"); !other.empty())
    throw failure(fmt::format("another reader, process {}, has taken the slot", other));
  if (row.lsn("found") != confirmed_)
    throw failure("another reader has moved the slot to " + row.value("found"));
  confirmed_ = std::max(confirmed_, row.lsn("advanced"));
}

}  // namespace walcat::source::parallel
