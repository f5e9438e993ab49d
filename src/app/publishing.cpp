#include "walcat/app/publishing.hpp"

#include <algorithm>

#include "walcat/app/registry.hpp"
#include "walcat/base/log.hpp"
#include "walcat/pg/catalog/omissions.hpp"
#include "walcat/pg/catalog/pattern_check.hpp"
#include "walcat/pg/catalog/publication.hpp"
#include "walcat/report/print.hpp"

namespace walcat::app {

std::string statement_for(const pg::Survey& survey, const cli::OutputSettings& output,
                          const Encoding& encoding) {
  const format::Format* const format = find_format(output.format);
  const bool under_roots = format == nullptr || format->names_partition_roots;
  return pg::publication_statement(survey, output.publications.front(), under_roots, encoding);
}

pg::Findings check_publications(const pg::Survey& survey) {
  pg::act_on(pg::examine_publications(survey, /*read_together=*/true));
  pg::Findings omissions = pg::examine_omissions(survey);
  pg::act_on(omissions);
  if (survey.filter().names_tables()) pg::compare_with_filter(survey);
  return omissions;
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
