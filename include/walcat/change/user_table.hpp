#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "walcat/change/filter.hpp"
#include "walcat/change/table.hpp"

// Tables as the catalog shows them today.
namespace walcat::change {

/// Why a publication of a table would make its UPDATE and DELETE fail.
enum class IdentityDefect : std::uint8_t { none, missing, deferrable, generated };

/// A table whose changes are logged, or a partitioned one.
struct UserTable {
  Oid oid = 0;
  QualifiedName name;
  QualifiedName name_bytes;  ///< As the server has it.
  std::string in_sql;        ///< Qualified and quoted, in the server's encoding.
  bool partitioned = false;
  bool full_identity = false;
  IdentityDefect defect = IdentityDefect::none;
  std::vector<Oid> ancestors;  ///< The nearest first.
  /// The tables that it inherits from without being a partition, at all levels.
  std::set<Oid> bases;
  Lineage lineage;

  bool has_ancestor_in(const std::set<Oid>& oids) const {
    return std::ranges::any_of(ancestors, [&](Oid ancestor) { return oids.contains(ancestor); });
  }
  bool is_covered_by(const std::set<Oid>& oids) const {
    return oids.contains(oid) || has_ancestor_in(oids);
  }
};

using UserTables = std::vector<UserTable>;

}  // namespace walcat::change
