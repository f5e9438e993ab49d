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

/// Joining a parent and leaving it both write the row of each column that comes from it, and for a
/// partition that of the table too. `written` are the columns whose rows may have been written
/// since the stream's place.
bool may_have_left(const std::set<std::string>& columns, const std::set<std::string>& written,
                   bool is_table_written, const Relation& parent);

/// The parents in which the table's latest version may have got rows that the stream does not
/// bring, each as for `Catalog::add_former_parent`. `before` has no columns if no look has shown it
/// yet.
std::vector<std::pair<const History*, Alias>> unseen_parents(const History& table,
                                                             const Relation& before,
                                                             const Catalog& catalog);

/// For each of a child's columns, the names that it may have had in the parent.
std::map<std::string, std::set<std::string>> names_in_parent(const std::set<std::string>& columns,
                                                             const History& parent,
                                                             const Catalog& catalog);

}  // namespace walcat::catalog
