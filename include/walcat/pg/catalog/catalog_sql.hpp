#pragma once

#include <string>

#include "walcat/change/catalog.hpp"

// The statements of read_catalog().
namespace walcat::pg::catalog_sql {

/// Gives `snapshot`, `digest` and `now`.
std::string overview();
std::string tables(const change::CatalogRequest& request, int server_version);
/// Has no rows if the digest, a literal, still holds.
std::string listing(const std::string& digest);
std::string types(const change::CatalogRequest& request);
std::string unique_keys();
std::string utc_offsets(change::QuarterHours from);
/// Gives `wal_end`, `microseconds` and `awaited_has_no_ddl`.
std::string ending(change::Xid awaited);

}  // namespace walcat::pg::catalog_sql
