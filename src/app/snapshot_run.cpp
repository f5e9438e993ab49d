#include "walcat/app/snapshot_run.hpp"

#include <array>
#include <utility>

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
                                                engine::Engine& engine, RecordWriter& output,
                                                SchemaSession& schema,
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
  snapshot::Scope scope = plan.scope(context.settings.output);
  scope.must_be_whole = true;  // A snapshot cannot be repeated.
  scope.note_omission = [](const std::string& omission) {
    log::warn("the snapshot leaves out {}", omission);
  };
  bootstrap.begin(scope);
  destination.expect_lines(plan.line_shapes());
  schema.begin_snapshot(context.connector, replication.system.cluster);
  return std::make_unique<SnapshotRun>(context, std::move(bootstrap), plan, engine, output, schema);
}

SnapshotRun::SnapshotRun(const Context& context, snapshot::Bootstrap bootstrap,
                         const DecodePlan& plan, engine::Engine& engine, RecordWriter& output,
                         SchemaSession& schema)
    : engine_(engine),
      bootstrap_(std::move(bootstrap)),

      pipeline_(for_rows(plan), context.settings.output,
                Pipeline::Database::of(bootstrap_.connection()),
                {schema.cache(), schema.warnings(), schema.states(), output}),
      source_(bootstrap_, pipeline_.selector(), source_settings(plan, context.settings.output)) {
  change::CatalogUpdate catalog = bootstrap_.reader().take_catalog();
  catalog.position = bootstrap_.rows_lsn();
  schema.cache().apply(std::move(catalog));
  pipeline_.prepare(context.waiter);
}

ResumePoint SnapshotRun::run() {
  engine_.run(std::array<source::Source*, 1>{&source_});
  ResumePoint point = bootstrap_.provisional_point();
  point.move_to(bootstrap_.position());
  return point;
}

}  // namespace walcat::app
