#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>

#include "walcat/app/context.hpp"
#include "walcat/app/decode_plan.hpp"
#include "walcat/base/worker.hpp"
#include "walcat/engine/engine.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/source/parallel/range_planner.hpp"
#include "walcat/source/parallel/server.hpp"

namespace walcat::app {

/// Decides when --jobs takes the place of the walsender.
class CatchUp {
 public:
  CatchUp(const Context& context, const engine::Engine& engine)
      : context_(context), engine_(engine) {}

  /// For each new connection, before it looks at the slot. Ends what is left of earlier jobs.
  void note_connection(pg::ReplicationConnection& replication);
  /// What jobs should decode from `position` on; nothing if the walsender should.
  std::optional<source::parallel::Settings> plan(pg::ReplicationConnection& replication,
                                                 const pg::SlotLookup& slot,
                                                 const DecodePlan& decoding, Lsn position);
  /// The planned jobs begin. `lead` is the server's process that holds the lead slot.
  void note_start(const pg::ReplicationConnection& replication, int lead);
  /// They have delivered all that was planned.
  void note_success() { pause_ = {}; }
  void note_failure(const Error& error);
  /// The jobs' connections have been closed. Returns when their slots are gone.
  void note_end(pg::Connection& replication);

  /// For a walsender's stream that has not caught up for a while. It never waits.
  bool is_worth_a_reconnect(const std::function<bool()>& is_copying);

 private:
  struct Started {
    pg::Backend replication;
    int lead = 0;
  };

  /// Where the run's need for jobs ends; 0/0 if it does not.
  Lsn limit() const;
  /// The part of a slot's backlog that this run has yet to read.
  source::parallel::Range rest_of(source::parallel::Range backlog, Lsn position) const;
  std::optional<source::parallel::Settings> plan_for(pg::Connection& connection,
                                                     const source::parallel::Range& rest);
  void suggest_jobs(const source::parallel::Range& rest);
  void decline(const std::string& reason);
  void wait_longer();

  const Context& context_;
  const engine::Engine& engine_;
  /// Until their slots are known to be gone.
  std::optional<Started> started_;
  /// The server has crashed under jobs, and WAL before this position may have caused that.
  Lsn crash_before_;
  std::string last_reason_;
  bool has_suggested_ = false;

  // For the walsender's stream.

  bool is_possible_ = false;
  bool waits_for_standbys_ = false;
  /// Where the jobs last failed. They are not started again while `restart_lsn` is before it.
  Lsn failed_at_;
  Duration pause_{};
  Instant next_look_ = at_once;
  std::future<source::parallel::Range> look_;
  bool is_far_behind_ = false;
  Notifier looked_;
  std::optional<Worker> worker_;
};

}  // namespace walcat::app
