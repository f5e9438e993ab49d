#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::backfill {

/// A query on a table gives up after that, so that it holds up neither other tables nor DDL.
inline constexpr std::chrono::milliseconds lock_timeout{500};

struct Settings {
  std::string slot;
  snapshot::Scope scope;
  /// Rows a second; 0 for no limit.
  std::uint64_t rate = 0;
  bool reloads_stale = false;
  /// The consumer cannot take large values over from the old key of a row to the new.
  bool rereads_moved_rows = false;
  /// So that a crash takes back no more than one chunk.
  bool syncs_each_chunk = false;
  /// The source ends once nothing is left to copy.
  bool ends = false;
  /// The stream needs a new connection after a schema is renamed, and its slot outlasts that.
  bool restarts_for_schemas = false;
};

}  // namespace walcat::source::backfill
