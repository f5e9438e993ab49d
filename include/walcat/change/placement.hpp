#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "walcat/catalog/column_match.hpp"
#include "walcat/change/lineage.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

/// Finds which catalog table a description from the stream refers to, and by which names a pattern
/// can match that table. A Placement points into the catalog.
struct Placement {
  struct Candidate {
    const catalog::History* history = nullptr;
    /// Null if the table was gone by the next look.
    std::shared_ptr<const catalog::Relation> version;
    /// As from `match_columns`; empty without a version.
    std::vector<std::vector<const catalog::Column*>> columns;
  };

  /// `held` is the version that an earlier Placement found for this description, or null. `xid` is
  /// the change's transaction, whose DDL the catalog may lack unless `is_complete`.
  Placement(const Table& table, const std::shared_ptr<const catalog::Relation>& held, Xid xid,
            bool is_complete, const catalog::Catalog& catalog);

  /// The only candidate; null if there is none, or more than one.
  const Candidate* only() const { return candidates.size() == 1 ? candidates.data() : nullptr; }

  catalog::StreamColumns columns;
  /// There can be several candidates only if the plugin does not send OIDs.
  std::vector<Candidate> candidates;
  /// The catalog may lack facts: the table is unknown or gone, or DDL is not visible yet.
  bool is_open = false;
  Lineage lineage;

 private:
  void add_possible_parents(const catalog::History* known, const std::set<std::string>& names,
                            const catalog::Catalog& catalog);
};

}  // namespace walcat::change
