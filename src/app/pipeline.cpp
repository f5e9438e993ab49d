#include "walcat/app/pipeline.hpp"

#include <utility>

#include "walcat/app/topics.hpp"
#include "walcat/base/not_ready.hpp"
#include "walcat/target/writer.hpp"

namespace walcat::app {
namespace {

format::Settings format_settings(const DecodePlan& plan, const cli::OutputSettings& settings) {
  return {.options = settings.options,
          .transactions = settings.transactions,
          .numbers_as_strings = settings.numbers_as_strings,
          .schema_changes = settings.schema_changes,
          .values = settings.values,
          .envelopes = plan.has_envelopes,
          .tombstones = settings.envelopes == cli::Envelopes::with_tombstones,
          .backfills = settings.backfills,
          .hides_columns = settings.filter.names_columns(),
          .display = settings.to_standard_output ? standard_display() : Display{}};
}

change::TableNeeds table_needs(const DecodePlan& plan, const cli::OutputSettings& settings) {
  if (plan.mode != DecodePlan::Mode::decoded) return {};
  change::TableNeeds needs = plan.format->needs(format_settings(plan, settings));
  needs.keys =
      (needs.keys || settings.backfills) && !plan.plugin->traits().decodes_without_descriptions();
  needs.type_names = needs.type_names || !settings.filter.masks.empty();
  return needs;
}

}  // namespace

Pipeline::Database Pipeline::Database::of(const pg::Connection& connection) {
  return {connection.server_version(), connection.server_encoding(),
          Encoding{}.to_utf8(connection.database())};
}

catalog::Needs Pipeline::catalog_needs(const DecodePlan& plan,
                                       const cli::OutputSettings& settings) {
  const change::TableNeeds needs = table_needs(plan, settings);
  const bool needs_publications = settings.backfills || !settings.filter.masks.empty();
  return {
      .types = needs.type_names || needs.structures || settings.backfills,
      .defaults = needs.defaults,
      .styles = needs.styles,
      .publications = needs_publications ? plan.request.publications : std::vector<std::string>{}};
}

Pipeline::Pipeline(const DecodePlan& plan, const cli::OutputSettings& settings, Database database,
                   const change::Context& context, Outlet out)
    : out_(out),
      encoding_(std::move(database.encoding)),
      context_(context),
      annotator_(settings.filter, table_needs(plan, settings), context_) {
  const plugin::Server server{database.server_version, encoding_};
  if (plan.mode == DecodePlan::Mode::filtered) {
    handler_ = plan.plugin->raw_filter(settings.options, annotator_, *out.records, server);
    return;
  }
  format::Settings for_format = format_settings(plan, settings);
  for_format.database = std::move(database.name);
  // If the plugin writes the format, these are a snapshot's rows, and the plugin's own lines follow
  // them in the database's encoding.
  if (plan.plugin->traits().format == settings.format) for_format.encoding = encoding_;
  formatter_ = out.tables != nullptr ? target::make_writer(settings.filter, context_, *out.tables)
                                     : plan.format->formatter(for_format, context_, *out.records);
  if (plan.topics != nullptr) formatter_ = plan.topics->guard(std::move(formatter_), context_);
  selector_ = std::make_unique<change::Selector>(annotator_, *formatter_);
  handler_ = plan.plugin->decoder(settings.options, *selector_, server);
}

void Pipeline::prepare(Waiter& waiter) {
  for (;;) {
    try {
      annotator_.prepare();
      return;
    } catch (const NotReady& wait) {
      waiter.await(wait.watch());
    }
  }
}

}  // namespace walcat::app
