#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/verify/judge.hpp"
#include "walcat/verify/sorter.hpp"

namespace walcat::verify {

/// One field of a row, in the target's encoding.
struct Value {
  enum class State : std::uint8_t { unchanged, computed, null, present };

  static Value of(const change::Cell& cell, bool takes_bytes);
  /// For a row that is older than the field's column.
  static Value older(const Check::Field& field);

  State state = State::null;
  std::string_view text;
};

/// Finds the rows that differ, in bounded memory and without any order. The backlog comes first,
/// and then the rows of a group of tables at a time. Most rows only add their hash to a bucket,
/// from which the source's row takes it away again. The judge gets the rows that the backlog
/// touches and, in a second pass, those of the buckets that are not empty.
class Comparison {
 public:
  /// The arguments must outlive it.
  Comparison(std::span<Check> checks, target::Reader& target);

  /// `order` is as in Fact. There is one value for each of the check's fields.
  void add(Check& check, Fact::Kind kind, std::uint64_t order, std::span<const Value> values);

  /// Call it after the backlog, and after the source's rows.
  void flush();

  /// Call it after a group's rows. Returns whether they all have to be added again.
  bool end_pass();

  /// Completes the results. `encoding` is that of the values.
  void finish(const Encoding& encoding);

 private:
  /// A row of the source that waits for the target to respell it.
  struct Waiting {
    Check* check = nullptr;
    Fact::Kind kind = Fact::Kind::source;
    std::uint64_t order = 0;
    std::vector<std::pair<Value::State, std::string>> values;
  };

  void enter(Check& check, Fact::Kind kind, std::uint64_t order, std::span<const Value> values);

  std::span<Check> checks_;
  target::Reader& target_;
  std::vector<Waiting> waiting_;
  std::size_t waiting_bytes_ = 0;

  /// By the hash of a key. It may be set for further keys, which only costs time.
  std::vector<bool> is_touched_;
  std::vector<std::uint64_t> buckets_;
  bool is_second_pass_ = false;
  Sorter facts_;

  // Only to spare allocations.
  Fact fact_;
  std::string bytes_;
};

}  // namespace walcat::verify
