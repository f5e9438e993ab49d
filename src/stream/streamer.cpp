#include "walcat/stream/streamer.hpp"

#include <cstdlib>

#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/signals.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/copy_stream.hpp"
#include "walcat/pg/slot_actions.hpp"
#include "walcat/pg/stray_aborts.hpp"
#include "walcat/report/log.hpp"
#include "walcat/stream/founder.hpp"

namespace walcat::stream {
namespace {

using Presence = pg::SlotState::Presence;

constexpr const char* unconfirmed_warning =
    "stopped before all output was confirmed; the next run may repeat some";

/// If not, START_REPLICATION will say why.
bool looks_usable(const pg::SlotState& slot) {
  if (slot.presence != Presence::present) return slot.presence == Presence::unknown;
  return !slot.plugin.empty() && slot.other_database.empty() && slot.invalidation.empty() &&
         !(slot.synchronized && slot.on_standby) && slot.confirmed;
}

}  // namespace

Streamer::Streamer(std::string slot, std::unique_ptr<sink::Sink> sink,
                   const StreamSettings& settings, Preparation& preparation,
                   pg::Connector& connector, Monitor& monitor, Waiter& waiter)
    : slot_(std::move(slot)),
      settings_(settings),
      preparation_(preparation),
      connector_(connector),
      waiter_(waiter),
      delivery_(std::move(sink), settings, monitor, waiter),
      admission_(settings, delivery_.sink().checkpoint()),
      catalog_(connector) {}

void Streamer::create(Link& link, const SlotSettings& new_slot) {
  if (settings_.has_own_options) {
    const ServerView server = look_at(link);
    if (server.slot.presence != Presence::present) {
      sink::require_creatable(settings_);
      if (settings_.exactly_once) admission_.check_new_slot(server, new_slot.plugin_or_default());
    }
  }
  preparation_.before_creating(link.connection, new_slot);
  pg::create_slot(link.connection, connector_, slot_, new_slot);
}

void Streamer::create_with_snapshot(Link& link, const SlotSettings& new_slot) {
  if (link.connection.server_version() < since::slot_copies) {
    throw Error{ErrorKind::refused,
                "--snapshot needs PostgreSQL 12 or later, which can copy a slot"};
  }
  try {
    Founder founder{slot_, new_slot, settings_, connector_, delivery_, link};
    if (const auto source = founder.run(preparation_)) admission_.begin_after_snapshot(*source);
  } catch (const Error& error) {
    wind_down(/*failed=*/true);
    if (error.kind() != ErrorKind::interrupted) throw;
    throw Error{ErrorKind::refused,
                "interrupted: the snapshot is incomplete, and the next run begins it again"};
  }
}

void Streamer::run(std::optional<Link> first) {
  // A script takes status 0 from a drain to mean that it has everything.
  if (!settings_.ends_with_backlog()) set_status_of_forced_exit(EXIT_SUCCESS);
  std::optional<Error> failure;
  try {
    if (first && settings_.ends_with_backlog()) {
      delivery_.relay().drain_to(pg::end_of_backlog(first->connection, first->system));
    }
    stream_to_the_end(std::move(first));
  } catch (const Error& error) {
    failure = error;
  }
  wind_down(failure.has_value());

  // By now a reader is free to go.
  if (const auto& late = delivery_.failure(); late && late->kind() != ErrorKind::reader_gone) {
    if (!failure || failure->kind() == ErrorKind::disconnected) failure = late;
    if (late->kind() == ErrorKind::write && !settings_.exactly_once &&
        delivery_.repeats_delivered()) {
      log::warn(unconfirmed_warning);
    }
  }

  // A terminal's Ctrl-C also ends the reader, and that is no failure.
  const bool expected =
      failure && waiter_.stop_requested() &&
      (failure->kind() == ErrorKind::reader_gone || failure->kind() == ErrorKind::interrupted);
  if (failure && !expected) throw Error{*failure};
  report_ending();
}

void Streamer::wind_down(bool failed) {
  if (failed) delivery_.lose_patience();
  if (!waiter_.stop_requested()) delivery_.flush();
  delivery_.close();
}

void Streamer::stream_to_the_end(std::optional<Link> link) {
  do {
    const bool last_try = waiter_.stop_requested() || !settings_.loop;
    try {
      waiter_.set_grace(delivery_.unconfirmed() ? stop_grace : Duration{});
      delivery_.recover([this] { require_valid_slot(); });
      if (!link) link.emplace(open_link(connector_));
      const Session::Ending ending = stream_once(*link);
      if (settings_.temporary) drop_temporary_slot(link->connection, ending);
      if (ending == Session::Ending::finished) return;
      link.reset();
      delivery_.meter().end_stream();
      await_movement();
    } catch (const Error& error) {
      link.reset();
      delivery_.meter().end_stream();
      if (!may_retry(error)) throw;
      report::log_error(error);
      if (waiter_.stop_requested() && last_try) return;
      if (last_try) throw Error{ErrorKind::disconnected, "disconnected"};
      if (!waiter_.stop_requested()) rest();
    }
  } while (worth_another_try());
}

Session::Ending Streamer::stream_once(Link& link) {
  const ServerView server = look_at(link);
  admission_.check_cluster(server);
  crash_guard_.check(link, std::max(delivery_.positions().received(), server.slot.confirmed),
                     server.slot.plugin);
  if (!looks_usable(server.slot)) {
    // In a list of hosts, the slot may be usable on the primary.
    if (server.slot.on_standby) connector_.seek_primary();
    log::debug("starting log streaming at {} (slot {})", settings_.start.text(), slot_);
    pg::CopyStream doomed{link.connection, slot_, settings_.start, settings_.output.options};
    while (!doomed.receive()) waiter_.await(doomed.watch());
    throw Error{ErrorKind::server, "the slot changed while streaming was being started"};
  }

  const Route route = preparation_.before_streaming(link.connection, server.slot);
  const Admission::Plan plan = admission_.plan(server);
  const Lsn requested = plan.resumption.requested;
  log::debug("starting log streaming at {} (slot {})", requested.text(), slot_);
  pg::CopyStream copy{link.connection, slot_, requested, route.options,
                      !route.publications.empty()};
  try {
    return stream_from(copy, link, server, route, plan);
  } catch (const Error& error) {
    // An error without a message is the server's orderly end.
    if (error.kind() == ErrorKind::disconnected && *error.what() != '\0')
      note_sudden_end(link, copy, route);
    throw;
  }
}

void Streamer::note_sudden_end(const Link& link, const pg::CopyStream& copy, const Route& route) {
  crash_guard_.note_sudden_end(link, copy.bytes_received());
  // With --no-loop we do not reconnect to see whether the server crashed, and the next run could
  // crash it again.
  if (!settings_.loop && !settings_.has_own_options && !link.connection.is_open() &&
      pg::suffers_from_stray_aborts(link.connection.server_version(), route.plugin)) {
    log::write(log::Level::warning,
               "decoding may have crashed the server; see its log before you start again",
               pg::cure_for_stray_aborts);
  }
}

Session::Ending Streamer::stream_from(pg::CopyStream& copy, Link& link, ServerView server,
                                      const Route& route, Admission::Plan plan) {
  if (settings_.exactly_once) {
    // Until now someone else could move the slot, and the server would skip ahead in silence.
    pg::Connection second = connector_.second("check the slot's position");
    server.slot = pg::read_slot_state(second, slot_);
    plan = admission_.plan(server);
  }
  log::debug("streaming initiated");
  if (!plan.warning.empty()) log::warn("{}", plan.warning);

  admission_.commit(plan, server);
  waiter_.set_grace(stop_grace);
  delivery_.note_confirmed(server.slot.confirmed);
  delivery_.relay().resume(plan.resumption, route, translator_for(route, link.connection),
                           Clock::now());
  const Lsn goal = delivery_.relay().goal();
  delivery_.meter().begin_stream(std::max(delivery_.positions().received(), server.slot.confirmed),
                                 goal ? goal : server.system.wal_end, Clock::now());
  delivery_.monitor().follow(connector_);
  return Session{copy, delivery_, catalog_, slot_, settings_, waiter_}.run();
}

ServerView Streamer::look_at(Link& link) {
  if (const Lsn received = delivery_.positions().received()) admission_.advance(received);
  ServerView server{.system = link.system, .slot = pg::read_slot_state(link.connection, slot_)};
  if (admission_.timeline_changed(link.system)) {
    server.switch_points = pg::read_switch_points(link.connection, link.system.timeline);
  }
  return server;
}

plugin::Translator* Streamer::translator_for(const Route& route, const pg::Connection& connection) {
  if (route.way == Route::Way::untouched) return nullptr;
  catalog_.disconnect();
  if (pipeline_ && pipeline_->plugin() == route.plugin) return &pipeline_->entrance();
  return &pipeline_
              .emplace(route, settings_.output, connection.server_version(),
                       connection.server_encoding(), catalog_, delivery_.relay().outlet())
              .entrance();
}

void Streamer::drop_temporary_slot(pg::Connection& connection, Session::Ending ending) const {
  if (ending == Session::Ending::stalled) {
    throw Error{ErrorKind::refused,
                "the output has stalled, and a temporary slot cannot wait for it",
                "With --stall-timeout=0 walcat keeps its connection, and the server its WAL."};
  }
  // The server would do it too, but only some time after we have gone.
  if (connection.is_idle()) pg::drop_slot(connection, slot_, /*if_exists=*/true);
}

void Streamer::rest() {
  log::info("disconnected; waiting {} seconds to try again", timeouts::retry.count());
  delivery_.sink().check_claim();  // That may be why the slot is busy.
  delivery_.idle_until(Clock::now() + timeouts::scaled(timeouts::retry));
}

void Streamer::await_movement() {
  log::warn("the output has stalled; disconnected until it moves");
  delivery_.await_movement([this] { require_valid_slot(); });
  if (!waiter_.stop_requested()) log::info("the output moves again; reconnecting");
}

void Streamer::require_valid_slot() {
  std::string reason;
  try {
    pg::Connection connection = connector_.second("check the slot");
    reason = pg::read_slot_state(connection, slot_).invalidation;
  } catch (const Error& error) {
    log::debug("{}", error.what());  // If it lasts, the next replication connection will say so.
  }
  if (reason.empty()) return;
  throw Error{
      ErrorKind::slot_invalidated,
      fmt::format("replication slot \"{}\" was invalidated while the output was stalled", slot_),
      reason};
}

bool Streamer::may_retry(const Error& error) const {
  const Advice advice = advise(error);
  if (!advice.retry || (advice.futile && settings_.has_own_options)) return false;
  // Neither a stop nor --no-loop waits for space.
  return error.kind() != ErrorKind::write || (settings_.loop && !waiter_.stop_requested());
}

bool Streamer::worth_another_try() const {
  // A stop gets one more connection, to finish its transaction and to confirm.
  return !waiter_.stop_requested() || (delivery_.unconfirmed() && !waiter_.out_of_time());
}

void Streamer::report_ending() {
  const Relay& relay = delivery_.relay();
  if (!waiter_.stop_requested()) {
    log::debug("end position {} reached by {}",
               settings_.end ? settings_.end.text() : "of the backlog",
               relay.end_reached_by().value_or(""));
    return;
  }
  log::debug("received interrupt signal, exiting");
  if (relay.in_transaction() && settings_.has_next_run()) {
    log::warn("stopped inside a transaction; the next run {}",
              settings_.exactly_once ? "completes it" : "sends it again, whole");
  }
  if (delivery_.repeats_whole_transactions() && !settings_.exactly_once) {
    log::warn(unconfirmed_warning);
  }
  const bool complete = relay.end_reached_by() && !delivery_.unconfirmed() &&
                        delivery_.has_delivered(/*durably=*/!settings_.peek);
  if (settings_.ends_with_backlog() && !complete) {
    throw Error{ErrorKind::refused, "stopped before the end of the backlog"};
  }
}

}  // namespace walcat::stream
