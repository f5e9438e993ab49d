#include "walcat/app/actions.hpp"

#include <cstdlib>
#include <variant>

#include "walcat/app/preflight.hpp"
#include "walcat/app/proof_run.hpp"
#include "walcat/app/registry.hpp"
#include "walcat/app/retry_loop.hpp"
#include "walcat/app/target_run.hpp"
#include "walcat/pg/replication/diagnosis.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/slots/actions.hpp"
#include "walcat/source/backfill/reload.hpp"

namespace walcat::app {
namespace {

/// The server would drop it, because it takes the slot for inactive.
void require_no_jobs(pg::Connection& connection, const std::string& name) {
  if (const pg::SlotLookup slot = pg::look_up_slot(connection, name); slot.has_jobs)
    throw pg::slot_busy_error(name, slot);
}

void drop(const cli::DropAction& action, pg::Connector& connector) {
  if (!action.settings.force) {
    try {
      pg::ReplicationConnection replication = pg::open_replication(connector);
      require_no_jobs(replication.connection, action.slot);
      pg::drop_slot(replication.connection, action.slot, action.settings.if_exists);
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::pooler) throw;
    }
  }
  pg::Connection connection = connector.ordinary();
  if (!action.settings.force) require_no_jobs(connection, action.slot);
  pg::drop_slot_in_sql(connection, action.slot, action.settings);
}

int examine(const cli::CheckAction& action, pg::Connector& connector, Waiter& waiter) {
  if (!action.feed) return slots::check(connector, action.settings, find_plugin);
  TargetRun run{action.feed->slot, action.feed->target, action.feed->output, connector, waiter};
  return slots::check(connector, action.settings, find_plugin,
                      std::bind_front(&TargetRun::add_findings, &run));
}

void create_or_stream(const cli::SlotAction& action, pg::Connector& connector, Waiter& waiter) {
  Preflight preflight{action, connector};
  if (action.stream) {
    Monitor monitor{action.slot, *action.stream, connector};
    run_stream({action.slot, action.create, *action.stream, preflight, monitor, connector, waiter});
  } else if (action.create) {
    pg::ReplicationConnection replication = pg::open_replication(connector);
    preflight.before_creating(replication.connection);
    pg::create_slot(replication.connection, connector, action.slot, *action.create);
  }
}

}  // namespace

int perform(const cli::ServerCommand& command, std::string_view program, Waiter& waiter) {
  pg::Connector connector{command.connection, program, waiter};
  const auto* const action = &command.action;
  if (const auto* list = std::get_if<slots::ListSettings>(action))
    return slots::list(connector, *list);
  if (const auto* prune = std::get_if<slots::PruneSettings>(action))
    return slots::prune(connector, *prune);
  if (const auto* check = std::get_if<cli::CheckAction>(action))
    return examine(*check, connector, waiter);
  if (const auto* proof = std::get_if<cli::ProofAction>(action))
    return prove(*proof, connector, waiter,
                 [&] { create_or_stream(proof->feed, connector, waiter); });
  if (const auto* slot = std::get_if<cli::SlotAction>(action)) {
    create_or_stream(*slot, connector, waiter);
  } else if (const auto* plan = std::get_if<cli::TargetAction>(action)) {
    TargetRun{plan->slot, plan->target, plan->output, connector, waiter}.print_plan();
  } else if (const auto* publication = std::get_if<cli::PublicationAction>(action)) {
    publish(*publication, connector);
  } else if (const auto* reload = std::get_if<cli::ReloadAction>(action)) {
    pg::Connection connection = connector.ordinary();
    source::backfill::send_reload(connection, reload->slot, reload->patterns, find_plugin);
  } else {
    drop(std::get<cli::DropAction>(*action), connector);
  }
  return EXIT_SUCCESS;
}

}  // namespace walcat::app
