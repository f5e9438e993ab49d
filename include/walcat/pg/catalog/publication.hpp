#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "walcat/pg/catalog/survey.hpp"
#include "walcat/pg/client/connection.hpp"

// These need a connection in the server's encoding. Names of publications are in UTF-8.
namespace walcat::pg {

using Publications = std::vector<std::string>;

Publications list_publications(Connection& connection);

/// Throws `refused` unless all of `wanted` exist.
void require_publications(Connection& connection, const Publications& wanted);

/// Warns of wanted tables that are not published. Throws `refused` if an excluded partition is
/// published under its root's name.
void compare_with_filter(const Survey& survey);

/// The SQL, in the server's encoding, that publishes the tables that the filter wants now. Throws
/// `refused` if there are none, or if that would break the application's statements.
std::string publication_statement(const Survey& survey, const std::string& name, bool under_roots,
                                  const Encoding& encoding);

void create_publication(Connection& connection, const std::string& name,
                        const std::string& statement);

/// What is wrong with the tables that have this defect, and the hint for it.
std::string_view describe(IdentityDefect defect);
std::string_view hint_for(IdentityDefect defect);

}  // namespace walcat::pg
