#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "walcat/target/definition.hpp"
#include "walcat/target/postgresql/session.hpp"

namespace walcat::target::postgresql {

/// A table as the target's catalog has it.
struct Layout {
  struct Column {
    std::string name;
    std::string type;
    /// The type without its domains and its modifier. A cast to it cannot cut a value short.
    std::string base_type;
    /// The operator by which an index compares it.
    std::string equals;
    bool is_domain = false;
    bool not_null = false;
    bool is_inherited = false;
    /// As pg_attribute.attidentity.
    char identity = '\0';
    /// Empty unless the column is generated.
    std::string generation;
    /// It has a default or an identity, or is generated.
    bool has_default = false;
  };

  struct Index {
    std::string name;
    /// In the order of the index.
    std::vector<std::string> columns;
    bool is_unique = false;
    bool is_primary = false;
  };

  Oid oid = 0;
  /// Both are in SQL. The root is the table itself unless it has a parent.
  std::string name;
  std::string root;
  Name root_name;
  /// Empty unless the table is a partition.
  std::string partition_of;
  /// As pg_class.relkind.
  char kind = 'r';
  bool is_unlogged = false;
  bool is_writable = false;
  std::vector<Column> columns;
  std::vector<Index> indexes;

  /// Null if there is none.
  const Column* column(const std::string& column_name) const;
  const Index* primary_key() const;
  /// The name for a statement on rows, which must leave the rows of children alone.
  std::string only() const { return (kind == 'p' ? "" : "ONLY ") + name; }
  /// The table on which DDL for this column has to run.
  const std::string& owner_of(const Column& of) const { return of.is_inherited ? root : name; }
  /// Whether a unique index has none but these columns.
  bool is_unique_by(const std::vector<std::string>& key) const;
  /// Whether an index begins with one of these columns.
  bool is_indexed_by(const std::vector<std::string>& key) const;
};

/// Whether a column of type `target` keeps each value of type `source` as it is, or refuses it.
bool holds_values_of(std::string target, std::string source);

/// Reads layouts from the target's catalog, many at a time, and keeps them.
class Layouts {
 public:
  explicit Layouts(Session& session) : session_(session) {}

  /// The table is read, or read again, when some layout is next missing.
  void forget(const Name& name);
  void forget_all() { known_.clear(); }
  void expect(const Name& name);
  /// Null if nothing has that name. The result is valid until the name is forgotten.
  Layout* find(const Name& name);

 private:
  void read();

  Session& session_;
  std::map<Name, std::optional<Layout>> known_;
  std::set<Name> expected_;
};

}  // namespace walcat::target::postgresql
