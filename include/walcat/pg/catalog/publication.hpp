#pragma once

#include <set>
#include <string>
#include <vector>

#include "walcat/pg/catalog/tables.hpp"

// These need a connection in the server's encoding. Names of publications are in UTF-8.
namespace walcat::pg {

using Publications = std::vector<std::string>;

Publications list_publications(Connection& connection, const Encoding& encoding);

/// Throws `refused` unless all of `wanted` exist.
void require_publications(Connection& connection, const Publications& wanted,
                          const Encoding& encoding);

/// The tables under whose names the publications send changes.
std::set<change::Oid> published_tables(Connection& connection, const Publications& publications,
                                       const Encoding& encoding);

/// Warns of wanted tables whose changes will not come, or not under a wanted name.
void warn_of_unpublished(const UserTables& tables, const std::set<change::Oid>& published,
                         const change::FilterSettings& filter, const Encoding& encoding);

/// Throws `refused` if --exclude-column names a partition whose rows come under its root's name.
void require_columns_can_be_hidden(const UserTables& tables, const std::set<change::Oid>& published,
                                   const change::FilterSettings& filter, const Encoding& encoding);

/// The SQL, in the server's encoding, that publishes the tables that the filter wants now. Throws
/// `refused` if there are none, or if that would break the application's statements.
std::string publication_statement(Connection& connection, const std::string& name,
                                  const change::FilterSettings& filter, bool under_roots,
                                  const Encoding& encoding);
void create_publication(Connection& connection, const std::string& name,
                        const std::string& statement);

/// What is wrong with the tables that have this defect, and the hint for it.
std::string_view describe(IdentityDefect defect);
std::string_view hint_for(IdentityDefect defect);

}  // namespace walcat::pg
