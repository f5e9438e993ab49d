#pragma once

#include "walcat/app/context.hpp"
#include "walcat/app/decode_plan.hpp"
#include "walcat/app/pipeline.hpp"
#include "walcat/engine/engine.hpp"
#include "walcat/source/backfill/table_states.hpp"
#include "walcat/source/snapshot/snapshot_source.hpp"
#include "walcat/source/source.hpp"

namespace walcat::app {

/// The backfill of one engine, beside one stream after another.
class BackfillRun {
 public:
  /// `snapshot` is where the stream begins if the output began with a snapshot, and else 0/0.
  BackfillRun(const Context& context, engine::Engine& engine, Lsn snapshot);

  /// The output lacks changes, so all tables are copied again.
  void note_gap();
  bool is_copying() const;
  engine::Engine::Ending run(source::Source& stream, const DecodePlan& plan, Pipeline& pipeline);

 private:
  const Context& context_;
  engine::Engine& engine_;
  source::backfill::TableStates states_;
};

/// A stream can be `requested` from before the output's `position`. Returns a start that is no
/// earlier than the backfill allows.
Lsn start_for_backfill(engine::Engine& engine, Lsn requested, Lsn position);

/// Takes the tables of a snapshot as copied. The catalog must be as of that snapshot.
void record_snapshot(const Context& context, engine::Engine& engine,
                     const source::snapshot::SnapshotSource& snapshot,
                     const catalog::Catalog& catalog);

/// For a run without --backfill, which cannot obey --reload.
void warn_of_reloads(change::Selector& selector, const std::string& slot);

/// For a run without --backfill, which would not see what an unfinished copy or a proof has to
/// know.
void abandon_copies(const Context& context, engine::Engine& engine, bool has_gap);

}  // namespace walcat::app
