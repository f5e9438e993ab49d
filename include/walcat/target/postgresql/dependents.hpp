#pragma once

#include <string>
#include <vector>

#include "walcat/target/postgresql/layout.hpp"
#include "walcat/target/postgresql/session.hpp"

namespace walcat::target::postgresql {

/// The server changes no column's type under a view, and checks a foreign key at once. So these are
/// dropped and made again in the same transaction. A view is left alone, and so stops the change,
/// unless walcat can make it again exactly.
struct Dependents {
  Statements removals;
  Statements restorations;
  /// Each adds a foreign key, and may be run twice. They are for when the tables have their new
  /// rows.
  std::vector<std::string> foreign_keys;
};

Dependents find_dependents(Session& session, const Layout& layout,
                           const std::vector<std::string>& columns, bool with_foreign_keys);

}  // namespace walcat::target::postgresql
