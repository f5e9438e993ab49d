#include "walcat/app/destination.hpp"

#include "walcat/base/descriptor.hpp"
#include "walcat/pg/replication/diagnosis.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/sink/command/destination.hpp"
#include "walcat/sink/file/destination.hpp"
#include "walcat/sink/kafka/destination.hpp"
#include "walcat/sink/pipe/destination.hpp"

namespace walcat::app {
#ifdef WALCAT_KAFKA
namespace {

/// Taking a stream over fences the run that has it, so a run that could not go on must not get that
/// far. Throws what can be told from the server alone, and returns the check for the stored point.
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

}  // namespace
#endif

sink::Destination choose_destination(const Context& context) {
  const cli::StreamSettings& settings = context.settings;
  if (settings.exec) return sink::command::destination(*settings.exec, context.slot);
  if (settings.kafka) {
#ifdef WALCAT_KAFKA
    return sink::kafka::destination(context.slot, *settings.kafka, settings.exactly_once,
                                    settings.exactly_once ? check_before_fencing(context) : nullptr,
                                    context.waiter);
#else
    throw Error{ErrorKind::refused, "--kafka is not available: walcat was built without librdkafka",
                "Install librdkafka 2.0 or later with its headers, and build again."};
#endif
  }
  if (settings.file == "-") require_writable_stdout();
  // The file's destination has the words for refusing a pipe.
  const bool needs_a_file = settings.exactly_once || settings.rotation;
  if (sink::is_pipe_like(settings.file) && !needs_a_file)
    return sink::pipe_destination(settings.file);
  return sink::file_destination(
      {.path = settings.file,
       .syncs = settings.syncs(),
       .rotation = settings.rotation,
       .exactly_once = settings.exactly_once,
       .slot = context.slot,
       .options = cli::describe_options(settings.output),
       .free_options = cli::changeable_options(settings.output),
       .take_reopen_request = [&waiter = context.waiter] { return waiter.take_hangup(); }});
}

}  // namespace walcat::app
