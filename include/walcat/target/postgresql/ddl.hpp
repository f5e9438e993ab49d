#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walcat/target/alteration.hpp"
#include "walcat/target/postgresql/details.hpp"
#include "walcat/target/postgresql/layout.hpp"
#include "walcat/target/postgresql/session.hpp"

// The statements for a table's DDL. Each function leaves out what the layout shows as done, because
// the user or a sibling partition may have done it first.
namespace walcat::target::postgresql {

Statement creation(const Definition& table, const Details& details);
/// How that table will be, as far as `completion` needs to know.
Layout created_layout(const Definition& table, const Details& details);
Statement renaming(const Name& from, const Name& to);

// The parts of an alteration, in order. The layout has to be read again after each.

/// Drops keys and columns, and renames columns.
Statements removals(const Alteration& alteration, const Layout& layout);
/// Lets columns take values that they have not taken so far.
Statements relaxations(const Alteration& alteration, const Layout& layout);
/// The columns that have yet to get their new types.
std::vector<Column> due_retypings(const Alteration& alteration, const Layout& layout);
/// What a statement may give up if it cannot succeed otherwise, because a new copy follows.
enum class Loss : std::uint8_t { none, values, rows };

Statement retyping(const Column& column, const Details& details, const Layout& layout, Loss loss);
/// For a column that the layout lacks.
Statement addition(const Column& column, const Details& details, const Layout& layout, Loss loss);

/// A statement that may fail, and what the table then lacks.
struct Attempt {
  Statement statement;
  Omission omission;
};

/// Adds the properties that `after` has and `before` lacks.
std::vector<Attempt> new_properties(const Definition& before, const Definition& after,
                                    const Details& details, const Layout& layout);
/// The same for a new table, and its attachment too.
Statements completion(const Definition& before, const Definition& after, const Details& details,
                      const Layout& layout);

}  // namespace walcat::target::postgresql
