#pragma once

#include <span>
#include <string>
#include <vector>

#include "walcat/source/backfill/key.hpp"
#include "walcat/source/snapshot/plan.hpp"

namespace walcat::source::backfill {

/// A column of the index by which a table is read.
struct KeyColumn {
  std::string in_sql;
  /// Empty if the column's type has no collation.
  std::string collation;
  std::string operator_schema;
  /// The index of the column's value in a Key.
  std::size_t place = 0;
};

/// How to read a table in chunks.
struct CopyPlan {
  snapshot::Part part;
  /// In the order of the index. Empty if the table has no usable key.
  std::vector<KeyColumn> key;
  /// Identifies the order in which rows are read. A cursor is valid only for the same order.
  std::string order;
};

/// Makes a plan for each part, with the key by which it can be read in chunks, if there is one.
std::vector<CopyPlan> plan_copies(pg::Connection& connection, std::vector<snapshot::Part> parts);

/// An SQL condition: the table still has the names and columns that it had at the catalog's look
/// and, with `has_partitions`, the same partitions.
std::string is_unchanged(const catalog::Source& source, bool has_partitions,
                         const pg::Connection& connection);

// The SQL for a chunk. The connection is used only for quoting.

/// Conditions that together select the rows after `key`, in key order if they are run in turn.
std::vector<std::string> conditions_after(const CopyPlan& plan, const Key& key,
                                          const pg::Connection& connection);
/// A condition for the rows up to and including `key`.
std::string condition_up_to(const CopyPlan& plan, const Key& key, const pg::Connection& connection);
std::string condition_for(const CopyPlan& plan, std::span<const Key> keys,
                          const pg::Connection& connection);
/// With a row filter, the query still returns every row that it scans, so that LIMIT bounds its
/// work. Each row then begins with the filter's result, and a rejected row has only its key.
std::string chunk_query(const CopyPlan& plan, const snapshot::From& relation,
                        const std::string& condition, std::uint64_t limit);
/// Selects the row with the highest key, as `chunk_query` would, but with only the key's values.
std::string last_key_query(const CopyPlan& plan, const snapshot::From& relation);

/// An SQL expression: the row with this key was written by the transaction `since` or a later one.
std::string is_written_since(const CopyPlan& plan, const snapshot::From& relation, const Key& key,
                             catalog::Xid since, const pg::Connection& connection);

/// Selects `holds`: whether the names in the plan still refer to the same objects. Also selects
/// `keys_hold`: whether each nonempty key's text is the same after the server parses and prints it.
/// `more` is a further column for the result. `is_first` marks the first query of a copy.
std::string plan_check(const CopyPlan& plan, const snapshot::From& relation,
                       std::initializer_list<Key> keys, bool is_first, const std::string& more,
                       const pg::Connection& connection);

}  // namespace walcat::source::backfill
