#pragma once

#include <memory>
#include <optional>

#include "walcat/app/backfill_run.hpp"
#include "walcat/app/catalog_session.hpp"
#include "walcat/app/catch_up.hpp"
#include "walcat/app/context.hpp"
#include "walcat/app/open_transactions.hpp"
#include "walcat/app/pipeline.hpp"
#include "walcat/app/snapshot_run.hpp"
#include "walcat/engine/engine.hpp"
#include "walcat/pg/replication/copy_stream.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/source/replication/crash_guard.hpp"
#include "walcat/source/replication/history_check.hpp"
#include "walcat/source/replication/message_receiver.hpp"
#include "walcat/source/replication/resume_planner.hpp"

namespace walcat::app {

/// Brings a slot into one engine: its snapshot, and its stream over one connection after another.
class StreamRun {
 public:
  StreamRun(const Context& context, const sink::Destination& destination, engine::Engine& engine,
            Outlet output);
  StreamRun(const StreamRun&) = delete;
  StreamRun& operator=(const StreamRun&) = delete;
  ~StreamRun() { context_.preflight.set_states(nullptr); }

  /// Creates the slot, unless the run could not go on from a new one.
  void create_slot(pg::ReplicationConnection& replication, const pg::SlotSettings& new_slot);
  /// Creates the slot with a snapshot and delivers the rows, unless the run can go on from a slot
  /// that exists. After a failure of the sink, another call goes on where this one was.
  void copy_snapshot(pg::ReplicationConnection& replication, const pg::SlotSettings& new_slot);
  bool has_snapshot() const { return snapshot_ != nullptr; }
  void drop_snapshot() { snapshot_.reset(); }

  /// Streams for as long as this connection lasts, and the engine goes on.
  engine::Engine::Ending run(pg::ReplicationConnection& replication);

 private:
  /// How one connection goes on with the stream.
  struct Attempt {
    source::ServerView server;
    DecodePlan decoding;
    source::ResumePlanner::Plan plan;
    /// Null if the decoding needs none.
    plugin::MessageHandler* handler = nullptr;

    source::StreamStart start() const;
  };

  void announce_slot() const;
  /// For a peek at a slot that is in use. `slot` then describes the temporary copy.
  void copy_slot_if_busy(pg::Connection& connection, pg::SlotLookup& slot);
  source::ServerView look_at(pg::ReplicationConnection& replication);
  void require_usable(pg::Connection& connection, const pg::SlotLookup& slot);
  /// Returns whether it has used the connection up, which can stream only once.
  bool check_history(pg::ReplicationConnection& replication, const Attempt& attempt);
  /// Opens the slot's stream at `start`, and has `read` work on it.
  template <typename Read>
  auto with_stream(pg::ReplicationConnection& replication, Lsn start,
                   const plugin::Request& request, const Read& read);
  engine::Engine::Ending run_walsender(pg::ReplicationConnection& replication, Attempt& attempt);
  engine::Engine::Ending stream(pg::CopyStream& copy, Attempt& attempt,
                                plugin::Reassembler* reassembler);
  /// Returns `restart` if the walsender is to go on.
  engine::Engine::Ending run_jobs(pg::ReplicationConnection& replication,
                                  const source::parallel::Settings& jobs, const Attempt& attempt);
  engine::Engine::Ending run_engine(source::Source& stream, const Attempt& attempt);
  source::MessageReceiver::Settings receiver_for(const Attempt& attempt);
  void prepare_handler(const pg::ReplicationConnection& replication, Attempt& attempt);

  const Context& context_;
  const cli::StreamSettings& settings_;
  const sink::Destination& destination_;
  engine::Engine& engine_;
  Outlet output_;
  source::ResumePlanner planner_;
  source::CrashGuard crash_guard_;
  source::HistoryCheck history_;
  CatalogSession catalog_;
  CatchUp catch_up_;
  OpenTransactions open_transactions_;
  Instant earliest_restart_;
  /// The name of the copy that this connection reads; empty if it reads the slot itself.
  std::string copy_of_slot_;
  /// It lasts through reconnects, because a transaction may be half decoded.
  std::optional<Pipeline> pipeline_;
  const plugin::Plugin* pipeline_plugin_ = nullptr;
  std::unique_ptr<SnapshotRun> snapshot_;
  std::optional<BackfillRun> backfill_;
};

}  // namespace walcat::app
