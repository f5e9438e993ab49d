#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/cluster.hpp"

namespace walcat::test {

/// Seeded tables with awkward names, columns of most built-in types, and awkward values.
class RandomTables {
 public:
  /// Which types of the user's own there are, beside an enum. Each includes those before it.
  enum class OwnTypes : std::uint8_t { none, domains, nested };

  /// Creates them empty. Each has the primary key "id".
  RandomTables(Cluster& db, int count, OwnTypes own);

  void insert(int rows_each);
  /// Updates half of the rows, and deletes some.
  void alter_rows();

  /// Empty if the "new" members of these lines of --format=json are what to_jsonb() makes of the
  /// tables' rows; else one that is not.
  std::string compare_with_to_jsonb(const std::string& lines) {
    return compare(lines, /*as_text=*/false);
  }
  /// The same, with the text of each value.
  std::string compare_with_text(const std::string& lines) {
    return compare(lines, /*as_text=*/true);
  }

 private:
  struct Type {
    std::string name;
    std::vector<std::string> values;  ///< SQL expressions.
  };
  struct Table {
    std::string name;  ///< Quoted.
    std::vector<std::string> column_names;
    std::vector<Type> column_types;
  };

  std::string compare(const std::string& lines, bool as_text);
  std::vector<Type> types(OwnTypes own);
  void add_nested_types(std::vector<Type>& all);
  Type array_of(const Type& element);
  std::size_t below(std::size_t limit);
  std::string awkward_text();
  std::string value_of(const Type& type);

  Cluster& db_;
  std::uint64_t state_;
  std::vector<Table> tables_;
  int next_id_ = 0;
};

}  // namespace walcat::test
