#include "walcat/app/backfill_run.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "walcat/base/log.hpp"
#include "walcat/source/backfill/backfill_source.hpp"
#include "walcat/source/backfill/reload.hpp"

namespace walcat::app {

namespace backfill = source::backfill;

BackfillRun::BackfillRun(const Context& context, engine::Engine& engine, Lsn snapshot)
    : context_(context),
      engine_(engine),
      states_(engine.states(), context.monitor.meter(),
              context.settings.output.filter.mask_key.get()) {
  using enum change::Op;
  const change::Ops& ops = context.settings.output.filter.ops;
  if (!ops.has(insert) || !ops.has(update) || !ops.has(remove) || !ops.has(truncate))
    log::warn("--op leaves out some changes, so the output need not be a true copy of the tables");
  // The snapshot's rows may have the LSN before this position.
  if (!backfill::TableStates::are_in(engine.states())) states_.edit_overall().last_lsn = snapshot;
  states_.edit_overall().options = cli::crc_of_options(context.settings.output);
  states_.store();
}

void BackfillRun::note_gap() {
  states_.note_gap();
  log::info("copying all tables again, because of the gap");
}

bool BackfillRun::is_copying() const {
  return std::ranges::any_of(states_.tables(),
                             [](const auto& table) { return table.second.needs_copying(); });
}

engine::Engine::Ending BackfillRun::run(source::Source& stream, const DecodePlan& plan,
                                        Pipeline& pipeline) {
  const cli::StreamSettings& stream_settings = context_.settings;
  // A sink with atomic commits shows nothing that it could take back, and commits at its own pace.
  const bool syncs = engine_.states().outlasts_run() && !engine_.sink_traits().atomic_commits;
  backfill::Settings settings{
      .slot = context_.slot,
      .scope = plan.scope(stream_settings.output),
      .rate = stream_settings.backfill.rate,
      .reloads_stale = stream_settings.backfill.reloads_stale,
      .rereads_moved_rows = plan.format->splits_key_changes,
      .describes = stream_settings.output.schema_changes,
      .syncs_each_chunk = syncs,
      .ends = stream_settings.ends_with_backlog(),
      .restarts_for_schemas = plan.keeps_schema_names && !stream_settings.temporary};
  if (target::Batcher* const tables = pipeline.outlet().tables)
    settings.take_stale = [tables] { return tables->take_stale(); };
  backfill::BackfillSource source{{.settings = settings,
                                   .states = states_,
                                   .changes = pipeline.context(),
                                   .annotator = pipeline.annotator(),
                                   .encoding = pipeline.encoding(),
                                   .meter = context_.monitor.meter(),
                                   .position = [this] { return engine_.received(); }},
                                  pipeline.selector(),
                                  context_.connector.ordinary_parameters()};
  engine::Engine::Ending ending{};
  try {
    ending = engine_.run(std::array<source::Source*, 2>{&stream, &source});
  } catch (const Error&) {
    if (source.was_cut_short()) states_.discard_changes();
    throw;
  }
  if (source.was_cut_short()) states_.discard_changes();
  if (ending != engine::Engine::Ending::finished) return ending;
  source.require_success();
  // Rows are read as they are now, so they cannot come before a position in the past.
  if (stream_settings.end && engine_.progress().end_reached_by &&
      (is_copying() || !source.has_reviewed()))
    log::info("stopping at --endpos before the backfill is through; the next run goes on with it");
  return ending;
}

Lsn start_for_backfill(engine::Engine& engine, Lsn requested, Lsn position) {
  if (requested >= position) return requested;
  return std::clamp(backfill::TableStates::earliest_start_in(engine.states()), requested, position);
}

void record_snapshot(const Context& context, engine::Engine& engine,
                     const source::snapshot::SnapshotSource& snapshot,
                     const catalog::Catalog& catalog) {
  backfill::TableStates states{engine.states(), context.monitor.meter()};
  states.edit_overall() = {.last_lsn = snapshot.position(),
                           .horizon = catalog.last_look().visibility.xmin};
  for (const source::snapshot::Part& part : snapshot.parts())
    states.set_fingerprint(part.table->name, backfill::fingerprint_of(part, catalog));
  states.store();
}

void warn_of_reloads(change::Selector& selector, const std::string& slot) {
  selector.set_interceptor([slot](const change::Message& message) {
    if (const auto patterns = backfill::read_reload(message, slot)) {
      log::write(log::Level::warning,
                 fmt::format("ignoring --reload={}, because this run has no --backfill",
                             printable(fmt::to_string(fmt::join(*patterns, ",")))),
                 "Add --backfill to the feed, and send the request again.");
    }
    return false;
  });
}

void abandon_copies(const Context& context, engine::Engine& engine, bool has_gap) {
  if (!backfill::TableStates::are_in(engine.states())) return;
  report::Meter unread;
  backfill::TableStates states{engine.states(), unread};
  if (has_gap) states.note_gap();
  const bool shows_the_same =
      states.overall().options == cli::crc_of_options(context.settings.output);
  for (const auto& [name, table] : states.tables()) {
    if (!shows_the_same)
      states.edit(name).sightings.try_emplace(
          {.kind = catalog::Sighting::Kind::stale, .text = catalog::reason::unobserved});
    if (!table.is_unobserved) {
      states.edit(name).is_unobserved = true;
      states.edit(name).blank_members.clear();
    }
    if (!table.copy) continue;
    log::warn(
        "the copy of table {} is unfinished, and begins again in the next run with --backfill",
        quoted(name));
    states.edit(name).start_over(table.copy->reason);
  }
  states.store();
}

}  // namespace walcat::app
