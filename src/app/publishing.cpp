#include "walcat/app/publishing.hpp"

#include <algorithm>

#include "walcat/app/registry.hpp"
#include "walcat/base/log.hpp"
#include "walcat/pg/catalog/omissions.hpp"
#include "walcat/pg/catalog/pattern_check.hpp"
#include "walcat/report/print.hpp"

namespace walcat::app {

std::string statement_for(pg::Connection& connection, const cli::OutputSettings& output,
                          const Encoding& encoding) {
  const format::Format* const format = find_format(output.format);
  const bool under_roots = format == nullptr || format->traits().names_partition_roots;
  return pg::publication_statement(connection, output.publications.front(),
                                   output.create_publication.value_or(output.filter), under_roots,
                                   encoding);
}

pg::Findings check_publications(pg::Connection& connection, const pg::Publications& publications,
                                const pg::UserTables& tables, const change::FilterSettings& filter,
                                const Encoding& encoding) {
  pg::require_publications(connection, publications, encoding);
  const pg::PublicationCatalog catalog{connection, publications};
  pg::act_on(pg::examine_publications(connection, catalog, tables, filter, /*read_together=*/true));
  pg::Findings omissions = pg::examine_omissions(connection, catalog, tables, filter);
  pg::act_on(omissions);
  if (filter.names_tables()) {
    const auto published = pg::published_tables(connection, publications, encoding);
    pg::warn_of_unpublished(tables, published, filter, encoding);
    pg::require_columns_can_be_hidden(tables, published, filter, encoding);
  }
  return omissions;
}

void publish(const cli::PublicationAction& action, pg::Connector& connector) {
  const cli::OutputSettings& output = action.output;
  const std::string& name = output.publications.front();
  pg::Connection connection = connector.ordinary();
  const Encoding encoding = connection.server_encoding();
  connection.use_server_encoding();
  const pg::UserTables tables = pg::list_tables(connection, encoding);
  pg::check_patterns(connection, tables, output.filter, encoding);

  if (std::ranges::count(pg::list_publications(connection, encoding), name) != 0) {
    log::info("publication \"{}\" exists already, and is left as it is", name);
  } else if (action.dry_run) {
    report::print(encoding.to_utf8(statement_for(connection, output, encoding)) + ";\n");
    return;
  } else {
    pg::create_publication(connection, name, statement_for(connection, output, encoding));
  }
  check_publications(connection, output.publications, tables, output.filter, encoding);
}

}  // namespace walcat::app
