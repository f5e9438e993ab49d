#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/resume_point.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/target/definition.hpp"

namespace walcat::target {

/// Where a value is in its batch's bytes.
struct Value {
  static constexpr std::uint32_t null = UINT32_MAX;
  /// A large value that an update has left alone.
  static constexpr std::uint32_t unchanged = UINT32_MAX - 1;

  std::uint32_t offset = 0;
  /// The number of bytes, or one of the two constants.
  std::uint32_t size = null;
};

/// One value for each of a table's sent columns.
using Row = std::span<const Value>;

struct Edit {
  enum class Op : std::uint8_t { read, insert, update, remove, truncate };

  Op op = Op::insert;
  /// How many of the batch's boundaries come before it.
  std::uint32_t boundaries = 0;
  /// Where the rows begin in the batch's values. An edit with only one row has it twice. Of the
  /// row `before`, only the key counts if the table has one.
  std::uint32_t before = 0;
  std::uint32_t after = 0;
};

/// Work on one table.
struct Step {
  enum class Kind : std::uint8_t {
    edits,
    describe,  ///< The table has this definition now, and no copy of it is due.
    begin_copy,
    end_copy,
    stale,
    gone,  ///< The table has left the feed.
    partitions_removed,
  };

  Kind kind = Kind::edits;
  /// As in Edit.
  std::uint32_t boundaries = 0;
  Name name;
  /// Only for the first three kinds.
  std::shared_ptr<const Definition> table;
  std::vector<Edit> edits;
  /// As in change::Notice.
  std::string reason;
  std::vector<Oid> partitions;
  bool has_doubtful_bounds = false;
};

/// A place between two of the source's transactions, at which the target may commit.
struct Boundary {
  sink::Mark mark;
  /// The resume point, apart from its position.
  std::shared_ptr<const ResumePoint> point;
  /// The changes to the states since the boundary before.
  SourceStates changes;
};

/// A stretch of the stream. Each table's steps are in the source's order. The edits of different
/// tables are not, because a target shows none of them before it commits.
struct Batch {
  std::vector<Step> steps;
  std::vector<Boundary> boundaries;
  /// Steps or edits follow the last boundary, so the target's transaction goes on.
  bool is_unfinished = false;
  /// The target's transaction goes on, although it could end here.
  bool defers_commit = false;
  /// The source's system identifier.
  std::string cluster;
  std::vector<Value> values;
  std::string bytes;

  bool commits() const { return !is_unfinished && !defers_commit; }

  /// Nothing for a null or an unchanged value.
  std::optional<std::string_view> text(Value value) const {
    if (value.size >= Value::unchanged) return std::nullopt;
    return std::string_view{bytes}.substr(value.offset, value.size);
  }
};

}  // namespace walcat::target
