#include "walcat/pg/client/watchdog.hpp"

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/pg/client/session.hpp"

namespace walcat::pg {
namespace {

using namespace std::chrono_literals;

// A probe's result counts only after this time, so that an answer that is on its way can arrive
// first.
constexpr Duration time_for_a_verdict = 1s;

// The role is compared too, because another server at the address may have a process with that ID.
constexpr const char* process_query = R"(
  SELECT wait_event_type, wait_event FROM pg_stat_activity
  WHERE pid = {} AND pid <> pg_backend_pid() AND usename = session_user)";

/// Whether the server is alive, although a connection attempt got no answer. A server that asks for
/// no password stays silent while a new session waits for a lock on the catalog. But it refuses an
/// invalid parameter before it takes such locks, so this sends one.
bool rejects_connections(Parameters parameters, Waiter& waiter) {
  parameters.keywords.emplace_back("replication", "walcat is testing whether the server answers");
  try {
    open_helper_connection(parameters, waiter);
    return true;
  } catch (const Error& error) {
    return error.kind() == ErrorKind::server;
  }
}

}  // namespace

Watchdog::Watchdog(Parameters parameters, int pid)
    : parameters_(std::move(parameters)), pid_(pid) {}

void Watchdog::check(Instant now) {
  if (std::exchange(contact_, false)) {
    prober_ = {};
    verdict_ = {};
    silent_since_ = now;
    next_check_ = now + timeouts::scaled(timeouts::silence + timeouts::between_probes);
    if (std::exchange(warned_, false)) log::info("the server answers again");
  }
  if (now < next_check_) return;
  next_check_ = now + time_for_a_verdict;
  if (!verdict_.valid()) {
    start_probe();
  } else if (verdict_.wait_for(0s) == std::future_status::ready) {
    conclude(verdict_.get(), now);
  }
}

void Watchdog::start_probe() {
  std::packaged_task task{probe};
  verdict_ = task.get_future();
  prober_ = std::jthread{std::move(task), parameters_, pid_};
}

void Watchdog::conclude(const Verdict& verdict, Instant now) {
  const std::string text = fmt::format("the server has been silent for {}, and {}",
                                       readable_duration(now - silent_since_), verdict.reason);
  if (verdict.lost) throw Error{ErrorKind::disconnected, text};
  if (!std::exchange(warned_, true)) log::warn("{}; waiting for it", text);
  // A session that is stuck at its start stays on the server after we disconnect, so probe less
  // often.
  next_check_ =
      now + (verdict.let_in ? timeouts::scaled(timeouts::between_probes) : now - silent_since_);
}

Watchdog::Verdict Watchdog::probe(const std::stop_token& stop, const Parameters& parameters,
                                  int pid) {
  Waiter waiter{stop};
  try {
    Connection connection = open_helper_connection(parameters, waiter);
    if (!connection.takes_sql()) return {.reason = "its version cannot say why"};
    const Result row = connection.query(
        session::as_replicating_role + fmt::format(process_query, pid), "look for the process");
    if (row.rows() == 0)
      return {true, fmt::format("its process {} for this connection is gone", pid)};

    const std::string event = row.value("wait_event");
    if (event == "ClientRead" || event == "ClientWrite" || event == "WalSenderWriteData") {
      return {true, fmt::format("its process {} is waiting for us", pid)};
    }
    return {false,
            fmt::format("its process {} is still there ({})", pid,
                        event.empty() ? "working" : row.value("wait_event_type") + ": " + event)};
  } catch (const Error& error) {
    // A server that turns us away is alive, and may only be busy.
    const bool lost =
        error.kind() == ErrorKind::disconnected && !rejects_connections(parameters, waiter);
    return {.lost = lost,
            .reason = "a new connection fails: " + printable(error.what()),
            .let_in = false};
  }
}

}  // namespace walcat::pg
