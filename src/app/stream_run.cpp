#include "walcat/app/stream_run.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "walcat/app/registry.hpp"
#include "walcat/base/crc.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/pg/replication/diagnosis.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/source/parallel/parallel_source.hpp"
#include "walcat/source/replication/replication_source.hpp"

namespace walcat::app {
namespace {

using engine::Engine;

/// A run that ends with its backlog gives its memory back soon enough.
bool can_restart(const cli::StreamSettings& settings) {
  return !settings.is_plain_run() && !settings.temporary && !settings.ends_with_backlog();
}

bool looks_usable(const pg::SlotLookup& slot) {
  if (!slot.is_present()) return !slot.is_absent();
  return !slot.plugin.empty() && slot.other_database.empty() && slot.invalidation.empty() &&
         !(slot.synchronized && slot.on_standby) && slot.confirmed;
}

std::uint32_t checksum_of(const plugin::Options& options) {
  std::uint32_t crc = 0;
  for (const auto& [name, value] : options)
    crc = extend_crc(crc, fmt::format("{}={}\n", name, value.value_or("")));
  return crc;
}

void end_if_possible(pg::CopyStream& copy) {
  try {
    copy.end(never);
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
}

}  // namespace

source::StreamStart StreamRun::Attempt::start() const {
  return {.point = plan.point,
          .requested = plan.requested,
          .confirmed = server.slot.confirmed,
          .wal_end = server.system.wal_end,
          .has_boundaries = decoding.boundaries.known(),
          .indivisible = decoding.request.indivisible,
          .options = checksum_of(decoding.request.options),
          .server_version = server.system.version};
}

StreamRun::StreamRun(const Context& context, const sink::Destination& destination, Engine& engine,
                     Outlet output)
    : context_(context),
      settings_(context.settings),
      destination_(destination),
      engine_(engine),
      output_(output),
      planner_(resume_settings(settings_, destination.description), engine.stored_point()),
      catalog_(settings_.output.filter.is_strict, engine.states(), engine.stored_point(),
               speller_for(settings_.output, context.connector)),
      catch_up_(context, engine),
      open_transactions_(context),
      earliest_restart_(can_restart(settings_) ? at_once : never) {
  context.preflight.set_states(&engine.states());
  if (settings_.keeps_copy) catalog_.context().warnings.refuse_losses();
}

void StreamRun::create_slot(pg::ReplicationConnection& replication,
                            const pg::SlotSettings& new_slot) {
  const source::ServerView server = look_at(replication);
  // A backfill makes up for what was lost with the slot.
  const bool replaces = !server.slot.invalidation.empty() && server.slot.other_database.empty() &&
                        new_slot.if_not_exists && settings_.backfill.is_on &&
                        settings_.exactly_once && engine_.stored_point();
  const bool is_first_run = settings_.needs_new_slot && !engine_.stored_point();
  if (is_first_run && server.slot.is_present()) {
    throw Error{ErrorKind::refused,
                fmt::format("replication slot \"{}\" already exists, but was not made for {}",
                            context_.slot, destination_.description.name),
                "Another reader of the slot would miss changes, so give each destination its own. "
                "If the slot has no other reader, add --if-not-exists to take it over."};
  }
  if (!server.slot.is_present() || replaces) {
    // As pg_recvlogical does, a plain run creates its slot, and then waits for its output.
    if (!settings_.is_plain_run() || settings_.ends_with_backlog()) destination_.require_writable();
    if (settings_.exactly_once) planner_.check_new_slot(server, new_slot.plugin);
  }
  if (replaces) {
    log::info("replacing the invalidated slot \"{}\"", context_.slot);
    pg::drop_slot(replication.connection, context_.slot);
  }
  context_.preflight.before_creating(replication.connection);
  if (is_first_run) {
    // A point without a position tells a run after a crash that the slot is this destination's.
    pg::require_slot_name(context_.slot);
    const DecodePlan plan = context_.preflight.plan_for(replication.connection, server.slot);
    destination_.expect_lines(plan.line_shapes());
    engine_.store({.at = server.at(Lsn{}), .plugin = new_slot.plugin});
  }
  const pg::NewSlot made =
      pg::create_slot(replication.connection, context_.connector, context_.slot, new_slot);
  const auto& stored = engine_.stored_point();
  if (made.position || (stored && !stored->position())) announce_slot();
}

void StreamRun::announce_slot() const {
  if (!settings_.keeps_copy) return;
  log::write(log::Level::info,
             fmt::format("created replication slot \"{}\"; the server keeps WAL for it, even while "
                         "walcat is not running",
                         context_.slot),
             "When the copy is no longer needed, drop the slot: add --drop-slot to this command.");
}

void StreamRun::copy_snapshot(pg::ReplicationConnection& replication,
                              const pg::SlotSettings& new_slot) {
  if (!snapshot_) {
    auto snapshot =
        std::make_unique<SnapshotRun>(context_, engine_, destination_, replication, new_slot);
    if (!snapshot->begin(replication, catalog_, output_)) return;
    snapshot_ = std::move(snapshot);
  }
  planner_.begin_after_snapshot(snapshot_->run());
  announce_slot();
  drop_snapshot();
}

template <typename Read>
auto StreamRun::with_stream(pg::ReplicationConnection& replication, Lsn start,
                            const plugin::Request& request, const Read& read) {
  const std::string& slot = copy_of_slot_.empty() ? context_.slot : copy_of_slot_;
  pg::CopyStream copy{replication.connection, slot, start, request.options,
                      !request.publications.empty()};
  try {
    return read(copy);
  } catch (const Error& error) {
    // The catalog's connection can be the first to fail in a crash, with any kind of error. One
    // without a message is the server's orderly end.
    if (*error.what() != '\0') crash_guard_.note_sudden_end(replication, copy.bytes_received());
    throw;
  }
}

Engine::Ending StreamRun::run(pg::ReplicationConnection& replication) {
  pg::Connection& connection = replication.connection;
  catch_up_.note_connection(replication);
  if (!settings_.temporary) history_.note_server(connection);
  Attempt attempt{look_at(replication)};
  auto& [server, decoding, plan, handler] = attempt;
  planner_.check_cluster(server);
  crash_guard_.check(replication, std::max(engine_.progress().received, server.slot.confirmed),
                     server.slot.plugin, find_plugin(server.slot.plugin));
  copy_slot_if_busy(connection, server.slot);
  require_usable(connection, server.slot);

  decoding = context_.preflight.before_streaming(connection, server.slot);
  plan = planner_.plan(server);
  if (settings_.peek && !plan.warning.empty()) {
    throw Error{ErrorKind::refused,
                "the slot's reader has taken the rest of the changes while the peek was waiting",
                "Send the output to a file, or add --stall-timeout=0 to keep the connection."};
  }
  if (check_history(replication, attempt)) return Engine::Ending::restart;
  if (decoding.mode != DecodePlan::Mode::untouched) prepare_handler(replication, attempt);
  if (const auto jobs = copy_of_slot_.empty()
                            ? catch_up_.plan(replication, server.slot, decoding, plan.requested)
                            : std::nullopt) {
    const Engine::Ending ending = run_jobs(replication, *jobs, attempt);
    if (ending != Engine::Ending::restart) return ending;
    engine_.recover();
    replication.system = pg::identify_system(connection);
    server = look_at(replication);
    require_usable(connection, server.slot);
    plan = planner_.plan(server);
  }
  const Engine::Ending ending = run_walsender(replication, attempt);
  // The server would do it too, but only some time after we have gone.
  if (!copy_of_slot_.empty() && connection.is_idle()) pg::drop_slot(connection, copy_of_slot_);
  return ending;
}

Engine::Ending StreamRun::run_walsender(pg::ReplicationConnection& replication, Attempt& attempt) {
  const Lsn start =
      start_for_backfill(engine_, attempt.plan.requested, attempt.plan.point.position());
  log::debug("starting log streaming at {} (slot {})",
             start.text_for(replication.connection.server_version()), context_.slot);
  plugin::Request request = attempt.decoding.request;
  plugin::Reassembler* const reassembler =
      open_transactions_.begin(attempt.decoding, request.options);
  try {
    const Engine::Ending ending =
        with_stream(replication, start, request,
                    [&](pg::CopyStream& copy) { return stream(copy, attempt, reassembler); });
    open_transactions_.end(nullptr);
    return ending;
  } catch (const Error& error) {
    if (!open_transactions_.end(&error)) throw;
    return Engine::Ending::restart;
  }
}

void StreamRun::copy_slot_if_busy(pg::Connection& connection, pg::SlotLookup& slot) {
  copy_of_slot_.clear();
  // A copy would not decode prepared transactions.
  if (!settings_.peek || settings_.temporary || !slot.active() || !looks_usable(slot) ||
      slot.two_phase || connection.server_version() < since::slot_copies)
    return;
  copy_of_slot_ = pg::temporary_slot_name();
  log::debug("replication slot \"{}\" is in use, so a copy of it is read", context_.slot);
  try {
    pg::copy_slot(connection, context_.slot, copy_of_slot_, /*is_temporary=*/true);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::server) throw;
    throw Error{ErrorKind::refused, error.what(),
                fmt::format("The slot is held by {}, so a peek needs a copy of it.", slot.holder)};
  }
  slot = pg::look_up_slot(connection, copy_of_slot_);
}

bool StreamRun::check_history(pg::ReplicationConnection& replication, const Attempt& attempt) {
  const auto& [server, decoding, plan, handler] = attempt;
  const Lsn slot = server.slot.confirmed;
  const StreamTail& tail = engine_.tail();
  const bool is_possible = decoding.boundaries.known() && replication.connection.takes_sql();
  if (!is_possible || !plan.warning.empty() || tail.end != plan.point.position() ||
      tail.options != checksum_of(decoding.request.options) || !history_.is_due(tail, slot))
    return false;
  log::debug("checking that the server still has what was read before {}", tail.end.text());
  with_stream(replication, source::HistoryCheck::start_of(tail, slot), decoding.request,
              [&](pg::CopyStream& copy) {
                history_.replay(copy, source::MessageReceiver{receiver_for(attempt)}, tail, slot);
              });
  return true;
}

source::ServerView StreamRun::look_at(pg::ReplicationConnection& replication) {
  if (const Lsn received = engine_.progress().received) planner_.advance(received);
  source::ServerView server{.system = replication.system,
                            .slot = context_.preflight.look_up_slot(replication.connection),
                            .replay = history_.result()};
  // openGauss has no command that tells the history of its timelines.
  if (planner_.timeline_changed(server.system) &&
      replication.connection.dialect() == pg::Dialect::postgresql) {
    server.switch_points = pg::read_switch_points(replication.connection, server.system.timeline);
  }
  return server;
}

void StreamRun::require_usable(pg::Connection& connection, const pg::SlotLookup& slot) {
  if (slot.has_jobs) throw pg::slot_busy_error(context_.slot, slot);
  if (looks_usable(slot)) return;
  // In a list of hosts, the slot may be usable on the primary.
  if (slot.on_standby) context_.connector.seek_primary();
  log::debug("starting log streaming at {} (slot {})",
             settings_.start.text_for(connection.server_version()), context_.slot);
  // Scripts match on the server's own words for what is wrong with a slot.
  pg::CopyStream copy{connection, context_.slot, settings_.start,
                      settings_.output.is_raw() ? settings_.output.options : plugin::Options{}};
  while (!copy.receive()) context_.waiter.await(copy.watch());
  throw Error{ErrorKind::server, "the slot changed while streaming was being started"};
}

Engine::Ending StreamRun::stream(pg::CopyStream& copy, Attempt& attempt,
                                 plugin::Reassembler* reassembler) {
  if (settings_.exactly_once) {
    // Until now someone else could move the slot, and the server would skip ahead in silence.
    pg::Connection second = context_.connector.second("check the slot's position");
    attempt.server.slot = pg::look_up_slot(second, context_.slot);
    attempt.plan = planner_.plan(attempt.server);
  }
  log::debug("streaming initiated");
  if (settings_.is_watched) log::info("watching for changes; press Ctrl-C to stop");

  source::ReplicationSource::Restarts restarts{.earliest = earliest_restart_,
                                               .for_streaming = open_transactions_.next_try()};
  if (settings_.jobs > 0 && copy_of_slot_.empty()) {
    restarts.is_far_behind = [&] {
      return catch_up_.is_worth_a_reconnect([&] { return backfill_ && backfill_->is_copying(); });
    };
  }
  source::ReplicationSource source{
      copy,       context_.slot, attempt.start(), receiver_for(attempt), std::move(restarts),
      reassembler};
  Engine::Ending ending{};
  try {
    ending = run_engine(source, attempt);
  } catch (const Error& error) {
    // The next connection needs the slot.
    if (error.kind() == ErrorKind::cannot_reassemble) end_if_possible(copy);
    throw;
  }
  // Each start has the server read some WAL again.
  if (ending == Engine::Ending::restart && earliest_restart_ != never)
    earliest_restart_ = Clock::now() + std::chrono::minutes{1};
  return ending;
}

Engine::Ending StreamRun::run_jobs(pg::ReplicationConnection& replication,
                                   const source::parallel::Settings& jobs, const Attempt& attempt) {
  Engine::Ending ending = Engine::Ending::restart;
  try {
    source::parallel::ParallelSource source{jobs, replication.connection, attempt.start(),
                                            receiver_for(attempt), context_.monitor.meter()};
    catch_up_.note_start(replication, source.claim_slot(context_.waiter));
    ending = run_engine(source, attempt);
    if (ending == Engine::Ending::restart) catch_up_.note_success();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::jobs_failed) throw;
    catch_up_.note_failure(error);
  }
  try {
    catch_up_.note_end(replication.connection);
  } catch (const Error& error) {
    if (ending == Engine::Ending::restart) throw;
    log::debug("{}", error.what());  // The work is done, and the slots go with their processes.
  }
  return ending;
}

source::MessageReceiver::Settings StreamRun::receiver_for(const Attempt& attempt) {
  return {.boundaries = attempt.decoding.boundaries,
          .handler = attempt.handler,
          .out = output_.records,
          .counts_changes = context_.monitor.watched()};
}

Engine::Ending StreamRun::run_engine(source::Source& stream, const Attempt& attempt) {
  const auto& [server, decoding, plan, handler] = attempt;
  if (!plan.warning.empty()) log::warn("{}", plan.warning);
  planner_.commit(plan, server);
  history_.note_streaming();
  destination_.expect_lines(decoding.line_shapes());
  context_.monitor.follow();

  const bool has_gap = !plan.warning.empty() || plan.requested > plan.point.position();
  if (!settings_.backfill.is_on || !pipeline_) {
    abandon_copies(context_, engine_, has_gap);
    if (pipeline_ && decoding.mode == DecodePlan::Mode::decoded && !settings_.peek)
      warn_of_reloads(pipeline_->selector(), context_.slot);
    if (!pipeline_ || !pipeline_->annotator().uses_catalog() || settings_.ends_with_backlog())
      return engine_.run(std::array{&stream});
    LookingSource looks{pipeline_->context().tracker, pipeline_->annotator(),
                        [this] { return engine_.received(); }};
    return engine_.run(std::array<source::Source*, 2>{&stream, &looks});
  }
  if (!backfill_) {
    const bool had_snapshot = plan.point.snapshot != ResumePoint::Snapshot::none;
    backfill_.emplace(context_, engine_, had_snapshot ? plan.point.position() : Lsn{});
  }
  if (has_gap) backfill_->note_gap();
  return backfill_->run(stream, decoding, *pipeline_);
}

void StreamRun::prepare_handler(const pg::ReplicationConnection& replication, Attempt& attempt) {
  const DecodePlan& plan = attempt.decoding;
  const pg::Connection& connection = replication.connection;
  catalog_.connect(context_.connector, replication.system.cluster, attempt.server.slot.catalog_xmin,
                   Pipeline::catalog_needs(plan, settings_.output));
  if (!pipeline_ || pipeline_plugin_ != plan.plugin) {
    pipeline_.emplace(plan, settings_.output, Pipeline::Database::of(connection),
                      catalog_.context(), output_);
    pipeline_plugin_ = plan.plugin;
  }
  pipeline_->prepare(context_.waiter);
  attempt.handler = &pipeline_->handler();
}

}  // namespace walcat::app
