#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace walcat::test {

enum class Publishing : std::uint8_t {
  own,         ///< Each sequence has a publication, which it can alter.
  all,         ///< One publication is FOR ALL TABLES.
  all_except,  ///< The same, and the sequences alter its EXCEPT clause.
};

/// What the sequences that share a database and a command line have in common.
struct Setting {
  Publishing publishing = Publishing::own;
  /// Of a publication of all tables.
  bool is_by_root = false;
  /// The command has --exclude-table=hidden and --exclude-column=t.secret.
  bool has_exclusions = false;

  auto operator<=>(const Setting&) const = default;
};

/// What decides which steps make sense in a sequence.
struct Shape {
  int version = 0;
  Setting setting;
  int partition_levels = 0;
  bool has_types = false;
  /// It has only work that should cost no copy.
  bool is_ordinary = false;
};

/// Statements, with semicolons between them. The server may refuse any of them. One that begins in
/// lower case calls a function of sequence_helpers.sql. {a|b} is either a or b.
///
/// $t is the main table, whatever its name is by then. $l is one of its partitions with rows, or
/// else $t; $o is the parent of $l, and $b its bound. $k is the key's columns, $c some other
/// column, $x the name for a new one, $s the schema, $p the publication, and $r a new number.
struct Step {
  std::string_view statements;
  /// Brings back the earlier state, or something that looks like it.
  std::string_view undoing;
};

struct StepGroup {
  unsigned weight = 0;
  std::vector<Step> steps;
};

/// Every form of ALTER for tables, types, domains, schemas and publications, and the commands that
/// create, drop, empty or rewrite a table.
std::vector<StepGroup> steps_for(const Shape& shape);
/// Those that the manual calls ordinary work.
std::vector<Step> ordinary_steps(const Shape& shape);
std::vector<Step> changes_of_rows(const Shape& shape);

}  // namespace walcat::test
