#pragma once

#include <map>
#include <string>

#include "walcat/catalog/tracker.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// Reads the catalog repeatedly. The first read (or "look") gets everything, and each later one
/// only what has been written since. No look waits for a lock on a user's table.
class CatalogQuery {
 public:
  explicit CatalogQuery(catalog::Needs needs) : needs_(std::move(needs)) {}

  /// Runs in the connection's transaction if one is open. The connection must be in the server's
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
  /// The known tables, each with its number of unique indexes, which reveals a dropped index.
  std::map<catalog::Oid, std::size_t> tables_;
  /// The known user-defined types, each with its pg_type.typrelid.
  std::map<catalog::TypeKey, catalog::Oid> types_;
};

}  // namespace walcat::pg
