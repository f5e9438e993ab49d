#pragma once

#include <map>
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

/// In the order of their names.
UserTables list_tables(Connection& connection, const Encoding& encoding);

/// The result points into `tables`.
TablesByOid index_by_oid(const UserTables& tables);

/// Warns of each pattern that matches nothing, or names that differ only in case.
void warn_of_doubtful_patterns(Connection& connection, const UserTables& tables,
                               const change::FilterSettings& filter, const Encoding& encoding);

/// "a, b, c and 7 more", in UTF-8.
std::string name_some(const std::vector<const UserTable*>& tables, const Encoding& encoding);

}  // namespace walcat::pg
