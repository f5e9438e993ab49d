#pragma once

#include <algorithm>
#include <cstdint>

#include "walcat/base/lsn.hpp"
#include "walcat/base/resume_point.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source {

/// A restored server uses the same positions and transaction IDs again, so those cannot tell two
/// commits apart.
struct Commit {
  Lsn end;
  /// The commit's time or, if the plugin does not send that, a hash of its transaction.
  std::uint64_t stamp = 0;

  bool operator==(const Commit&) const = default;
};

/// The last stretch that was read: between `begin` and `end`, the plugin sent this commit and no
/// other. A server that has the same history will do so again.
struct StreamTail {
  Lsn begin;
  /// Empty if the plugin sent none.
  Commit commit;
  Lsn end;
  /// A checksum of the plugin's options. Under other options it may send other commits.
  std::uint32_t options = 0;

  void add(const Commit& next) {
    begin = std::max(begin, end);
    commit = next;
  }
};

/// Gives an empty tail if the states have none. Throws `refused` if it is damaged.
StreamTail load_tail(const SourceStates& states);
void store_tail(StateStore& store, const StreamTail& tail);

/// A hash of the bytes and the LSN. Stamps are stored, so this function must never change.
std::uint64_t hash_of(const Message& message);

constexpr std::uint64_t extend_hash(std::uint64_t hash, std::uint64_t next) {
  constexpr std::uint64_t prime = 1'000'003;
  return (hash * prime) + next;
}

/// Follows a stream's messages, to give each commit its stamp.
class CommitStamper {
 public:
  /// For a message that ends no transaction. `hash` is its `hash_of`.
  void note(const Message& message, std::uint64_t hash) {
    if (message.role == change::Role::change) {
      hash_ = extend_hash(hash_, hash);
    } else {
      has_begun_ = message.role == change::Role::begin;
      hash_ = hash;
    }
  }
  /// For a message that ends one.
  Commit finish(const Message& message);
  bool has_begun() const { return has_begun_; }

 private:
  bool has_begun_ = false;
  std::uint64_t hash_ = 0;
};

}  // namespace walcat::source
