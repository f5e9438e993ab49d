#pragma once

#include <optional>
#include <thread>

#include "walcat/app/decode_plan.hpp"
#include "walcat/app/topics.hpp"
#include "walcat/cli/command.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::app {

/// Checks and prepares what the output needs of the database and of the session. Plain output from
/// PostgreSQL needs nothing, and then no other connection is opened.
class Preflight {
 public:
  Preflight(const cli::SlotAction& action, pg::Connector& connector);

  /// They may explain a pattern that matches nothing today. Null for none.
  void set_states(const StateStore* states) { states_ = states; }

  /// What can be found out about the action's slot, given a replication connection.
  pg::SlotLookup look_up_slot(pg::Connection& connection);
  /// The plan for this slot or, if it is absent, for the slot that the action creates. Throws if
  /// that slot cannot give the output. It changes nothing.
  DecodePlan plan_for(const pg::Connection& connection, const pg::SlotLookup& slot) const;
  /// The same, but it also prepares the session and the publication.
  DecodePlan prepare(pg::Connection& connection, const pg::SlotLookup& slot);
  /// Prepares for the slot that is about to be created, or accepted as it is.
  void before_creating(pg::Connection& connection);
  /// For each connection.
  DecodePlan before_streaming(pg::Connection& connection, const pg::SlotLookup& slot);

 private:
  pg::SlotLookup look_up_on_opengauss();
  void protect_server(pg::Connection& connection, DecodePlan& plan);
  void check_tables(pg::Connection& connection, const DecodePlan& plan);
  void claim_topics(const pg::Survey& survey, const DecodePlan& plan);
  void examine_tables(pg::Connection& connection, const DecodePlan& plan);

  const cli::SlotAction& action_;
  const cli::OutputSettings& output_;
  pg::Connector& connector_;
  const StateStore* states_ = nullptr;
  /// Nothing if the plan has no need of them.
  std::optional<Topics> topics_;
  bool examined_tables_ = false;
  bool examined_slot_ = false;
  bool has_read_catalog_ = false;
  bool warned_of_catalog_ = false;
  bool warned_of_streaming_ = false;
  /// Those that have been warned of. They belong to the watcher while it runs.
  pg::Findings omissions_;
  std::jthread watcher_;
};

/// Creates and checks the publication without a slot. It takes only an ordinary connection, so the
/// role needs no REPLICATION.
void publish(const cli::PublicationAction& action, pg::Connector& connector);

}  // namespace walcat::app
