#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "walcat/base/server_version.hpp"
#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::backfill {

/// A table's name as the output has it. A consumer knows a table by nothing else.
using Name = change::QualifiedName;

/// A query waits only this long for a table's lock, so as not to hold up other tables or DDL.
inline constexpr std::chrono::milliseconds lock_timeout{500};

/// Why a table is copied, as the output spells it.
namespace copy_reason {
inline constexpr const char* is_new = "new";
inline constexpr const char* reload = "reload";
inline constexpr const char* stale = "stale";
inline constexpr const char* gap = "gap";
/// Only rows whose keys have changed are read again. The output never shows this reason.
inline constexpr const char* moved = "moved";
}  // namespace copy_reason

struct Settings {
  std::string slot;
  snapshot::Scope scope;
  /// Rows a second; 0 for no limit.
  std::uint64_t rate = 0;
  bool reloads_stale = false;
  /// The consumer cannot carry unchanged TOAST values over from a row's old key to its new key.
  bool rereads_moved_rows = false;
  /// The format needs calls of Formatter::describe.
  bool describes = false;
  /// Set for an output of tables, which follows DDL as catalog::Evidence describes. It returns the
  /// tables that the output has found stale since the last call, each with the reason.
  std::function<std::map<Name, std::string>()> take_stale;
  /// Sync after each chunk, so that a crash loses at most one chunk.
  bool syncs_each_chunk = false;
  /// The source ends once nothing is left to copy.
  bool ends = false;
  /// Reconnect after a schema is renamed: the server keeps sending the old name, and the slot is
  /// not temporary.
  bool restarts_for_schemas = false;

  bool follows_ddl() const { return take_stale != nullptr; }
  bool streams_truncates() const { return scope.server_version >= since::streamed_truncates; }
  /// Whether a walsender can go on with outdated catalog rows until it ends. It does so once it has
  /// decoded a transaction that was open while a publication or a type was altered.
  bool keeps_old_catalog() const { return !has_decoding_repairs(scope.server_version); }
};

}  // namespace walcat::source::backfill
