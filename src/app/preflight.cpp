#include "walcat/app/preflight.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "walcat/base/log.hpp"
#include "walcat/cli/choices.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/catalog/masks.hpp"
#include "walcat/pg/catalog/publication.hpp"
#include "walcat/pg/replication/opengauss.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/pg/replication/stray_aborts.hpp"
#include "walcat/report/print.hpp"

namespace walcat::app {

namespace {

/// The statement for the publication that the settings ask to have created.
std::string statement_for(const pg::Survey& survey, const cli::OutputSettings& output,
                          const Encoding& encoding) {
  const format::Format* const format = cli::find_format(output.format);
  const bool under_roots = format == nullptr || format->names_partition_roots;
  return pg::publication_statement(survey, output.publications.front(), under_roots, encoding);
}

/// Throws or warns unless the survey's publications give what its filter wants. Returns the
/// omissions that it has warned of.
pg::Findings check_publications(const pg::Survey& survey) {
  pg::act_on(pg::examine_publications(survey, /*read_together=*/true));
  pg::Findings omissions = pg::examine_omissions(survey);
  pg::act_on(omissions);
  if (survey.filter().names_tables()) pg::compare_with_filter(survey);
  return omissions;
}

}  // namespace

Preflight::Preflight(const cli::SlotAction& action, pg::Connector& connector)
    : action_(action), output_(action.output), connector_(connector) {}

pg::SlotLookup Preflight::look_up_slot(pg::Connection& connection) {
  if (connection.dialect() == pg::Dialect::opengauss) return look_up_on_opengauss();
  return pg::look_up_slot(connection, action_.slot);
}

pg::SlotLookup Preflight::look_up_on_opengauss() {
  pg::opengauss::Catalog catalog = pg::opengauss::read_catalog(connector_, action_.slot);
  // It is better to try again than to go on with less than an earlier connection knew.
  if (catalog.failure && has_read_catalog_) throw Error{*catalog.failure};
  has_read_catalog_ = !catalog.failure;
  std::string& plugin = catalog.slot.plugin;
  if (plugin.empty()) {
    const bool is_ours = action_.create && !action_.create->if_not_exists;
    plugin = is_ours ? action_.create->plugin : action_.named_plugin;
  }
  pg::opengauss::require_streamable(plugin, output_.options, catalog.default_options);
  if (catalog.failure && !std::exchange(warned_of_catalog_, true)) {
    log::write(log::Level::warning,
               fmt::format("could not check the slot and logical_decode_options_default on an "
                           "ordinary connection: {}",
                           printable(catalog.failure->what())),
               fmt::format("That setting must have no parallel-decode-num other than 1.{}",
                           plugin.empty() ? " Name the slot's plugin with --plugin, so that walcat "
                                            "knows where its transactions end."
                                          : ""));
  }
  return catalog.slot;
}

DecodePlan Preflight::plan_for(const pg::Connection& connection, const pg::SlotLookup& slot) const {
  const int version = connection.server_version();
  const auto& created = action_.create;
  const SlotKind kind = slot.is_absent() && created
                            ? SlotKind{created->plugin, created->two_phase, version}
                            : SlotKind{slot.plugin, slot.two_phase, version};
  DecodePlan plan =
      plan_decoding(output_, kind, output_.is_plain() ? Encoding{} : connection.server_encoding());
  // ResumePlanner has a better message for a slot that cannot be looked at.
  if (action_.stream && action_.stream->exactly_once && !kind.plugin.empty()) {
    require_repeatable(plan);
    ask_for_commit_times(plan);
  }
  if (action_.stream && action_.stream->backfill.is_on) {
    require_backfill_possible(plan, action_.stream->keeps_copy ? "--to" : "--backfill",
                              action_.stream->target.has_value());
  }
  return plan;
}

DecodePlan Preflight::prepare(pg::Connection& connection, const pg::SlotLookup& slot) {
  DecodePlan plan = plan_for(connection, slot);
  if (output_.is_plain()) return plan;
  check_tables(connection, plan);
  plan.topics = topics_ ? &*topics_ : nullptr;
  return plan;
}

void Preflight::check_tables(pg::Connection& connection, const DecodePlan& plan) {
  connection.use_server_encoding();
  const bool has_topics = plan.has_envelopes && action_.stream && action_.stream->kafka;
  if (plan.request.publications.empty() && (examined_tables_ || (!output_.filter && !has_topics)))
    return;
  // pg::ReplicationConnection tells why this takes another connection.
  pg::Connection other = connector_.second("check the tables and publications");
  other.use_server_encoding();
  if (examined_tables_) {
    pg::require_publications(other, plan.request.publications);
  } else {
    examine_tables(other, plan);
  }
}

void Preflight::claim_topics(const pg::Survey& survey, const DecodePlan& plan) {
  if (!plan.has_envelopes || !action_.stream || !action_.stream->kafka) return;
  Topics topics{action_.slot, action_.stream->kafka->topic,
                plan.format->effects_of(output_.options)};
  if (!topics.depend_on_names()) return;
  topics.claim_for_existing(survey, plan.scope(output_));
  topics_.emplace(std::move(topics));
}

void Preflight::before_creating(pg::Connection& connection) {
  if (!action_.create) return;
  if (connection.dialect() == pg::Dialect::opengauss) {
    pg::opengauss::require_streamable(action_.create->plugin, output_.options);
    if (action_.stream) look_up_on_opengauss();
  }
  if (!action_.stream && output_.is_plain()) return;
  const pg::SlotLookup slot = pg::look_up_slot(connection, action_.slot);
  if (slot.is_present() && !action_.create->if_not_exists) return;
  // The server would refuse the name only once the publication has been made.
  if (output_.create_publication) pg::require_slot_name(action_.slot.substr(0, pg::longest_name));
  prepare(connection, slot);
}

DecodePlan Preflight::before_streaming(pg::Connection& connection, const pg::SlotLookup& slot) {
  DecodePlan plan = prepare(connection, slot);
  protect_server(connection, plan);
  if (!std::exchange(examined_slot_, true) && slot.failover && !slot.on_standby) {
    pg::act_on(pg::examine_failover(connection, action_.slot));
  }
  const std::string settings =
      plan.format != nullptr ? plan.format->session_settings(/*local=*/false) : "";
  if (!settings.empty()) connection.query(settings, "set up the session");
  if (!plan.request.publications.empty()) {
    // A higher level would hide the server's warning of a missing publication.
    connection.query("SET client_min_messages = warning", "set up the session");
    // Anew for each stream, because the server may be another by now.
    watcher_ = {};
    watcher_ = std::jthread{
        pg::watch_for_omissions, connector_.ordinary_parameters(), plan.request.publications,
        output_.create_publication.value_or(output_.filter), std::ref(omissions_)};
  }
  return plan;
}

void Preflight::protect_server(pg::Connection& connection, DecodePlan& plan) {
  if (!pg::suffers_from_stray_aborts(connection.server_version(), *plan.plugin) ||
      !pg::avoid_stray_aborts(connection))
    return;
  log::debug(
      "having the server spill each change to disk, which is slower but avoids a fault of "
      "PostgreSQL 18.0 to 18.6; pgoutput does not need that");
  // The server would now stream each change in a block of its own. Whoever reads streamed
  // transactions has to read whole ones too, because only large ones are streamed.
  const std::string streaming{plan.boundaries.streaming_option};
  if (streaming.empty()) return;
  plan.request.options.push_back({streaming, "false"});
  if (std::exchange(warned_of_streaming_, true)) return;
  log::write(log::Level::warning,
             fmt::format("ignoring option \"{}\", with which {} can crash this server", streaming,
                         plan.plugin_name),
             "Transactions come whole, when they commit. PostgreSQL 18.7 can stream them safely.");
}

void Preflight::examine_tables(pg::Connection& connection, const DecodePlan& plan) {
  const pg::Publications& publications = plan.request.publications;
  const change::FilterSettings filter = output_.create_publication.value_or(output_.filter);
  const SourceStates no_states;
  const SourceStates& states = states_ != nullptr ? states_->states() : no_states;
  std::optional<pg::Survey> survey{std::in_place, connection, publications, filter, states};
  pg::check_patterns(*survey);
  pg::act_on(pg::examine_masks(connection, *survey));
  if (output_.create_publication && std::ranges::count(survey->publications(), publications.front(),
                                                       &catalog::Publication::name) == 0) {
    pg::create_publication(connection, publications.front(),
                           statement_for(*survey, output_, connection.server_encoding()));
    survey.emplace(connection, publications, filter, states);
  }
  if (!publications.empty()) {
    pg::require_publications(connection, publications);
    omissions_ = check_publications(*survey);
  }
  claim_topics(*survey, plan);
  examined_tables_ = true;
}

void publish(const cli::PublicationAction& action, pg::Connector& connector) {
  const cli::OutputSettings& output = action.output;
  const change::FilterSettings filter = output.create_publication.value_or(output.filter);
  const std::string& name = output.publications.front();
  pg::Connection connection = connector.ordinary();
  const Encoding encoding = connection.server_encoding();
  connection.use_server_encoding();
  const pg::Survey survey{connection, {name}, filter};
  pg::check_patterns(survey);

  if (!survey.publications().empty()) {
    log::info("publication \"{}\" exists already, and is left as it is", name);
  } else if (action.dry_run) {
    report::print(encoding.to_utf8(statement_for(survey, output, encoding)) + ";\n");
    return;
  } else {
    pg::create_publication(connection, name, statement_for(survey, output, encoding));
  }
  pg::require_publications(connection, output.publications);
  check_publications({connection, output.publications, filter});
}

}  // namespace walcat::app
