#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/user_table.hpp"
#include "walcat/pg/client/connection.hpp"

// These need a connection in the server's encoding.
namespace walcat::pg {

using change::IdentityDefect;
using change::UserTable;
using change::UserTables;
using TablesByOid = std::map<change::Oid, const UserTable*>;

/// An SQL expression for the table that `c`, a row of pg_class, is a partition of.
std::string parent_sql(const Connection& connection);

/// The same, for an array of the tables that it directly inherits from without being a partition.
inline constexpr const char* bases_sql =
    "ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND NOT c.relispartition)";

/// From the columns "nspname" and "relname".
change::QualifiedName table_name(const Result& rows, int row, const Encoding& encoding);

/// In the order of their names.
UserTables list_tables(Connection& connection, const Encoding& encoding);

/// The result points into `tables`.
TablesByOid index_by_oid(const UserTables& tables);

/// "a, b, c and 7 more", in UTF-8.
std::string name_some(std::span<const std::string> names);
std::string name_some(const std::vector<const UserTable*>& tables, const Encoding& encoding);

}  // namespace walcat::pg
