#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "walcat/catalog/column_match.hpp"
#include "walcat/change/lineage.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

/// Which of the catalog's tables a description of the stream's is, and under which names a pattern
/// can mean it. It points into the catalog.
struct Placement {
  struct Candidate {
    const catalog::History* history = nullptr;
    /// Null if the table was gone by the next look.
    std::shared_ptr<const catalog::Relation> version;
    /// As from `match_columns`; empty without a version.
    std::vector<std::vector<const catalog::Column*>> columns;
  };

  /// `held` is the version that an earlier placement of this description has found, or null. `xid`
  /// is the change's transaction. Without `is_complete`, the catalog lacks DDL of that one.
  Placement(const Table& table, const std::shared_ptr<const catalog::Relation>& held, Xid xid,
            bool is_complete, const catalog::Catalog& catalog);

  /// Null if there is none, or more than one.
  const Candidate* only() const { return candidates.size() == 1 ? candidates.data() : nullptr; }

  catalog::StreamColumns columns;
  /// There can be several only if the plugin does not tell OIDs.
  std::vector<Candidate> candidates;
  /// The table may be one of which the catalog has not shown all.
  bool is_open = false;
  Lineage lineage;

 private:
  void add_possible_parents(const catalog::History* known, const std::set<std::string>& names,
                            const catalog::Catalog& catalog);
};

}  // namespace walcat::change
