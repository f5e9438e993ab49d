#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/catalog/catalog.hpp"

// The catalog does not show which parent a detached or dropped table had. But the table must have
// had that parent's columns, so these functions guess the parent from the columns.
namespace walcat::catalog {

/// Whether a table with these columns can have been a partition or a child of `parent` since the
/// stream's position. If `has_all` is false, the table may have had more columns.
bool may_have_been_below(const std::set<std::string>& columns, bool has_all, const History& parent,
                         const Catalog& catalog);

/// Whether a table may have joined or left `parent`. Doing so updates the pg_attribute row of each
/// inherited column, and a partition's pg_class row. `written` are the columns whose rows may have
/// been updated since the stream's position.
bool may_have_left(const std::set<std::string>& columns, const std::set<std::string>& written,
                   bool is_table_written, const Relation& parent);

/// The parents under which the table may have gained rows that the stream does not bring, as
/// arguments for `Catalog::add_former_parent`. `before` is the table's previous version, and has no
/// columns if there is none.
std::vector<std::pair<const History*, Alias>> unseen_parents(const History& table,
                                                             const Relation& before,
                                                             const Catalog& catalog);

/// For each of a child's columns, the names that it may have had in the parent.
std::map<std::string, std::set<std::string>> names_in_parent(const std::set<std::string>& columns,
                                                             const History& parent,
                                                             const Catalog& catalog);

}  // namespace walcat::catalog
