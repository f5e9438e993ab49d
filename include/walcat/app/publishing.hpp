#pragma once

#include <string>

#include "walcat/cli/command.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::app {

/// The statement for the publication that the settings ask to have created.
std::string statement_for(const pg::Survey& survey, const cli::OutputSettings& output,
                          const Encoding& encoding);

/// Throws or warns unless the survey's publications give what its filter wants. Returns the
/// omissions that it has warned of.
pg::Findings check_publications(const pg::Survey& survey);

/// It takes only an ordinary connection, so the role needs no REPLICATION.
void publish(const cli::PublicationAction& action, pg::Connector& connector);

}  // namespace walcat::app
