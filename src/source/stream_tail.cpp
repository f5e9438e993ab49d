#include "walcat/source/stream_tail.hpp"

#include <endian.h>

#include <bit>
#include <cstring>
#include <utility>

namespace walcat::source {
namespace {

std::uint64_t hash_of_bytes(std::string_view bytes) {
  std::uint64_t hash = bytes.size();
  std::uint64_t word = 0;
  const auto mix_in = [&](std::size_t size) {
    constexpr std::uint64_t odd = 0x9E37'79B9'7F4A'7C15;
    std::memcpy(&word, bytes.data(), size);
    hash = std::rotl((hash ^ le64toh(word)) * odd, 31);
    bytes.remove_prefix(size);
  };
  while (bytes.size() >= sizeof word) mix_in(sizeof word);
  if (!bytes.empty()) mix_in(bytes.size());
  return hash;
}

}  // namespace

std::uint64_t hash_of(const Message& message) {
  // The LSN of a begin or a commit is left out, because it can differ between a walsender and jobs.
  const Lsn lsn = message.role == change::Role::change ? message.lsn : Lsn{};
  return hash_of_bytes(message.bytes) ^ lsn.value();
}

StampedCommit CommitStamper::finish(const Message& message) {
  const bool has_begun = std::exchange(has_begun_, false);
  StampedCommit commit{.end = message.position(), .stamp = message.commit_time};
  // A message outside a transaction gets no stamp. wal2json does not always spell it the same way.
  if (commit.stamp == 0 && (has_begun || message.commit_end))
    commit.stamp = extend_hash(has_begun ? hash_ : 0, hash_of(message));
  return commit;
}

}  // namespace walcat::source
