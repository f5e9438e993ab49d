#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "walcat/catalog/tracker.hpp"
#include "walcat/pg/client/connection.hpp"

// The statements of a look at the catalog, each with the function that reads its result. `oids` is
// an SQL array; for tables, an empty text stands for all.
namespace walcat::pg::catalog_sql {

/// Gives `snapshot`, `now`, `deleted_entries`, `tables_digest` and `publications_digest`. If there
/// was an `earlier` snapshot, also gives the tables and those of the `types` that have been
/// `written` since.
std::string changes(const std::string& earlier, const std::string& types, bool with_publications,
                    int server_version);
/// Gives the `oid` of each table with its number of `unique_indexes`, and that of those `types`
/// that exist with none.
std::string listing(const std::string& types);

std::string tables(const std::string& oids, bool with_defaults, int server_version);
catalog::Relation table_at(const Result& rows, int row, const Encoding& encoding);

/// Those of the tables' columns and the `asked` ones, all the way down.
std::string types(const std::string& oids, const std::set<catalog::TypeKey>& asked,
                  int server_version);
catalog::DataType type_at(const Result& rows, int row, const Encoding& encoding);

inline constexpr const char* with_defaults_of_own_types =
    "SELECT attrelid FROM pg_attribute WHERE atthasdef AND atttypid >= 16384";

/// Three statements.
std::string publications(int server_version);
/// Sets the update's publications to those of these names, and its entries.
void read_publications(std::span<const Result, 3> results, const std::vector<std::string>& names,
                       const Connection& connection, catalog::Update& update);

std::string utc_offsets(catalog::QuarterHours from);
/// Gives `wal_end`, `microseconds` and `awaited_has_no_ddl`.
std::string ending(catalog::Xid awaited);

}  // namespace walcat::pg::catalog_sql
