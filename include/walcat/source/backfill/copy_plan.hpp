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
  /// Empty if it has none.
  std::string collation;
  std::string operator_schema;
  /// Where its value stands in a Key.
  std::size_t place = 0;
};

/// How to read a table in chunks.
struct CopyPlan {
  snapshot::Part part;
  /// In the order of the index. Empty if the table has no usable key.
  std::vector<KeyColumn> key;
  /// Tells the order of the chunks from any other.
  std::string order;
};

/// Adds the keys that the tables can be read by.
std::vector<CopyPlan> plan_copies(pg::Connection& connection, std::vector<snapshot::Part> parts);

/// A condition for whether the table has the names and columns that it had at the catalog's look,
/// and with `has_partitions` the same partitions too.
std::string is_unchanged(const catalog::Source& source, bool has_partitions,
                         const pg::Connection& connection);

// The SQL for a chunk. The connection only quotes.

/// Conditions for the rows after the key. All rows of one come before those of the next.
std::vector<std::string> conditions_after(const CopyPlan& plan, const Key& key,
                                          const pg::Connection& connection);
/// A condition for the rows up to the key, and with it.
std::string condition_up_to(const CopyPlan& plan, const Key& key, const pg::Connection& connection);
std::string condition_for(const CopyPlan& plan, std::span<const Key> keys,
                          const pg::Connection& connection);
/// With a row filter, it gives all rows that it looks at, so that its work is bounded. Each then
/// begins with whether the filter wants it, and has only its key if not.
std::string chunk_query(const CopyPlan& plan, const snapshot::From& relation,
                        const std::string& condition, std::uint64_t limit);
/// Gives the row with the highest key, as `chunk_query` would but with no other values.
std::string last_key_query(const CopyPlan& plan, const snapshot::From& relation);

/// An expression for whether the row with the key was written by that transaction or a later one.
std::string is_written_since(const CopyPlan& plan, const snapshot::From& relation, const Key& key,
                             catalog::Xid since, const pg::Connection& connection);

/// Gives `holds`: whether the names in the plan still mean what they did. Also gives `keys_hold`:
/// whether the server reads the text of each key that is not empty as the value that printed so.
/// `more` is a further column for the result. `is_first` is for the first query of a copy.
std::string plan_check(const CopyPlan& plan, const snapshot::From& relation,
                       std::initializer_list<Key> keys, bool is_first, const std::string& more,
                       const pg::Connection& connection);

}  // namespace walcat::source::backfill
