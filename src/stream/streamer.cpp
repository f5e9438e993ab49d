#include "walcat/stream/streamer.hpp"

#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/pg/copy_stream.hpp"
#include "walcat/pg/slot_actions.hpp"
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

void Streamer::create_with_snapshot(Link& link, const SlotSettings& new_slot) {
  if (link.connection.server_version() < since::slot_copies) {
    throw Error{ErrorKind::refused,
                "--snapshot needs PostgreSQL 12 or later, which can copy a slot"};
  }
  const Route route = preparation_.before_creating(link.connection, slot_, new_slot);
  try {
    Founder founder{slot_, new_slot, settings_, connector_, delivery_, link};
    if (const auto source = founder.run(route)) admission_.begin_after_snapshot(*source);
  } catch (const Error& error) {
    if (!waiter_.stop_requested()) delivery_.flush();
    delivery_.close();
    if (error.kind() != ErrorKind::interrupted) throw;
    throw Error{ErrorKind::refused,
                "interrupted: the snapshot is incomplete, and the next run begins it again"};
  }
}

void Streamer::run(std::optional<Link> first) {
  std::optional<Error> failure;
  try {
    if (first && (settings_.drain || settings_.peek)) {
      delivery_.relay().drain_to(pg::end_of_backlog(first->connection, first->system));
    }
    stream_to_the_end(std::move(first));
  } catch (const Error& error) {
    failure = error;
  }
  if (!waiter_.stop_requested()) delivery_.flush();
  delivery_.close();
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

void Streamer::stream_to_the_end(std::optional<Link> link) {
  do {
    const bool last_try = waiter_.stop_requested() || !settings_.loop;
    try {
      waiter_.set_grace(delivery_.unconfirmed() ? stop_grace : Duration{});
      delivery_.recover();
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
  ServerView server = look_at(link);
  admission_.check_cluster(server);
  if (!looks_usable(server.slot)) {
    // In a list of hosts, the slot may be usable on the primary.
    if (server.slot.on_standby) connector_.seek_primary();
    log::debug("starting log streaming at {} (slot {})", settings_.start.text(), slot_);
    pg::CopyStream doomed{link.connection, slot_, settings_.start, settings_.output.options};
    while (!doomed.receive()) waiter_.await(doomed.watch());
    throw Error{ErrorKind::server, "the slot changed while streaming was being started"};
  }

  const Route route = preparation_.before_streaming(link.connection, server.slot);
  Admission::Plan plan = admission_.plan(server);
  const Lsn requested = plan.resumption.requested;
  log::debug("starting log streaming at {} (slot {})", requested.text(), slot_);
  std::optional<pg::PublicationGuard> guard;
  if (!route.publications.empty()) guard.emplace(link.connection);
  pg::CopyStream copy{link.connection, slot_, requested, route.options, guard ? &*guard : nullptr};
  if (settings_.exactly_once) {
    // Until now someone else could move the slot, and the server would skip ahead in silence.
    pg::Connection second = connector_.ordinary();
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
  log::info("disconnected; waiting {} seconds to try again", retry_delay.count());
  delivery_.sink().check_claim();  // That may be why the slot is busy.
  delivery_.idle_until(Clock::now() + retry_delay);
}

void Streamer::await_movement() {
  log::warn("the output has stalled; disconnected until it moves");
  delivery_.await_movement();
  if (!waiter_.stop_requested()) log::info("the output moves again; reconnecting");
}

bool Streamer::may_retry(const Error& error) const {
  // A stop does not wait for space.
  return advise(error).retry && (!waiter_.stop_requested() || error.kind() != ErrorKind::write);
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
  // A script takes status 0 to mean that it has everything.
  if (relay.draining()) throw Error{ErrorKind::refused, "stopped before the end of the backlog"};
}

}  // namespace walcat::stream
