#include "walcat/stream/job.hpp"

#include <functional>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/kafka/destination.hpp"
#include "walcat/pg/slot_actions.hpp"
#include "walcat/report/log.hpp"
#include "walcat/stream/streamer.hpp"

namespace walcat::stream {
namespace {

#ifdef WALCAT_KAFKA
/// Taking a stream over fences whoever has it, so a run that could not go on must not get that far.
kafka::Approval vet_takeover(const std::string& slot, const std::optional<SlotSettings>& new_slot,
                             const StreamSettings& settings, pg::Connector& connector) {
  Link link = open_link(connector);
  const ServerView server{.system = link.system,
                          .slot = pg::read_slot_state(link.connection, slot)};
  if (new_slot || server.slot.presence == pg::SlotState::Presence::present) {
    Preparation{slot, settings.output, settings, connector}.route_for(
        link.connection, kind_of(server.slot, new_slot.value_or(SlotSettings{}), link.connection));
  }
  if (!settings.loop && !server.slot.holder.empty()) {
    throw Error{ErrorKind::slot_busy, fmt::format("replication slot \"{}\" is active", slot),
                server.slot.holder};
  }
  return [settings, server, new_slot](const sink::Source& found) {
    if (found.place.cluster == server.system.cluster) return;
    Admission admission{settings, found};
    if (new_slot && server.slot.presence == pg::SlotState::Presence::absent && !settings.snapshot) {
      admission.check_new_slot(server, new_slot->plugin_or_default());
      return;
    }
    admission.check_cluster(server);
    admission.plan(server);
  };
}
#endif

sink::SinkMaker sink_maker(const std::string& slot,
                           [[maybe_unused]] const std::optional<SlotSettings>& new_slot,
                           const StreamSettings& settings,
                           [[maybe_unused]] pg::Connector& connector,
                           [[maybe_unused]] Waiter& waiter) {
  if (!settings.kafka) {
    return [&] {
      return sink::make_sink(slot, settings,
                             std::bind_front(line_openings, settings.output.format));
    };
  }
#ifdef WALCAT_KAFKA
  return kafka::sink_maker(
      slot, settings, *settings.kafka,
      settings.exactly_once ? vet_takeover(slot, new_slot, settings, connector) : nullptr, waiter);
#else
  throw Error{ErrorKind::refused, "--kafka is not available: walcat was built without librdkafka",
              "Install librdkafka 2.0 or later with its headers, and build again."};
#endif
}

/// False if the sink has taken back what it was given, and a new one should go on.
bool runs_to_its_end(Streamer& streamer, std::optional<Link> link, bool loop) {
  try {
    streamer.run(std::move(link));
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::rolled_back || !loop) throw;
    report::log_error(error);
    return false;
  }
}

void run(const std::string& slot, const std::optional<SlotSettings>& new_slot,
         const StreamSettings& settings, Preparation& preparation, pg::Connector& connector,
         Waiter& waiter) {
  // First, so that an unusable output leaves no new slot behind.
  Monitor monitor{slot, settings};
  const sink::SinkMaker make_sink = sink_maker(slot, new_slot, settings, connector, waiter);
  std::optional<Streamer> streamer;
  streamer.emplace(slot, make_sink(), settings, preparation, connector, monitor, waiter);

  std::optional<Link> link = open_link(connector);
  if (new_slot) {
    if (settings.snapshot) {
      streamer->create_with_snapshot(*link, *new_slot);
    } else {
      streamer->create(*link, *new_slot);
    }
    link->system = pg::identify_system(link->connection);  // The WAL has grown.
  }

  // All that a streamer knows of positions is void after a rollback, so it starts as a new run
  // does.
  while (!runs_to_its_end(*streamer, std::exchange(link, std::nullopt), settings.loop)) {
    streamer.reset();
    if (waiter.stop_requested()) return;
    log::info("starting again from the last commit in {} seconds", timeouts::retry.count());
    try {
      waiter.set_grace({});
      waiter.await({.deadline = Clock::now() + timeouts::scaled(timeouts::retry)});
      streamer.emplace(slot, make_sink(), settings, preparation, connector, monitor, waiter);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::interrupted) throw;
      return;
    }
  }
}

}  // namespace

void create_and_stream(const std::string& slot, const OutputSettings& output,
                       const std::optional<SlotSettings>& new_slot,
                       const std::optional<StreamSettings>& settings, pg::Connector& connector,
                       Waiter& waiter) {
  Preparation preparation{slot, output, settings, connector};
  if (!settings) {
    Link link = open_link(connector);
    if (!new_slot) return;
    preparation.before_creating(link.connection, *new_slot);
    pg::create_slot(link.connection, connector, slot, *new_slot);
    return;
  }

  try {
    run(slot, new_slot, *settings, preparation, connector, waiter);
  } catch (const Error& error) {
    // A run with a job to finish has one status for being stopped, however early that was.
    const bool has_job = settings->ends_with_backlog() || settings->snapshot;
    if (error.kind() != ErrorKind::interrupted || !has_job) throw;
    throw Error{ErrorKind::refused, "stopped before streaming began"};
  }
}

}  // namespace walcat::stream
