#pragma once

#include <algorithm>
#include <array>
#include <string_view>

// The first server that has each feature, as in server_version_num.
namespace walcat::since {

inline constexpr int lock_timeout = 90300;
inline constexpr int idle_in_transaction_timeout = 90600;
inline constexpr int sql_on_replication = 100000;
inline constexpr int snapshot_choice = 100000;
inline constexpr int temporary_slots = 100000;
inline constexpr int group_access = 110000;
inline constexpr int hidden_rewrites = 110000;
inline constexpr int included_columns = 110000;
inline constexpr int missing_values = 110000;
inline constexpr int jit = 110000;
inline constexpr int streamed_truncates = 110000;
inline constexpr int generated_columns = 120000;
/// Older servers print up to 17 digits of a float, even where fewer would do.
inline constexpr int shortest_floats = 120000;
inline constexpr int slot_copies = 120000;
inline constexpr int tcp_user_timeout = 120000;
inline constexpr int published_partitioned_tables = 130000;
inline constexpr int pgoutput_messages = 140000;
inline constexpr int multiranges = 140000;
inline constexpr int concurrent_detach = 140000;
inline constexpr int idle_session_timeout = 140000;
inline constexpr int two_phase = 150000;
inline constexpr int row_filters = 150000;
/// pgoutput sends a Begin only with the first change.
inline constexpr int skipped_empty_transactions = 150000;
inline constexpr int decoding_on_standbys = 160000;
/// In older servers, pgoutput sends a renamed schema's old name until the stream ends.
inline constexpr int renamed_schemas = 160000;
inline constexpr int failover = 170000;
inline constexpr int inactivity_times = 170000;
inline constexpr int transaction_timeout = 170000;
inline constexpr int published_generated_columns = 180000;
/// The server can tell how one table is published, without a lock on all the others.
inline constexpr int publication_of_table = 190000;
inline constexpr int publication_exceptions = 190000;
/// The server and its programs write 0/01A2B3C8 for 0/1A2B3C8.
inline constexpr int padded_lsns = 190000;

}  // namespace walcat::since

namespace walcat {

/// Whether the server has the repairs to logical decoding of May 2025. Without them:
/// - A table that joins a publication while it is written can lose later changes.
/// - Advancing a slot can let vacuum remove catalog rows that decoding still needs.
///
/// Server 13 has most of the repairs too, but does not count, because advancing a slot there also
/// overlooks DDL in a subtransaction.
constexpr bool has_decoding_repairs(int server_version) {
  constexpr std::array first_repaired{140018, 150013, 160009, 170005};
  return server_version >= first_repaired.front() &&
         std::ranges::none_of(first_repaired, [&](int first) {
           return server_version / 10000 == first / 10000 && server_version < first;
         });
}

/// Whether the server has the fault that pg/replication/stray_aborts.hpp describes.
constexpr bool has_stray_aborts(int server_version) {
  return server_version >= 180000 && server_version < 180007;
}

inline constexpr std::string_view repaired_releases =
    "PostgreSQL 14.18, 15.13, 16.9, 17.5 or a later release";

}  // namespace walcat
