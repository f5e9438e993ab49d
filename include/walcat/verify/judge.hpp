#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/verify/check.hpp"

namespace walcat::verify {

/// What is known of one row at one time. Its bytes sort by table, key and `order`.
struct Fact {
  enum class Kind : std::uint8_t {
    target,  ///< The target has the row.
    insert,
    update,  ///< The key stays the same.
    remove,
    /// A `remove`, whose row gives its unchanged values to the `arrival` with the next `order`.
    departure,
    arrival,
    source,  ///< The source has the row.
  };

  // No value has one of these hashes.
  /// The value is that of the row's earlier version.
  static constexpr std::uint64_t unchanged = 0;
  /// The target will compute the value.
  static constexpr std::uint64_t computed = 1;
  static constexpr std::uint64_t null = 2;

  /// Stands for NULL in a key. No text has this byte alone.
  static constexpr std::string_view null_in_key = "\xFF";

  static Fact decode(std::string_view bytes);
  void encode(std::string& bytes) const;

  /// The index of the table's check.
  std::uint32_t table = 0;
  /// The key's values, each followed by a NUL. Without a key, a hash of the whole row.
  std::string key;
  /// 0 for the target, a change's number for the backlog, and the highest number for the source.
  std::uint64_t order = 0;
  Kind kind = Kind::target;
  /// A hash for each of the check's fields. It is empty for a table without a key.
  std::vector<std::uint64_t> values;
};

/// Lays the backlog's changes over the target's rows, compares those with the source's, and enters
/// the differences in the checks' results.
class Judge {
 public:
  /// `encoding` is that of the keys.
  Judge(std::span<Check> checks, Encoding encoding)
      : checks_(checks), encoding_(std::move(encoding)) {}

  /// The facts have to come in the order of their bytes.
  void take(Fact fact);
  void finish();

 private:
  struct Row {
    std::vector<std::uint64_t> values;
    /// The `order` of the departure that has its unchanged values; 0 if there is none.
    std::uint64_t origin = 0;
  };

  /// A row whose values have to be looked up under another key, which may come later.
  struct Deferred {
    Fact source;
    Row row;
  };

  void count(const Fact& fact);
  void apply(Fact fact);
  void conclude_key();
  void compare(const Fact& source, const Row& row);
  void enter(const Fact& where, Result::Rows Result::* kind, std::uint64_t count);

  std::span<Check> checks_;
  Encoding encoding_;

  // For the current key.
  Fact current_;
  /// The rows that the target will have, and those that the source has. Each is usually one.
  std::vector<Row> rows_;
  std::vector<Fact> sources_;
  /// Without a key: how many more of these rows the target will have than the source.
  std::int64_t surplus_ = 0;

  std::map<std::uint64_t, Row> departed_;
  std::vector<Deferred> deferred_;
};

}  // namespace walcat::verify
