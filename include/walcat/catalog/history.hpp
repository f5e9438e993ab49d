#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/lsn.hpp"
#include "walcat/catalog/relation.hpp"

namespace walcat::catalog {

/// Whose name an alias is. Each kind is more distant from the table than the one before.
enum class Kin : std::uint8_t {
  own,
  parent,
  /// An inheritance parent. Its name in --exclude-table does not exclude the child.
  base,
  /// A table that may have been the parent, although another parent is known. Its name can hide
  /// columns. If --exclude-table matches it, walcat stops instead of guessing.
  rival,
};

/// A former name of a table, or the name of an ancestor that the table has left or may have left.
struct Alias {
  QualifiedName name;
  Kin kin = Kin::own;
  /// True if the only evidence is that the two tables have similar columns.
  bool is_guess = false;
  /// The alias may hold until this transaction commits; 0 if the stream has passed that commit.
  Xid ended_by = 0;

  auto operator<=>(const Alias&) const = default;
};

/// All that is known of one table. Its names are kept for as long as it exists, so that what a
/// filter has excluded stays out.
struct History {
  struct Version {
    std::shared_ptr<const Relation> table;
    /// The position of the first look that showed this version.
    Lsn seen_at;
  };

  /// At least one, the oldest first.
  std::vector<Version> versions;
  /// The position of the first look that no longer showed the table; 0/0 while the table exists.
  Lsn gone_at;
  std::set<Alias> aliases;
  /// Each column's names other than its latest, whether in this table or in an ancestor.
  std::map<ColumnNumber, std::set<std::string>> column_aliases;
  /// For each column that is or was generated, all columns that it has been computed from.
  std::map<ColumnNumber, std::set<ColumnNumber>> inputs;

  const Relation& latest() const { return *versions.back().table; }

  /// Every name that the column has had.
  std::set<std::string> names_of(ColumnNumber number) const {
    const auto former = column_aliases.find(number);
    auto names = former != column_aliases.end() ? former->second : std::set<std::string>{};
    if (const Column* column = latest().column(number); column != nullptr && !column->is_dropped)
      names.insert(column->name);
    return names;
  }
};

// The form in which a history is stored with the resume point. It has only what filters and keys
// need. In particular it has no column defaults, which may hold secrets.

std::string encode(const History& history);

/// Nothing if the text is damaged.
std::optional<History> decode_history(Oid table, std::string_view text);

}  // namespace walcat::catalog
