#pragma once

#include <optional>
#include <string>

#include "walcat/stream/link.hpp"

namespace walcat::stream {

/// Keeps a change that crashes the server from doing so every five seconds, for ever.
class CrashGuard {
 public:
  /// The link was lost without a word from the server, after it had streamed this much.
  void note_sudden_end(const Link& link, std::uint64_t bytes) { suspect_ = {link.backend, bytes}; }

  /// For each new link, before it streams from `position`. Throws `server_crashes` if the server
  /// has crashed twice at one place in the stream.
  void check(Link& link, Lsn position, const std::string& plugin);

 private:
  struct Loss {
    pg::Backend backend;
    std::uint64_t bytes = 0;
  };
  struct Crash {
    Lsn position;
    /// Of the connection that it ended.
    std::uint64_t bytes = 0;
    /// Its cause lies before this.
    Lsn wal_end;
  };

  static bool is_at_same_place(const Crash& earlier, const Crash& later);

  std::optional<Loss> suspect_;
  std::optional<Crash> last_crash_;
};

}  // namespace walcat::stream
