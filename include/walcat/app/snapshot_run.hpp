#pragma once

#include <memory>

#include "walcat/app/catalog_session.hpp"
#include "walcat/app/context.hpp"
#include "walcat/app/pipeline.hpp"
#include "walcat/engine/engine.hpp"
#include "walcat/source/snapshot/snapshot_source.hpp"

namespace walcat::app {

/// A snapshot on its way into an engine.
class SnapshotRun {
 public:
  /// Creates a temporary slot and takes up its snapshot. Returns null if the slot exists, and the
  /// run can go on from it.
  static std::unique_ptr<SnapshotRun> begin(const Context& context,
                                            const pg::SlotSettings& new_slot,
                                            const sink::Destination& destination,
                                            engine::Engine& engine, RecordWriter& out,
                                            CatalogSession& catalog,
                                            pg::ReplicationConnection& replication);

  SnapshotRun(const Context& context, source::snapshot::Bootstrap bootstrap, const DecodePlan& plan,
              engine::Engine& engine, RecordWriter& out, CatalogSession& catalog,
              const pg::ReplicationConnection& replication);

  /// Delivers the rows and names the slot. Returns where the stream begins. After a failure of the
  /// sink, another call goes on where this one was.
  ResumePoint run();

 private:
  engine::Engine& engine_;
  source::snapshot::Bootstrap bootstrap_;

  Pipeline pipeline_;
  source::snapshot::SnapshotSource source_;
};

}  // namespace walcat::app
