#pragma once

#include <optional>
#include <thread>

#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/catalog/publication.hpp"
#include "walcat/pg/client/parameters.hpp"

// What a query shows of a published table, and the publication leaves out without having been told
// to.
namespace walcat::pg {

/// Finds the wanted tables that inherit from a published one, and are not published themselves.
std::optional<Finding> find_unpublished_children(const Survey& survey);

/// Finds those tables, the children that cannot be published, and the generated columns that are
/// not sent.
Findings examine_omissions(const Survey& survey);

/// The stream has no sign of a new omission. So this thread looks every few seconds, and warns of
/// each finding that is not among the `known`, which it keeps up to date.
std::jthread watch_for_omissions(Parameters parameters, Publications names,
                                 change::FilterSettings filter, Findings& known);

}  // namespace walcat::pg
