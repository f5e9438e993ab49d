#include "walcat/app/snapshot_run.hpp"

#include <array>

#include "walcat/app/backfill_run.hpp"
#include "walcat/pg/replication/slot_actions.hpp"

namespace walcat::app {

SnapshotRun::SnapshotRun(const Context& context, engine::Engine& engine,
                         const sink::Destination& destination,
                         pg::ReplicationConnection& replication, const pg::SlotSettings& new_slot)
    : context_(context),
      engine_(engine),
      destination_(destination),
      source_({.slot = context.slot,
               .new_slot = new_slot,
               .stored = engine.stored_point(),
               .exactly_once = context.settings.exactly_once,
               .atomic_commits = engine.sink_traits().atomic_commits,
               .destination = destination.description.name},
              context.connector, replication) {}

bool SnapshotRun::begin(pg::ReplicationConnection& replication, CatalogSession& catalog,
                        Outlet outlet) {
  if (!source_.is_due()) {
    context_.preflight.before_creating(replication.connection);
    source_.accept_existing_slot();
    return false;
  }

  // All that can refuse the run comes before all that changes the server.
  pg::require_slot_name(context_.slot);
  destination_.require_writable();
  source_.require_possible(destination_.has_content());
  DecodePlan plan = context_.preflight.prepare(replication.connection,
                                               {.presence = pg::SlotLookup::Presence::absent});
  destination_.expect_lines(plan.line_shapes());

  // walcat formats the rows even where the plugin formats the stream.
  plan.mode = DecodePlan::Mode::decoded;
  const cli::OutputSettings& output = context_.settings.output;
  Pipeline& pipeline = pipeline_.emplace(
      plan, output, Pipeline::Database::of(replication.connection), catalog.context(), outlet);
  // Each transaction numbers its rows from 1, and the numbers in envelopes must not repeat.
  const bool splits = plan.format->effects_of(output.options).indivisible && !plan.has_envelopes;
  source_.begin(plan.scope(output), pipeline.annotator(), pipeline.context().tracker,
                {.listener = &pipeline.selector(),
                 .splits = splits,
                 .has_commit_lsn = !plan.plugin->traits().decodes_without_descriptions()});
  catalog.begin_snapshot(context_.connector, replication.system.cluster,
                         Pipeline::catalog_needs(plan, output));
  pipeline.annotator().store_histories();
  if (output.backfills) record_snapshot(context_, engine_, source_, pipeline.context().catalog());
  return true;
}

ResumePoint SnapshotRun::run() {
  engine_.run(std::array<source::Source*, 1>{&source_});
  ResumePoint point = source_.provisional_point();
  point.move_to(source_.position());
  return point;
}

}  // namespace walcat::app
