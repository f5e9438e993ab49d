#pragma once

#include <optional>
#include <string>

#include "walcat/pg/replication/system.hpp"
#include "walcat/plugin/plugin.hpp"

namespace walcat::source {

/// Ends the run if a change crashes the server, so that retries do not crash it again for ever.
class CrashGuard {
 public:
  /// Records that the connection has ended in an error after streaming `bytes`.
  void note_sudden_end(const pg::ReplicationConnection& lost, std::uint64_t bytes) {
    suspect_ = {lost.backend, bytes};
  }

  /// For each new connection, before it streams from `position`. Throws `server_crashes` if the
  /// server has crashed twice at one place in the stream.
  void check(pg::ReplicationConnection& replication, Lsn position, const std::string& name,
             const plugin::Plugin& plugin);

 private:
  struct Loss {
    pg::Backend backend;
    std::uint64_t bytes = 0;
  };
  struct Crash {
    Lsn position;
    /// What the connection had streamed when the crash ended it.
    std::uint64_t bytes = 0;
    /// The change that caused the crash lies before this position.
    Lsn wal_end;
  };

  static bool is_at_same_place(const Crash& earlier, const Crash& later);

  std::optional<Loss> suspect_;
  std::optional<Crash> last_crash_;
};

}  // namespace walcat::source
