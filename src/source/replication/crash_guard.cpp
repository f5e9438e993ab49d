#include "walcat/source/replication/crash_guard.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/pg/replication/stray_aborts.hpp"

namespace walcat::source {

bool CrashGuard::is_at_same_place(const Crash& earlier, const Crash& later) {
  // A crash loses what was still in the socket's buffers, so the next connection may get that much
  // further before the same change ends it. That connection also repeats an unfinished transaction.
  constexpr std::uint64_t most_in_flight = std::uint64_t{16} << 20U;
  const std::uint64_t replayed = later.position == earlier.position ? earlier.bytes : 0;
  return later.position < earlier.wal_end && later.bytes <= replayed + most_in_flight;
}

void CrashGuard::check(pg::ReplicationConnection& replication, Lsn position,
                       const std::string& name, const plugin::Plugin& plugin) {
  if (!suspect_) return;
  const bool crashed = pg::has_crashed_since(replication.connection, suspect_->backend);
  const Crash crash{position, suspect_->bytes, replication.system.wal_end};
  suspect_.reset();
  if (!crashed) return;
  if (!last_crash_ || !is_at_same_place(*last_crash_, crash)) {
    last_crash_ = crash;
    log::warn("the server has recovered from a crash; going on from {}", position.text());
    return;
  }
  const std::string_view hint =
      pg::suffers_from_stray_aborts(replication.connection.server_version(), plugin)
          ? pg::stray_aborts_hint
          : "Update the server or the plugin, or as a last resort give up the changes that crash "
            "it with pg_replication_slot_advance().";
  throw Error{ErrorKind::server_crashes,
              fmt::format("the server has crashed twice while plugin \"{}\" was decoding after {}",
                          name, position.text()),
              fmt::format("If the server's log blames another process than the walsender, just "
                          "start again. Otherwise: {}",
                          hint)};
}

}  // namespace walcat::source
