#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/pg/connection.hpp"

// These need a connection in the server's encoding.
namespace walcat::pg {

/// Why a publication of a table would make its UPDATE and DELETE fail.
enum class IdentityDefect : std::uint8_t { none, missing, deferrable, generated };

/// A table whose changes are logged, or a partitioned one.
struct UserTable {
  change::Oid oid = 0;
  change::QualifiedName name;
  std::string in_sql;  ///< Qualified and quoted.
  bool partitioned = false;
  bool full_identity = false;
  IdentityDefect defect = IdentityDefect::none;
  std::vector<change::Oid> ancestors;  ///< The nearest first.
  change::Lineage lineage;

  bool has_ancestor_in(const std::set<change::Oid>& oids) const {
    return std::ranges::any_of(ancestors,
                               [&](change::Oid ancestor) { return oids.contains(ancestor); });
  }
  bool is_covered_by(const std::set<change::Oid>& oids) const {
    return oids.contains(oid) || has_ancestor_in(oids);
  }
};

using UserTables = std::vector<UserTable>;
using TablesByOid = std::map<change::Oid, const UserTable*>;

/// In the order of their names.
UserTables list_tables(Connection& connection, const Encoding& encoding);

/// The result points into `tables`.
TablesByOid index_by_oid(const UserTables& tables);

/// Warns of each pattern that matches nothing, or names that differ only in case.
void warn_of_doubtful_patterns(Connection& connection, const UserTables& tables,
                               const FilterSettings& filter, const Encoding& encoding);

/// "a, b, c and 7 more", in UTF-8.
std::string name_some(const std::vector<const UserTable*>& tables, const Encoding& encoding);

}  // namespace walcat::pg
