#pragma once

#include <cstddef>
#include <cstdint>

#include "walcat/base/clock.hpp"
#include "walcat/change/role.hpp"
#include "walcat/pg/replication/frames.hpp"

namespace walcat::source {

/// Decides when to leave the socket alone for a while.
///
/// A walsender sends every message by itself, and over TCP an eager reader makes it pay for a
/// packet and a wake-up each time, which is most of its work. If nobody reads, its messages join
/// in the kernel's buffers instead. So we pause during a backlog, and only then.
class Pacer {
 public:
  explicit Pacer(bool unix_socket) : unix_socket_(unix_socket) {}

  void note_message(std::size_t size, pg::ServerTime sent, change::Role role);
  /// The server has no more to send.
  void note_caught_up();

  /// How long to pause, now that the socket has been drained.
  Duration pause();

 private:
  bool unix_socket_;
  std::size_t backlog_messages_ = 0;
  std::size_t bytes_this_round_ = 0;
  pg::ServerTime last_sent_{};
  std::uint64_t longest_silence_ = 0;  ///< In microseconds, since the last pause began.
  Duration length_{};
};

}  // namespace walcat::source
