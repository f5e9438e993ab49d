#include "walcat/source/stream_tail.hpp"

#include <endian.h>

#include <bit>
#include <cstring>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::source {
namespace {

/// Its value is the version 1, `begin`, the commit's end and stamp, `end` and `options`, with
/// spaces between.
constexpr const char* tail_state = "stream_tail";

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

StreamTail load_tail(const SourceStates& states) {
  const auto stored = states.find(tail_state);
  if (stored == states.end()) return {};
  const auto parts = split(stored->second, ' ');
  const auto number = [&](std::size_t index) {
    const bool is_known = parts.size() == 6 && parts[0] == "1";
    if (const auto value = parse_number<std::uint64_t>(is_known ? parts[index] : "")) return *value;
    throw Error{ErrorKind::refused, fmt::format("the stored state \"{}\" is damaged", tail_state)};
  };
  return {Lsn{number(1)},
          {Lsn{number(2)}, number(3)},
          Lsn{number(4)},
          static_cast<std::uint32_t>(number(5))};
}

void store_tail(StateStore& store, const StreamTail& tail) {
  if (!store.outlasts_run()) return;
  store.set_derived_state(
      tail_state, fmt::format("1 {} {} {} {} {}", tail.begin.value(), tail.commit.end.value(),
                              tail.commit.stamp, tail.end.value(), tail.options));
}

std::uint64_t hash_of(const Message& message) {
  // Which LSN a transaction's first or last message comes with can depend on the source.
  const Lsn lsn = message.role == change::Role::change ? message.lsn : Lsn{};
  return hash_of_bytes(message.bytes) ^ lsn.value();
}

Commit CommitStamper::finish(const Message& message) {
  const bool has_begun = std::exchange(has_begun_, false);
  Commit commit{.end = message.position(), .stamp = message.commit_time};
  // A message outside a transaction gets no stamp. wal2json does not always spell it the same way.
  if (commit.stamp == 0 && (has_begun || message.commit_end))
    commit.stamp = extend_hash(has_begun ? hash_ : 0, hash_of(message));
  return commit;
}

}  // namespace walcat::source
