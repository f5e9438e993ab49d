#pragma once

#include <string>

#include "walcat/cli/command.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::app {

/// The statement for the publication that the settings ask to have created.
std::string statement_for(pg::Connection& connection, const cli::OutputSettings& output,
                          const Encoding& encoding);

/// Throws or warns unless the publications give what the filter wants. Returns the omissions
/// that it has warned of.
pg::Findings check_publications(pg::Connection& connection, const pg::Publications& publications,
                                const pg::UserTables& tables, const change::FilterSettings& filter,
                                const Encoding& encoding);

/// It takes only an ordinary connection, so the role needs no REPLICATION.
void publish(const cli::PublicationAction& action, pg::Connector& connector);

}  // namespace walcat::app
