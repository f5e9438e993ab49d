#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/client/conninfo.hpp"

namespace walcat::pg {

/// How far the primary has to have got with WAL for it to count.
enum class WalEnd : std::uint8_t { inserted, written, flushed };

/// An SQL expression for the end of WAL. On a standby that is the end of what has been replayed.
std::string wal_end_sql(WalEnd kind);

/// Asks the server each second where its WAL ends, which a logical stream does not tell. The
/// thread has a connection of its own, and calls `report` with 0/0 if there is no answer.
std::jthread poll_wal_end(Parameters parameters, std::function<void(Lsn)> report);

}  // namespace walcat::pg
