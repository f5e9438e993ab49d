#include "walcat/target/duckdb/upkeep.hpp"

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/log.hpp"

namespace walcat::target::duckdb {

namespace {

using namespace std::chrono_literals;

/// So many files of like size become one, and so each row is written again only a few times.
constexpr int files_in_merge = 8;
constexpr std::uint64_t largest_merged_file = std::uint64_t{64} << 20U;
/// A reader may still be using a file that a merge has replaced.
constexpr Duration time_for_readers = 1h;

constexpr const char* files_query = R"(
WITH files AS (
  SELECT schema_name, table_name, f.record_count AS rows, f.file_size_bytes AS bytes, d.delete_count AS deleted
  FROM {0}.ducklake_data_file f
  JOIN {0}.ducklake_table t ON t.table_id = f.table_id AND t.end_snapshot IS NULL
  JOIN {0}.ducklake_schema s ON s.schema_id = t.schema_id AND s.end_snapshot IS NULL
  LEFT JOIN {0}.ducklake_delete_file d ON d.data_file_id = f.data_file_id AND d.end_snapshot IS NULL
  WHERE f.end_snapshot IS NULL))";

// DuckLake merges no file with deleted rows, and can only rewrite all that have lost a given share.
// That share is low if there are so many such files that opening them takes as long as the rows do.
constexpr const char* rewrites_query = R"(
SELECT json_array(schema_name, table_name, if(count(deleted) > 2 + sum(rows) / 250000, 0, 0.1))
FROM files GROUP BY schema_name, table_name
HAVING count(deleted) > 2 + sum(rows) / 250000 OR max(deleted / rows) >= 0.1)";

constexpr const char* merges_query = R"(
SELECT json_array(schema_name, table_name, max(size)) FROM (
  SELECT schema_name, table_name, pow({0}, floor(log({0}, greatest(bytes, 65536))) + 1)::BIGINT AS size
  FROM files WHERE deleted IS NULL AND bytes < {1} GROUP BY ALL HAVING count(*) >= {0})
GROUP BY schema_name, table_name)";

// The snapshot that was the current one at the limit is a part of the history that stays.
constexpr const char* expired_query = R"(
SELECT json_array(list(snapshot_id)) FROM ducklake_snapshots('{0}') WHERE snapshot_id < (
  SELECT max(snapshot_id) FROM ducklake_snapshots('{0}') WHERE snapshot_time <= {1}))";

std::string ago(Duration time) { return fmt::format("now() - to_microseconds({})", time / 1us); }

void call_for_tables(Session& session, const std::string& query, std::string_view function,
                     std::string_view option, const std::function<bool(const Name&)>& is_own) {
  std::vector<std::string> calls;
  session.run(fmt::format(files_query, catalog_alias) + query, [&](const nlohmann::json& row) {
    const Name name{row.at(0), row.at(1)};
    if (!is_own(name)) return;
    calls.push_back(fmt::format("CALL {}('{}', {}, schema => {}, {} => {})", function, target_alias,
                                constant(name.name), constant(name.schema), option,
                                row.at(2).dump()));
  });
  if (calls.empty()) return;
  session.transact([&] {
    for (const std::string& call : calls) session.run(call);
  });
}

// With SQLite, DuckLake's own `older_than` may go by the date alone, and so take a day too much.
void expire_snapshots(Session& session, Duration lifetime) {
  const auto expired = session.row(fmt::format(expired_query, target_alias, ago(lifetime))).at(0);
  if (expired.is_null()) return;
  session.run(fmt::format("CALL ducklake_expire_snapshots('{}', versions => {})", target_alias,
                          expired.dump()));
}

void remove_unused_files(Session& session, Duration unused_for) {
  const bool are_all_old =
      session.is_true(fmt::format("NOT EXISTS (FROM {}.ducklake_files_scheduled_for_deletion WHERE "
                                  "schedule_start::TIMESTAMPTZ > {})",
                                  catalog_alias, ago(unused_for)));
  session.run(
      fmt::format("CALL ducklake_cleanup_old_files('{}', {})", target_alias,
                  are_all_old ? "cleanup_all => true" : "older_than => " + ago(unused_for + 24h)));
}

}  // namespace

void keep_up(Session& session, std::uint64_t commits,
             const std::function<bool(const Name&)>& is_own) {
  const std::optional<Duration>& lifetime = session.settings().snapshot_lifetime;
  const bool merges = commits % files_in_merge == 0;
  try {
    if (merges) {
      call_for_tables(session, rewrites_query, "ducklake_rewrite_data_files", "delete_threshold",
                      is_own);
      call_for_tables(session, fmt::format(merges_query, files_in_merge, largest_merged_file),
                      "ducklake_merge_adjacent_files", "max_file_size", is_own);
    }
    if (lifetime) expire_snapshots(session, *lifetime);
    if (merges || lifetime)
      remove_unused_files(session, std::min(lifetime.value_or(time_for_readers), time_for_readers));
  } catch (const std::runtime_error& error) {
    log::warn("could not tidy the lake's files: {}", printable(error.what()));
  }
}

}  // namespace walcat::target::duckdb
