#pragma once

#include <string>
#include <vector>

#include "support/cluster.hpp"

namespace walcat::test {

/// Seeded tables with awkward names, columns of most built-in types, and awkward values.
class RandomTables {
 public:
  /// Creates them empty. Each has the primary key "id", and `with_domains` adds domains.
  RandomTables(Cluster& db, int count, bool with_domains);

  void insert(int rows_each);
  /// Updates half of the rows, and deletes some.
  void alter_rows();

  /// Empty if the "new" members of these lines of --format=json are what to_jsonb() makes of the
  /// tables' rows; else one that is not.
  std::string compare_with_to_jsonb(const std::string& lines);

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

  std::vector<Type> types(bool with_domains);
  std::size_t below(std::size_t limit);
  std::string awkward_text();
  std::string value_of(const Type& type);

  Cluster& db_;
  std::uint64_t state_;
  std::vector<Table> tables_;
  int next_id_ = 0;
};

}  // namespace walcat::test
