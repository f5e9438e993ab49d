#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "walcat/target/duckdb/draft.hpp"
#include "walcat/target/duckdb/session.hpp"

namespace walcat::target::duckdb {

/// DuckDB takes two names for one if this makes them equal.
Name folded(const Name& name);

/// The target's tables with the changes that the next commit will make.
class Drafts {
 public:
  explicit Drafts(Session& session) : session_(session) {}

  /// The table or view whose name DuckDB takes for this one; null if there is none.
  const Layout* stored(const Name& name);
  /// Null unless a table has exactly this name.
  const Draft* find(const Name& name);
  /// The same, in order to change it. Throws a Refusal if there is none.
  Draft& edit(const Name& name);
  /// A schema, table or view that keeps a new table from having the name, for a message; empty if
  /// there is none. `except` is a table that does not count.
  std::string find_namesake(const Name& name, const Name& except = {});
  void add(Draft draft);
  void drop(const Name& name);
  bool has_changes() const;

  void begin_batch();
  void end_batch();
  void undo_batch();

  /// Call it before the transaction.
  void prepare_commit();
  void write();
  /// The next call reads the catalog again.
  void forget();

 private:
  struct Entry {
    /// Nothing for a table that is dropped.
    std::optional<Draft> draft;
    bool is_changed = false;
  };

  std::map<Name, Layout> read_catalog();
  /// Begins the batch's transaction on the scratch tables.
  void open_batch();

  Session& session_;
  /// By their folded names, as are the drafts.
  std::optional<std::map<Name, Layout>> stored_;
  std::map<std::string, std::string> stored_schemas_;
  std::map<Name, Entry> drafts_;
  std::map<Name, Entry> before_batch_;
  bool is_in_batch_ = false;
  bool has_open_batch_ = false;
};

}  // namespace walcat::target::duckdb
