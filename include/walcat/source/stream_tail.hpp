#pragma once

#include <cstdint>

#include "walcat/base/resume_point.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source {

/// A hash of the bytes and the LSN. Stamps are stored, so this function must never change.
std::uint64_t hash_of(const Message& message);

constexpr std::uint64_t extend_hash(std::uint64_t hash, std::uint64_t next) {
  constexpr std::uint64_t prime = 1'000'003;
  return (hash * prime) + next;
}

/// Follows a stream's messages, to give each commit the stamp of a StampedCommit.
class CommitStamper {
 public:
  /// For a message that does not end a transaction. `hash` must be `hash_of(message)`.
  void note(const Message& message, std::uint64_t hash) {
    if (message.role == change::Role::change) {
      hash_ = extend_hash(hash_, hash);
    } else {
      has_begun_ = message.role == change::Role::begin;
      hash_ = hash;
    }
  }
  /// For a message that ends a transaction.
  StampedCommit finish(const Message& message);
  bool has_begun() const { return has_begun_; }

 private:
  bool has_begun_ = false;
  std::uint64_t hash_ = 0;
};

}  // namespace walcat::source
