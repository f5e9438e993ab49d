#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "walcat/target/batch.hpp"

namespace walcat::target {

/// What some edits of one table come to. It is applied in the order of the members. A row is found
/// by its key or, in a table without one, by all of its values.
struct Effect {
  struct Updates {
    std::vector<Row> before;
    std::vector<Row> after;
  };

  const Batch* batch = nullptr;
  bool truncates = false;
  std::vector<Row> deleted;
  /// Grouped by which of the sent columns are set.
  std::map<std::vector<bool>, Updates> updated;
  std::vector<Row> inserted;
  /// Each deleted or updated row has to be there.
  bool finds_all_rows = true;
  /// Holds the rows that were put together from several edits.
  std::deque<std::vector<Value>> merged_rows;
};

/// How much of the source's table the target has.
enum class Coverage : std::uint8_t {
  /// It has the rows that the edits change, and lacks those that they add.
  exact,
  /// A copy is under way, so any row may be there or not.
  partial,
};

/// Keeps only the last version of each row.
Effect merge(const Batch& batch, const Definition& table, std::span<const Edit> edits,
             Coverage coverage);

/// Whether the edit gives a row another key without bringing all of its values. With partial
/// coverage, such edits are right only in the source's order.
bool moves_part_of_a_row(const Batch& batch, const Definition& table, const Edit& edit);

/// For messages: (a, b)=(1, x). It has all columns if the table has no key.
std::string describe_key(const Batch& batch, const Definition& table, const Edit& edit);

}  // namespace walcat::target
