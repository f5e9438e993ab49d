#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "walcat/catalog/tracker.hpp"
#include "walcat/pg/client/connection.hpp"

// The statements that read the catalog, each with the function that parses its result. `oids` is an
// SQL array of tables, or an empty string for all tables.
namespace walcat::pg::catalog_sql {

/// Selects `snapshot`, `now`, `deleted_entries`, `tables_digest` and `publications_digest`. Given
/// an `earlier` snapshot, also selects as `written` the tables and those of `types` that have
/// changed since.
std::string changes(const std::string& earlier, const std::string& types, bool with_publications,
                    int server_version);
/// Selects the `oid` and the number of `unique_indexes` of each table. Also selects the `oid` of
/// each of `types` that still exists, with a null for `unique_indexes`.
std::string listing(const std::string& types);

std::string tables(const std::string& oids, bool with_defaults, int server_version);
catalog::Relation table_at(const Result& rows, int row, const Encoding& encoding);

/// Selects the types of the tables' columns, the `asked` types, and all types nested in those.
std::string types(const std::string& oids, const std::set<catalog::TypeKey>& asked,
                  int server_version);
catalog::DataType type_at(const Result& rows, int row, const Encoding& encoding);

inline constexpr const char* with_defaults_of_own_types =
    "SELECT attrelid FROM pg_attribute WHERE atthasdef AND atttypid >= 16384";

/// Three statements, which select the publications, their tables and their schemas.
std::string publications(int server_version);
/// Sets `update.publications` to the publications in `names`, and `update.entries` for all of them.
void read_publications(std::span<const Result, 3> results, const std::vector<std::string>& names,
                       const Connection& connection, catalog::Update& update);

std::string utc_offsets(catalog::QuarterHours from);
/// Selects `wal_end`, `microseconds` and `awaited_has_no_ddl`.
std::string ending(catalog::Xid awaited);

}  // namespace walcat::pg::catalog_sql
