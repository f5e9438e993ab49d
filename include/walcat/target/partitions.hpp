#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "walcat/target/definition.hpp"

// The source does not send the rows of a partition that is dropped or detached. So a target keeps
// each partition's bounds, and deletes those rows itself.
namespace walcat::target {

struct Partition {
  Oid parent = 0;
  /// The root's column by which the parent is partitioned. It is 0 if walcat cannot use the bounds.
  ColumnNumber column = 0;
  /// As pg_get_expr() prints them.
  std::string bounds;

  bool operator==(const Partition&) const = default;
};

/// The partitions of one table, at all levels.
using Partitions = std::map<Oid, Partition>;

/// An SQL condition for the rows of the removed partitions; nothing if some bounds are unknown. The
/// bounds have been stored in the target, so only their values reach the result, as constants.
std::optional<std::string> condition_for(const std::vector<Oid>& removed,
                                         const Partitions& partitions, const Definition& table);

}  // namespace walcat::target
