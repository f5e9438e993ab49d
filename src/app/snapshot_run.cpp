#include "walcat/app/snapshot_run.hpp"

#include <array>
#include <utility>

#include "walcat/app/backfill_run.hpp"
#include "walcat/base/log.hpp"
#include "walcat/pg/replication/slot_actions.hpp"

namespace walcat::app {
namespace {

namespace snapshot = source::snapshot;

/// walcat formats the rows even where the plugin formats the stream.
DecodePlan for_rows(DecodePlan plan) {
  plan.mode = DecodePlan::Mode::decoded;
  return plan;
}

snapshot::SnapshotSource::Settings source_settings(const DecodePlan& plan,
                                                   const cli::OutputSettings& output) {
  // Each transaction numbers its rows from 1, and the numbers in envelopes must not repeat.
  return {.splits = plan.format->effects_of(output.options).indivisible && !plan.has_envelopes,
          .has_commit_lsn = !plan.plugin->traits().decodes_without_descriptions()};
}

}  // namespace

std::unique_ptr<SnapshotRun> SnapshotRun::begin(const Context& context,
                                                const pg::SlotSettings& new_slot,
                                                const sink::Destination& destination,
                                                engine::Engine& engine, RecordWriter& out,
                                                CatalogSession& catalog,
                                                pg::ReplicationConnection& replication) {
  snapshot::Bootstrap bootstrap{{.slot = context.slot,
                                 .new_slot = new_slot,
                                 .stored = engine.stored_point(),
                                 .exactly_once = context.settings.exactly_once,
                                 .atomic_commits = engine.sink_traits().atomic_commits,
                                 .destination = destination.description.name},
                                context.connector,
                                replication};
  if (!bootstrap.is_due()) {
    context.preflight.before_creating(replication.connection);
    bootstrap.accept_existing_slot();
    return nullptr;
  }

  // All that can refuse the run comes before all that changes the server.
  pg::require_slot_name(context.slot);
  destination.require_writable();
  bootstrap.require_possible(destination.has_content());
  const DecodePlan plan = context.preflight.prepare(replication.connection,
                                                    {.presence = pg::SlotLookup::Presence::absent});
  destination.expect_lines(plan.line_shapes());
  return std::make_unique<SnapshotRun>(context, std::move(bootstrap), for_rows(plan), engine, out,
                                       catalog, replication);
}

SnapshotRun::SnapshotRun(const Context& context, snapshot::Bootstrap bootstrap,
                         const DecodePlan& plan, engine::Engine& engine, RecordWriter& out,
                         CatalogSession& catalog, const pg::ReplicationConnection& replication)
    : engine_(engine),
      bootstrap_(std::move(bootstrap)),
      pipeline_(plan, context.settings.output, Pipeline::Database::of(replication.connection),
                catalog.context(), out),
      source_(bootstrap_, pipeline_.selector(), source_settings(plan, context.settings.output)) {
  const cli::OutputSettings& output = context.settings.output;
  bootstrap_.begin(plan.scope(output), pipeline_.annotator(), pipeline_.context().tracker);
  catalog.begin_snapshot(context.connector, replication.system.cluster,
                         Pipeline::catalog_needs(plan, output));
  pipeline_.annotator().store_histories();
  if (output.backfills) record_snapshot(context, engine, bootstrap_, pipeline_.context().catalog());
}

ResumePoint SnapshotRun::run() {
  engine_.run(std::array<source::Source*, 1>{&source_});
  ResumePoint point = bootstrap_.provisional_point();
  point.move_to(bootstrap_.position());
  return point;
}

}  // namespace walcat::app
