#pragma once

#include <optional>

#include "walcat/app/catalog_session.hpp"
#include "walcat/app/context.hpp"
#include "walcat/app/pipeline.hpp"
#include "walcat/engine/engine.hpp"
#include "walcat/source/snapshot/snapshot_source.hpp"

namespace walcat::app {

/// Creates a slot with a snapshot, and brings the snapshot's rows into the engine.
class SnapshotRun {
 public:
  SnapshotRun(const Context& context, engine::Engine& engine, const sink::Destination& destination,
              pg::ReplicationConnection& replication, const pg::SlotSettings& new_slot);

  /// Returns false if the run can go on from a slot that exists.
  bool begin(pg::ReplicationConnection& replication, CatalogSession& catalog, Outlet outlet);
  /// Delivers the rows, and returns the point at which the stream begins. After a failure of the
  /// sink, another call goes on where this one was.
  ResumePoint run();

 private:
  const Context& context_;
  engine::Engine& engine_;
  const sink::Destination& destination_;
  std::optional<Pipeline> pipeline_;
  source::snapshot::SnapshotSource source_;
};

}  // namespace walcat::app
