#pragma once

#include <random>
#include <span>
#include <string>
#include <vector>

#include "support/cluster.hpp"

namespace walcat::test {

/// Seeded tables with all types, keys, replica identities and defaults. They hold only what
/// Debezium itself gets right.
class DebeziumTables {
 public:
  /// Creates them empty, and the publication "everything".
  explicit DebeziumTables(Cluster& db);

  /// Inserts, updates, deletes, truncates and emits messages.
  void change();
  /// Removes the values that Debezium gets right only in a stream.
  void prepare_for_snapshot();
  /// Makes a last change, which gives a record under all options.
  void end();

  struct Type {
    std::string name;
    /// SQL expressions. Those without random() can be defaults too.
    Words values;
    /// Not for arrays, defaults and snapshots.
    Words extremes;
  };

 private:
  struct Column {
    std::string name;
    Type type;
    bool not_null = false;
  };
  struct Table {
    std::string name;
    std::vector<Column> columns;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  void create_table(std::size_t number, std::span<const Type> types);
  std::string values_of(const Table& table, bool allows_extremes);

  Cluster& db_;
  std::mt19937 random_;
  std::vector<Table> tables_;
};

}  // namespace walcat::test
