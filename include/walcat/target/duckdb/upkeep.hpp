#pragma once

#include <cstdint>
#include <functional>

#include "walcat/target/duckdb/session.hpp"

namespace walcat::target::duckdb {

/// For a lake, after the feed's commit of that number: merges the small files of the tables that
/// `is_own` accepts, and removes the snapshots and files whose time is over. A failure only warns.
void keep_up(Session& session, std::uint64_t commits,
             const std::function<bool(const Name&)>& is_own);

}  // namespace walcat::target::duckdb
