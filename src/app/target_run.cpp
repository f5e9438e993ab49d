#include "walcat/app/target_run.hpp"

#include <fmt/format.h>

#include "walcat/app/registry.hpp"
#include "walcat/base/log.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/pg/catalog/background_reader.hpp"
#include "walcat/pg/catalog/masks.hpp"
#include "walcat/pg/catalog/publication.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/report/print.hpp"
#include "walcat/source/snapshot/selection.hpp"
#include "walcat/target/writer.hpp"

namespace walcat::app {
namespace {

using FindingLevel = pg::Finding::Level;

/// The tables that a feed would copy today.
std::vector<target::Definition> define_tables(target::SourceConnection& source,
                                              const cli::OutputSettings& output) {
  catalog::Update update = source.read_catalog();
  if (output.create_publication && update.publications && update.publications->empty())
    update.publications->push_back(
        {.all_tables = true,
         .via_root = source.connection().server_version() >= since::published_partitioned_tables});
  pg::BackgroundReader unused;
  catalog::Tracker tracker{unused};
  tracker.apply({std::move(update)});
  change::Warnings warnings{/*strict=*/false, /*is_quiet=*/true};
  FixedStates states;
  const format::Format& format = target::tables_format();
  const change::Speller spell = [&](const std::string& constant, const std::string& type) {
    return pg::spell(source.connection(), format.styles, constant, type);
  };
  change::Annotator annotator{output.filter, format.needs({}), {tracker, warnings, states, &spell}};
  const source::snapshot::Scope scope{.plugin = find_plugin(plugin::name_for_publications).traits(),
                                      .publications = output.publications,
                                      .filter = output.filter,
                                      .wants = format.effects_of({}).wants_table};
  const catalog::Catalog& catalog = tracker.catalog();
  std::vector<target::Definition> tables;
  for (const auto& [oid, history] : catalog.histories()) {
    const auto found = source::snapshot::source_for(oid, catalog, scope);
    if (!found) continue;
    const auto table = annotator.annotate_today(source::snapshot::describe(*found, catalog, scope));
    tables.push_back(target::define(*table, /*is_current=*/true, output.filter, catalog));
  }
  return tables;
}

/// Throws the first critical finding, after it has logged the others. A run gives the warnings when
/// it comes to their tables.
void report_findings(const pg::Findings& findings, bool with_warnings) {
  const auto first = std::ranges::find(findings, FindingLevel::critical, &pg::Finding::level);
  for (auto finding = findings.begin(); finding != findings.end(); ++finding) {
    const auto say = [&](log::Level level) { log::write(level, finding->message, finding->hint); };
    if (finding->level == FindingLevel::critical && finding != first) say(log::Level::error);
    if (finding->level == FindingLevel::warning && with_warnings) say(log::Level::warning);
    if (finding->level == FindingLevel::advice && first == findings.end()) say(log::Level::info);
  }
  if (first != findings.end()) throw Error{ErrorKind::refused, first->message, first->hint};
}

}  // namespace

TargetRun::TargetRun(const std::string& slot, const target::Settings& settings,
                     const cli::OutputSettings& output, pg::Connector& connector, Waiter& waiter)
    : output_(output),
      connector_(connector),
      waiter_(waiter),
      driver_(find_driver(settings, slot)) {}

sink::Destination TargetRun::destination() {
  // This asks for the source's password, and as for any output, a failure here is final.
  pg::open_replication(connector_);
  return {
      .description = {"the target " + driver_.name,
                      "To begin anew, give another slot's name, and --replace-rows."},
      .require_writable = [this] { report_findings(examine().findings, /*with_warnings=*/false); }};
}

std::unique_ptr<target::TableSink> TargetRun::open() {
  try {
    // Another of the source's hosts may have taken over.
    if (has_opened_) pg::open_replication(connector_);
    auto sink = std::make_unique<target::TableSink>(
        driver_.open_database, [this] { return connector_.ordinary_parameters(); },
        output_.publications, waiter_);
    has_opened_ = true;
    return sink;
  } catch (const Error& error) {
    // Either server may be starting up, and the target may still have our last session.
    if (!has_opened_ || error.kind() == ErrorKind::refused ||
        error.kind() == ErrorKind::interrupted)
      throw;
    throw Error{ErrorKind::disconnected, error.what()};
  }
}

target::Examination TargetRun::examine() {
  target::SourceConnection source{connector_.ordinary_parameters(), output_.publications, waiter_};
  const auto database = driver_.open_database(source, waiter_);
  const std::vector<target::Definition> tables = define_tables(source, output_);
  std::vector<const target::Definition*> listed;
  listed.reserve(tables.size());
  for (const target::Definition& table : tables) listed.push_back(&table);
  return database->examine(listed);
}

void TargetRun::print_plan() {
  pg::Connection connection = pg::open_replication(connector_).connection;
  connection.use_server_encoding();
  if (!output_.create_publication) pg::require_publications(connection, output_.publications);
  const target::Examination examination = examine();
  report::print(examination.script);
  report_findings(examination.findings, /*with_warnings=*/true);
}

void TargetRun::add_findings(pg::Findings& findings) {
  if (output_.publications.empty()) {
    findings.push_back({FindingLevel::not_checked, "target",
                        "the target, whose tables are not known",
                        "Name the publication with --publication."});
    return;
  }
  try {
    const target::Examination examination = examine();
    // The first run creates its slot.
    std::erase_if(findings, [&](const pg::Finding& finding) {
      return !examination.has_position && finding.check == "slot" &&
             finding.message.ends_with("does not exist");
    });
    findings.insert(findings.end(), examination.findings.begin(), examination.findings.end());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    findings.push_back({FindingLevel::critical, "target", error.what(), error.hint()});
  }
}

}  // namespace walcat::app
