#pragma once

#include <memory>
#include <optional>
#include <string>

#include "walcat/app/backfill_run.hpp"
#include "walcat/app/catalog_session.hpp"
#include "walcat/app/catch_up.hpp"
#include "walcat/app/context.hpp"
#include "walcat/app/pipeline.hpp"
#include "walcat/engine/engine.hpp"
#include "walcat/pg/replication/copy_stream.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/source/replication/crash_guard.hpp"
#include "walcat/source/replication/history_check.hpp"
#include "walcat/source/replication/message_receiver.hpp"
#include "walcat/source/replication/resume_planner.hpp"

namespace walcat::app {

/// Streams a slot into one engine, over one connection after another.
class StreamRun {
 public:
  StreamRun(const Context& context, const sink::Destination& destination, engine::Engine& engine,
            RecordWriter& output);
  StreamRun(const StreamRun&) = delete;
  StreamRun& operator=(const StreamRun&) = delete;
  ~StreamRun() { context_.preflight.set_states(nullptr); }

  CatalogSession& catalog() { return catalog_; }

  /// Creates the slot, unless the run could not go on from a new one.
  void create_slot(pg::ReplicationConnection& replication, const pg::SlotSettings& new_slot);
  void begin_after_snapshot(const ResumePoint& point) { planner_.begin_after_snapshot(point); }

  /// Streams for as long as this connection lasts, and the engine goes on.
  engine::Engine::Ending run(pg::ReplicationConnection& replication);

 private:
  source::ServerView look_at(pg::ReplicationConnection& replication);
  void require_usable(pg::Connection& connection, const pg::SlotLookup& slot);
  /// Returns whether it has used the connection up, which can stream only once.
  bool check_history(pg::ReplicationConnection& replication, Lsn slot, const DecodePlan& decoding,
                     const source::ResumePlanner::Plan& plan);
  /// Opens the slot's stream at `start`, and has `read` work on it.
  template <typename Read>
  auto with_stream(pg::ReplicationConnection& replication, Lsn start, const DecodePlan& decoding,
                   const Read& read);
  engine::Engine::Ending stream(pg::CopyStream& copy, plugin::MessageHandler* handler,
                                source::ServerView server, const DecodePlan& decoding,
                                source::ResumePlanner::Plan plan);
  /// Returns `restart` if the walsender is to go on.
  engine::Engine::Ending run_jobs(pg::ReplicationConnection& replication,
                                  const source::parallel::Settings& jobs,
                                  plugin::MessageHandler* handler, const source::ServerView& server,
                                  const DecodePlan& decoding,
                                  const source::ResumePlanner::Plan& plan);
  engine::Engine::Ending run_engine(source::Source& stream, const source::ServerView& server,
                                    const DecodePlan& decoding,
                                    const source::ResumePlanner::Plan& plan);
  source::MessageReceiver::Settings receiver_for(const DecodePlan& decoding,
                                                 plugin::MessageHandler* handler);
  /// Null if the plan needs none.
  plugin::MessageHandler* handler_for(const DecodePlan& plan,
                                      const pg::ReplicationConnection& replication,
                                      const pg::Slot& slot);

  const Context& context_;
  const cli::StreamSettings& settings_;
  const sink::Destination& destination_;
  engine::Engine& engine_;
  RecordWriter& output_;
  source::ResumePlanner planner_;
  source::CrashGuard crash_guard_;
  source::HistoryCheck history_;
  CatalogSession catalog_;
  CatchUp catch_up_;
  Instant earliest_restart_;
  /// It lasts through reconnects, because a transaction may be half decoded.
  std::optional<Pipeline> pipeline_;
  const plugin::Plugin* pipeline_plugin_ = nullptr;
  std::optional<BackfillRun> backfill_;
};

}  // namespace walcat::app
