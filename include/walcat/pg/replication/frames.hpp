#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <variant>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/client/dialect.hpp"

// The messages of the streaming replication protocol, each the body of one CopyData.
namespace walcat::pg {

/// A reading of the server's clock, as the time since 2000-01-01.
using ServerTime = std::chrono::microseconds;

struct XLogData {
  Lsn start;
  ServerTime sent{};
  std::string_view payload;  ///< Points into the parsed bytes.
};

struct Keepalive {
  Lsn wal_end;
  bool reply_requested = false;
};

using Frame = std::variant<XLogData, Keepalive>;

/// Throws `protocol` if the bytes are no frame of this dialect.
Frame parse_frame(std::string_view bytes, Dialect dialect);

struct StandbyStatus {
  Lsn written;
  Lsn flushed;
  bool reply_requested = false;

  bool operator==(const StandbyStatus&) const = default;
};

std::string encode(const StandbyStatus& status, std::chrono::system_clock::time_point now,
                   Dialect dialect);

}  // namespace walcat::pg
