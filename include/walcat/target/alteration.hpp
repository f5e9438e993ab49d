#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/target/definition.hpp"

namespace walcat::target {

/// The DDL that takes a target's table from one definition to the next, in the order of the
/// members. It is the same for every kind of target.
struct Alteration {
  struct Change {
    Column before;
    Column after;
  };

  /// Why the table's rows have to be copied again; empty if the DDL alone makes them right.
  std::string_view stale;

  /// The columns of a primary key that no longer holds.
  std::vector<std::string> lost_primary_key;
  bool changes_key = false;
  std::vector<Column> dropped;
  std::vector<Change> renamed;
  /// The columns that are no longer generated.
  std::vector<Column> ungenerated;
  std::vector<Change> retyped;
  std::vector<Column> nullable;
  std::vector<Column> added;
  /// The names of those that the table may have got already, through the DDL of a relative.
  std::set<std::string> added_for_relatives;

  /// From Database::alter: as in TableRecord.
  std::vector<std::string> owed;

  /// The table after that DDL, which only takes properties away.
  Definition altered;
  /// The table with its new properties too. They can be added once the rows are right.
  Definition complete;

  /// Whether the table only gains columns, and no other table has a part in that.
  bool only_adds_columns() const;
  bool changes_columns() const {
    return !dropped.empty() || !renamed.empty() || !ungenerated.empty() || !retyped.empty() ||
           !added.empty();
  }
  bool empty() const {
    return !changes_columns() && nullable.empty() && lost_primary_key.empty() && !changes_key;
  }
};

/// `before` is the `altered` or `complete` of an earlier result.
Alteration plan_alteration(const Definition& before, const Definition& now);

/// For a table that does not exist yet.
inline Alteration plan_creation(const Definition& table) {
  return plan_alteration({.oid = table.oid, .name = table.name}, table);
}

}  // namespace walcat::target
