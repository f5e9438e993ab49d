#include "walcat/source/replication/pacer.hpp"

#include <algorithm>
#include <utility>

namespace walcat::source {
namespace {

using namespace std::chrono_literals;

// Fewer messages than this are a live transaction, which must not be held up.
constexpr std::size_t backlog_threshold = 64;

// A read of more bytes than this came from the server's send queue, which may hold more.
constexpr std::size_t trickle = std::size_t{16} << 10U;
constexpr Duration shortest_pause = 250us;
constexpr Duration longest_pause = 32ms;

// The server is silent while it reads the next transaction from the WAL. If such silences shortened
// the pauses, a backlog of 1,000-row transactions would keep the pauses too short to be of use.
constexpr std::uint64_t reading_silence = 4ms / 1us;

// A Unix socket holds a few hundred messages, and the server stalls when it is full. Pausing
// there saves our own wake-ups and nothing else.
constexpr std::size_t unix_trickle = std::size_t{64} << 10U;
constexpr Duration unix_pause = 200us;

}  // namespace

void Pacer::note_message(std::size_t size, pg::ServerTime sent, change::Role role) {
  ++backlog_messages_;
  bytes_this_round_ += size;
  // As unsigned numbers, because the times come from the wire and may be anything.
  const auto silence = static_cast<std::uint64_t>(sent.count()) -
                       static_cast<std::uint64_t>(std::exchange(last_sent_, sent).count());
  if (role == change::Role::begin && silence < reading_silence) return;
  longest_silence_ = std::max(longest_silence_, silence);
}

void Pacer::note_caught_up() {
  backlog_messages_ = 0;
  length_ = {};
}

Duration Pacer::pause() {
  const std::size_t bytes = std::exchange(bytes_this_round_, 0);
  if (backlog_messages_ < backlog_threshold || bytes == 0) return {};
  if (unix_socket_) return bytes < unix_trickle ? unix_pause : Duration{};
  if (bytes >= trickle) return {};

  // If the server fell silent for much of the last pause, either it had nothing to send or the
  // buffers were full. Both call for a shorter pause, whatever the rows and the network are like.
  const auto half = static_cast<std::uint64_t>(length_ / 2us);
  const bool too_long = std::exchange(longest_silence_, 0) > half;
  length_ = std::clamp(too_long ? length_ / 2 : length_ * 3 / 2, shortest_pause, longest_pause);
  return length_;
}

}  // namespace walcat::source
