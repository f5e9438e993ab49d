#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/verify/feed.hpp"
#include "walcat/verify/result.hpp"

namespace walcat::verify {

/// How one table is compared, and what has come of it.
struct Check {
  /// A column that is compared.
  struct Field {
    catalog::ColumnNumber number = 0;
    std::string name;
    catalog::Oid type = 0;
    std::uint32_t mask = 0;
    /// Its place in the source's rows.
    std::size_t place = 0;
    bool in_key = false;
    /// The stream does not have it, and the target computes it.
    bool is_computed = false;
    /// Empty if the column is newer than the target's position.
    std::string target_name;
    /// The value of the rows that are older than the column, in the target's encoding.
    std::optional<std::string> older_value;
    /// The target's type, if the two servers may print the same value in different ways.
    std::string respelled_as;

    bool is_respelled() const { return !respelled_as.empty(); }
  };

  /// Its table has the computed columns too.
  source::snapshot::Part part;
  target::Name target_name;
  /// In the order of their numbers.
  std::vector<Field> fields;
  bool has_key = false;
  /// Some field is respelled.
  bool respells = false;
  /// False if the target lacks the table or a part of its key.
  bool reads_target = true;
  /// The feed has yet to follow some DDL, which may explain any difference.
  bool has_pending_ddl = false;
  /// The number of the backlog's last TRUNCATE of the table; 0 if it has none.
  std::uint64_t truncated_at = 0;
  Result result;
};

/// Plans a check for each of the feed's tables. One with an obstacle is not to be compared. The
/// connection has to be in the transaction in which `tables` has read the catalog.
std::vector<Check> plan_checks(const Feed& feed, const FeedTables& tables, pg::Connection& source,
                               std::vector<source::snapshot::Part> parts);

}  // namespace walcat::verify
