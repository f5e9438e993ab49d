#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::backfill {

/// A table's name as the output has it. A consumer knows a table by nothing else.
using Name = change::QualifiedName;

/// A query on a table gives up after that, so that it holds up neither other tables nor DDL.
inline constexpr std::chrono::milliseconds lock_timeout{500};

/// Why a table is copied, as the output spells it.
namespace copy_reason {
inline constexpr const char* is_new = "new";
inline constexpr const char* reload = "reload";
inline constexpr const char* stale = "stale";
inline constexpr const char* gap = "gap";
/// Only rows that have changed their keys are read. The output never has this reason.
inline constexpr const char* moved = "moved";
}  // namespace copy_reason

struct Settings {
  std::string slot;
  snapshot::Scope scope;
  /// Rows a second; 0 for no limit.
  std::uint64_t rate = 0;
  bool reloads_stale = false;
  /// The consumer cannot take large values over from the old key of a row to the new.
  bool rereads_moved_rows = false;
  /// The format wants to be told what each table is like.
  bool describes = false;
  /// So that a crash takes back no more than one chunk.
  bool syncs_each_chunk = false;
  /// The source ends once nothing is left to copy.
  bool ends = false;
  /// The stream needs a new connection after a schema is renamed, and its slot outlasts that.
  bool restarts_for_schemas = false;
};

}  // namespace walcat::source::backfill
