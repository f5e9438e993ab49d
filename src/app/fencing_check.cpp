#include "walcat/app/fencing_check.hpp"

#include "walcat/pg/replication/diagnosis.hpp"
#include "walcat/pg/replication/system.hpp"

namespace walcat::app {

sink::kafka::FencingCheck check_before_fencing(const Context& context) {
  pg::ReplicationConnection replication = pg::open_replication(context.connector);
  const source::ServerView server{.system = replication.system,
                                  .slot = pg::look_up_slot(replication.connection, context.slot)};
  if (context.new_slot || server.slot.is_present())
    context.preflight.plan_for(replication.connection, server.slot);
  if (!context.settings.loop && server.slot.active())
    throw pg::slot_busy_error(context.slot, server.slot);

  // By value, because a stop may leave the thread that calls this behind.
  return [settings = context.settings, new_slot = context.new_slot, server](
             const ResumePoint& stored, const sink::Description& destination) {
    if (stored.at.cluster == server.system.cluster) return;
    source::ResumePlanner planner{resume_settings(settings, destination), stored};
    if (new_slot && server.slot.is_absent() && !settings.snapshot) {
      planner.check_new_slot(server, new_slot->plugin);
      return;
    }
    planner.check_cluster(server);
    planner.plan(server);
  };
}

}  // namespace walcat::app
