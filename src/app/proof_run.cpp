#include "walcat/app/proof_run.hpp"

#include <fmt/format.h>

#include "walcat/app/catalog_session.hpp"
#include "walcat/app/preflight.hpp"
#include "walcat/app/registry.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/report/print.hpp"
#include "walcat/source/backfill/reload.hpp"
#include "walcat/target/postgresql/takeover.hpp"
#include "walcat/target/sql.hpp"
#include "walcat/verify/backlog.hpp"
#include "walcat/verify/cutover.hpp"
#include "walcat/verify/verifier.hpp"

namespace walcat::app {
namespace {

using Results = std::vector<verify::Result>;

class ProofRun {
 public:
  ProofRun(const cli::ProofAction& action, pg::Connector& connector, Waiter& waiter)
      : action_(action),
        output_(action.feed.output),
        connector_(connector),
        waiter_(waiter),
        replication_(pg::open_replication(connector)),
        source_(connector.ordinary_parameters(), output_.publications, waiter),
        target_(find_driver(action.target, action.feed.slot).open_reader(source_, waiter)),
        feed_{.slot = action.feed.slot,
              .spell = speller_for(output_, connector),
              .connector = connector,
              .target = *target_} {
    // The same checks as at the feed's start, with what the feed knows of earlier names.
    pg::Connection& connection = replication_->connection;
    auto contents = feed_.read_target(replication_->system.cluster);
    FixedStates states{std::move(contents.stored).value_or(sink::Stored{}).states};
    if (action.cuts_over) require_same_options(states);
    first_records_ = std::move(contents.records);
    Preflight preflight{action.feed, connector};
    preflight.set_states(&states);
    const DecodePlan plan = preflight.prepare(connection, require_slot(feed_, connection));
    feed_.scope = plan.scope(output_);
    feed_.plugin = plan.plugin;
    feed_.options = plan.request.options;
    replication_.reset();
  }

  int verify() {
    if (action_.repairs && feed_.scope.server_version < since::pgoutput_messages) {
      throw Error{ErrorKind::refused, "--repair needs a source of PostgreSQL 14 or later",
                  "To have a table copied again, drop it in the target."};
    }
    const Results results = verify::verify(feed_, waiter_);
    print(results);
    if (action_.repairs) repair(results);
    return exit_status(status_of(results));
  }

  int cut_over(const std::function<void()>& drain) {
    verify::Cutover cutover{feed_, waiter_};
    target::postgresql::Takeover takeover{action_.target, feed_.slot, source_, waiter_};
    takeover.note_sequences(first_records_);
    cutover.await_target(drain);
    if (!action_.verifies) cutover.require_columns();
    const Results results = action_.verifies ? verify::verify(feed_, waiter_) : Results{};
    if (status_of(results) != verify::Status::equal) {
      print(results);
      return exit_status(status_of(results));
    }
    verify::Handover handover{.tables = cutover.count_tables(),
                              .results = results,
                              .lacking = takeover.find_lacking_objects(),
                              .source_removal = fmt::format("SELECT pg_drop_replication_slot({});",
                                                            target::literal(feed_.slot)),
                              .target_removal = takeover.removal()};
    handover.lacking.merge(cutover.find_uncopied());
    takeover.set_sequences(cutover.records());
    cutover.finish();
    takeover.require_unused_sequences(cutover.records());
    print(handover);
    return EXIT_SUCCESS;
  }

 private:
  // A drain under other options would change the target, and could take its masks away.
  void require_same_options(StateStore& states) const {
    report::Meter unread;
    if (source::backfill::TableStates{states, unread}.overall().options == crc_of_options(output_))
      return;
    throw Error{ErrorKind::refused, "the feed has run with other publications, filters or masks",
                "Give --cutover exactly the feed's options. A masked copy cannot be cut over to."};
  }

  void print(const auto& outcome) const {
    report::print(action_.json ? json_line(verify::as_json(outcome)) : verify::as_text(outcome));
  }

  void repair(const Results& results) {
    std::vector<std::string> patterns;
    for (const verify::Result& result : results) {
      if (result.status() == verify::Status::different)
        patterns.push_back(target::identifier(result.table));
    }
    // A request holds 64 kB, and a name can take a dozen bytes for each of its own.
    constexpr std::size_t most_in_request = 50;
    pg::Connection connection = connector_.ordinary();
    for (std::span rest{patterns}; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), most_in_request));
      source::backfill::send_reload(connection, feed_.slot, {some.begin(), some.end()},
                                    find_plugin);
      rest = rest.subspan(some.size());
    }
    if (!patterns.empty())
      log::info("asked the feed to copy {} again", printable(pg::name_some(patterns)));
  }

  const cli::ProofAction& action_;
  const cli::OutputSettings& output_;
  pg::Connector& connector_;
  Waiter& waiter_;
  /// Opening it first asks for the source's password, and chooses among the source's hosts.
  std::optional<pg::ReplicationConnection> replication_;
  target::SourceConnection source_;
  std::unique_ptr<target::Reader> target_;
  verify::Feed feed_;
  target::TableRecords first_records_;
};

}  // namespace

int prove(const cli::ProofAction& action, pg::Connector& connector, Waiter& waiter,
          const std::function<void()>& drain) {
  ProofRun run{action, connector, waiter};
  return action.cuts_over ? run.cut_over(drain) : run.verify();
}

}  // namespace walcat::app
