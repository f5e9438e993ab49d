#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/client/parameters.hpp"

namespace walcat::pg {

/// Which end of WAL is meant on a primary: the insert, the write or the flush location.
enum class WalEnd : std::uint8_t { inserted, written, flushed };

/// An SQL expression for the end of WAL. On a standby that is the end of what has been replayed.
std::string wal_end_sql(WalEnd kind);

/// The body of a thread. Until it is stopped, it asks the server each second where its WAL ends,
/// which a logical stream does not tell. It calls `report` with 0/0 if there is no answer.
void poll_wal_end(const std::stop_token& stop, const Parameters& parameters,
                  const std::function<void(Lsn)>& report);

}  // namespace walcat::pg
