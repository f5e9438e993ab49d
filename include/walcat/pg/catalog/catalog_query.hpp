#pragma once

#include <map>
#include <string>

#include "walcat/catalog/tracker.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// Takes one look at the catalog after another. The first reads everything, and each later one only
/// what has been written since. None waits for a lock on a table of the user's.
class CatalogQuery {
 public:
  explicit CatalogQuery(catalog::Needs needs) : needs_(std::move(needs)) {}

  /// Looks in the connection's transaction if it has one. The connection must be in the server's
  /// encoding. A look that fails has had no effect.
  catalog::Answer look(Connection& connection, const catalog::Request& request = {});

 private:
  /// What the last look has shown.
  struct Seen {
    std::string snapshot;
    std::string tables_digest;
    std::string publications_digest;
    bool has_found_changes = false;
  };
  class Looker;

  catalog::Needs needs_;
  Seen seen_;
  /// With the number of their unique indexes, because a dropped one leaves no row to find.
  std::map<catalog::Oid, std::size_t> tables_;
  /// The user's own, each with the relation that has its fields, or 0.
  std::map<catalog::TypeKey, catalog::Oid> types_;
};

}  // namespace walcat::pg
