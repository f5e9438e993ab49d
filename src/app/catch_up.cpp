#include "walcat/app/catch_up.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::app {
namespace {

namespace parallel = source::parallel;
using namespace std::chrono_literals;

/// Why jobs could not give the walsender's output; empty if they could.
std::string obstacle_to_jobs(const DecodePlan& decoding, const pg::SlotLookup& slot,
                             int server_version) {
  if (!has_decoding_repairs(server_version)) return fmt::format("it needs {}", repaired_releases);
  if (!slot.is_present()) return "this role may not read pg_replication_slots";
  if (slot.two_phase) return "a copy of the slot would not decode prepared transactions";
  if (const std::string_view option = decoding.boundaries.streaming_option; !option.empty())
    return fmt::format("with option \"{}\", transactions are streamed while they are open", option);
  if (!decoding.boundaries.known()) {
    return fmt::format("walcat cannot tell where the transactions of plugin \"{}\" end",
                       decoding.plugin_name);
  }
  if (!decoding.boundaries.repeatable) {
    return fmt::format("the raw output of plugin \"{}\" differs from connection to connection",
                       decoding.plugin_name);
  }
  for (const plugin::Option& option : decoding.request.options) {
    if (!option.value && !decoding.plugin->is_flag(option))
      return fmt::format("option \"{}\" has no value", printable(option.name));
  }
  return {};
}

}  // namespace

void CatchUp::note_connection(pg::ReplicationConnection& replication) {
  is_far_behind_ = false;
  look_ = {};
  if (!started_) return;
  if (pg::has_crashed_since(replication.connection, started_->replication)) {
    log::warn("the server has crashed while jobs were decoding; going on without them");
    crash_before_ = replication.system.wal_end;
  }
  note_end(replication.connection);
}

std::optional<parallel::Settings> CatchUp::plan(pg::ReplicationConnection& replication,
                                                const pg::SlotLookup& slot,
                                                const DecodePlan& decoding, Lsn position) {
  pg::Connection& connection = replication.connection;
  const std::string obstacle = obstacle_to_jobs(decoding, slot, connection.server_version());
  if (context_.settings.jobs == 0) {
    if (obstacle.empty())
      suggest_jobs(rest_of({.begin = slot.confirmed, .end = replication.system.wal_end}, position));
    return std::nullopt;
  }
  is_possible_ = obstacle.empty() && !context_.settings.temporary;
  if (!obstacle.empty()) {
    decline(obstacle);
    return std::nullopt;
  }
  // The walsender has the usual words for a busy slot, and is quicker to finish a stop.
  const bool is_busy = slot.active() && slot.holder_pid != replication.backend.pid;
  if (is_busy || context_.waiter.stop_requested() || position < crash_before_) return std::nullopt;

  waits_for_standbys_ = slot.failover && !slot.on_standby;
  std::optional<parallel::Settings> settings;
  try {
    const parallel::Range backlog =
        parallel::measure_backlog(connection, context_.slot, waits_for_standbys_);
    settings = plan_for(connection, rest_of(backlog, position));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::server || !connection.is_open()) throw;
    decline(error.what());
    wait_longer();
  }
  if (!settings) return std::nullopt;
  settings->confirmed = slot.confirmed;
  settings->limit = limit();
  settings->requires_publications = !decoding.request.publications.empty();
  for (const auto& [name, value] : decoding.request.options)
    settings->options.push_back({name, value.value_or("true")});
  return settings;
}

std::optional<parallel::Settings> CatchUp::plan_for(pg::Connection& connection,
                                                    const parallel::Range& rest) {
  const parallel::BacklogVerdict verdict = parallel::check_backlog(rest);
  if (verdict == parallel::BacklogVerdict::too_short) {
    log::debug("a backlog of {} needs no jobs", readable_size(rest.size()));
    return std::nullopt;
  }
  if (verdict == parallel::BacklogVerdict::restart_too_old) {
    decline(fmt::format("the slot's restart_lsn is {} behind it, which each job would read again",
                        readable_size(rest.reread())));
    return std::nullopt;
  }
  const parallel::Capacity room = parallel::find_capacity(connection);
  const std::size_t jobs = std::min({context_.settings.jobs, room.by_slots, room.by_connections});
  const std::string shortage = fmt::format(
      "too few {} are free", jobs == room.by_slots ? "replication slots" : "connections");
  if (jobs == 0) {
    decline(shortage);
    wait_longer();
    return std::nullopt;
  }
  if (jobs < context_.settings.jobs)
    log::info("using {} of {} jobs: {}", jobs, context_.settings.jobs, shortage);
  log::debug("decoding a backlog of {} with {} job{}", readable_size(rest.size()), jobs,
             jobs == 1 ? "" : "s");
  last_reason_.clear();
  return parallel::Settings{.jobs = jobs,
                            .parameters = context_.connector.ordinary_parameters(),
                            .session = pg::session::read(connection),
                            .temp_file_limit = room.temp_file_limit,
                            .slot = context_.slot,
                            .waits_for_standbys = waits_for_standbys_,
                            .begin = rest.begin};
}

// What the end position lets through depends on the walsender's own keepalives and LSNs. So the
// jobs stop just short of it.
Lsn CatchUp::limit() const {
  Lsn limit = engine_.drain_end();
  if (const Lsn end = context_.settings.end; end && (!limit || end <= limit))
    limit = Lsn{end.value() - 1};
  return parallel::cut_before(limit);
}

parallel::Range CatchUp::rest_of(parallel::Range backlog, Lsn position) const {
  backlog.begin = std::max(backlog.begin, position);
  if (engine_.drain_end() || context_.settings.end) backlog.end = std::min(backlog.end, limit());
  return backlog;
}

void CatchUp::note_start(const pg::ReplicationConnection& replication, int lead) {
  started_ = {replication.backend, lead};
}

void CatchUp::note_failure(const Error& error) {
  log::warn("going on without --jobs: {}", error.what());
  context_.monitor.meter().count(&report::StreamStats::fallbacks);
  failed_at_ = engine_.received();
  wait_longer();
}

void CatchUp::note_end(pg::Connection& replication) {
  if (!started_) return;
  replication.finish();  // An advance may still be under way.
  parallel::remove_job_slots(replication, context_.slot, started_->lead);
  started_.reset();
}

bool CatchUp::is_worth_a_reconnect(const std::function<bool()>& is_copying) {
  if (!is_possible_ || is_far_behind_) return is_far_behind_;
  if (is_ready(look_)) {
    try {
      const parallel::Range rest = rest_of(look_.get(), engine_.received());
      // A reconnect could cost a table's copy its progress.
      is_far_behind_ = parallel::is_worth_a_reconnect(rest) && rest.restart >= failed_at_ &&
                       rest.begin >= crash_before_ && !is_copying();
    } catch (const Error& error) {
      log::debug("{}", error.what());
      wait_longer();
    }
  } else if (!look_.valid() && Clock::now() >= next_look_) {
    if (!worker_) worker_.emplace(looked_);
    next_look_ = Clock::now() + timeouts::scaled(timeouts::behind);
    look_ = worker_->submit([parameters = context_.connector.ordinary_parameters(),
                             slot = context_.slot, waits = waits_for_standbys_](Waiter& waiter) {
      pg::Connection connection = pg::open_helper_connection(parameters, waiter);
      return parallel::measure_backlog(connection, slot, waits);
    });
  }
  return is_far_behind_;
}

// A plain run says no more than pg_recvlogical would.
void CatchUp::suggest_jobs(const parallel::Range& rest) {
  constexpr std::uint64_t far = std::uint64_t{1} << 30U;
  if (rest.size() <= far || context_.settings.is_plain_run() || std::exchange(has_suggested_, true))
    return;
  log::info(
      "the backlog is {}; --jobs=2 would decode it on two connections, which is usually faster",
      readable_size(rest.size()));
}

void CatchUp::decline(const std::string& reason) {
  if (std::exchange(last_reason_, reason) != reason)
    log::info("going on without --jobs: {}", reason);
}

void CatchUp::wait_longer() {
  pause_ = std::clamp<Duration>(2 * pause_, 1min, 1h);
  next_look_ = Clock::now() + timeouts::scaled(pause_);
}

}  // namespace walcat::app
