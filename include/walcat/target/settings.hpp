#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "walcat/base/clock.hpp"
#include "walcat/sink/abilities.hpp"

namespace walcat::target {

inline constexpr sink::Abilities postgresql_abilities{
    .name = "PostgreSQL", .exactly_once = true, .has_tables = true};
inline constexpr sink::Abilities duckdb_abilities{
    .name = "a DuckDB file", .exactly_once = true, .has_tables = true, .runs_duckdb = true};
inline constexpr sink::Abilities lake_abilities{.name = "a DuckLake",
                                                .exactly_once = true,
                                                .has_tables = true,
                                                .runs_duckdb = true,
                                                .is_lake = true};

enum class Kind : std::uint8_t { postgresql, duckdb_file, lake_in_sqlite, lake_in_postgresql };

constexpr const sink::Abilities& abilities_of(Kind kind) {
  if (kind == Kind::postgresql) return postgresql_abilities;
  return kind == Kind::duckdb_file ? duckdb_abilities : lake_abilities;
}

struct Settings {
  Kind kind = Kind::postgresql;
  /// A path, or a connection string. It may hold a password, and so is never logged.
  std::string address;
  /// walcat may take on tables with rows that it has not written, and replace those rows.
  bool replaces_rows = false;
  /// In bytes.
  std::uint64_t duckdb_memory = std::uint64_t{1} << 30U;
  /// Where a new lake keeps its files; empty for a folder beside the catalog.
  std::string data_path;
  /// How long a lake keeps its snapshots; nothing for ever.
  std::optional<Duration> snapshot_lifetime;

  bool is_lake() const { return abilities_of(kind).is_lake; }
};

}  // namespace walcat::target
