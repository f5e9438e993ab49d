#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/catalog/catalog.hpp"

// A table that has left its parent, or has been dropped, bears no mark of which parent it had. It
// must have had that parent's columns, though.
namespace walcat::catalog {

/// Whether a table with these columns can have been a partition or a child of `parent` since the
/// stream's place. Without `has_all`, it may have had more.
bool may_have_been_below(const std::set<std::string>& columns, bool has_all, const History& parent,
                         const Catalog& catalog);

/// The parents that the table's latest version may have joined and left while nobody looked, each
/// with the transaction in which it may have left. `before` is null if no look has shown it yet.
std::vector<std::pair<const History*, Xid>> unseen_parents(const History& table,
                                                           const Relation* before,
                                                           const Catalog& catalog);

/// For each of a child's columns, the names that it may have had in the parent.
std::map<std::string, std::set<std::string>> names_in_parent(const std::set<std::string>& columns,
                                                             const History& parent,
                                                             const Catalog& catalog);

}  // namespace walcat::catalog
