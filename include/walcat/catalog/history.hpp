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

/// Whose name it is. Each kind says less about the table than the one before.
enum class Kin : std::uint8_t {
  own,
  parent,
  /// A table that it inherits from without being a partition. Its name excludes no table.
  base,
  /// A table that it may have been a partition of, although it has a known parent. Its name only
  /// hides columns.
  rival,
};

/// A name that a table has had, or that of a table above it which it has left, or may have left.
struct Alias {
  QualifiedName name;
  Kin kin = Kin::own;
  /// Only the columns of the two tables suggest it.
  bool is_guess = false;
  /// The alias may hold until this transaction commits. It is 0 if the stream has passed that.
  Xid ended_by = 0;

  auto operator<=>(const Alias&) const = default;
};

/// All that is known of one table. Its names are kept for as long as it exists, so that what a
/// filter has excluded stays out.
struct History {
  struct Version {
    std::shared_ptr<const Relation> table;
    /// The position of the first look that showed it.
    Lsn seen_at;
  };

  /// At least one, the oldest first.
  std::vector<Version> versions;
  /// The position of the first look that missed the table; 0/0 while it exists.
  Lsn gone_at;
  std::set<Alias> aliases;
  /// The names that each column has had besides its latest, here or in a table above.
  std::map<ColumnNumber, std::set<std::string>> column_aliases;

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

// How a history is kept with the resume point. Only what filters and keys go by is stored, and so
// no default, which may hold a secret.

std::string encode(const History& history);

/// Nothing if the text is damaged.
std::optional<History> decode_history(Oid table, std::string_view text);

}  // namespace walcat::catalog
