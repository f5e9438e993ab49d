#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "walcat/target/duckdb/session.hpp"
#include "walcat/target/duckdb/type.hpp"

namespace walcat::target::duckdb {

/// A table as the target's catalog has it.
struct Layout {
  Name name;
  std::vector<Stage::Column> columns;
  /// The columns that have a default or are generated.
  std::set<std::string> with_defaults;
  bool is_view = false;
};

/// A table as it is to be after the next commit: the rows of a stored table that are left, and new
/// rows in a scratch table.
///
/// DuckDB has no savepoints, and cannot alter a table from which the transaction has deleted.
/// DuckLake 1.5.1 shows a transaction the rows that it has deleted. So all work is done on drafts,
/// and the commit changes each stored table once.
class Draft {
 public:
  struct Column {
    std::string name;
    Type type;
    /// Its name in `rows`, which never changes.
    std::string id;
    /// Its value in a stored row, as an expression on the table "b".
    std::string value;
    /// Empty unless `value` is just that column.
    std::string stored_name;
    /// New, and NULL in the stored rows. DuckLake 1.5.1 filters wrongly by a column that ALTER
    /// TABLE has added with a default.
    bool is_addable = false;
    bool has_default = false;
  };

  Draft(Session& session, const Layout& stored);
  /// For a new table without columns.
  Draft(Session& session, Name name) : session_(&session), name_(std::move(name)) {}

  const Name& name() const { return name_; }
  const std::vector<Column>& columns() const { return columns_; }
  /// Null if there is none. The result is valid until a column is added or dropped.
  const Column* column(const std::string& name) const;
  /// The stored table that some of its rows are in, if any.
  const std::optional<Name>& base() const { return base_; }
  /// A subquery for the rows, with the columns under their ids.
  std::string rows() const;

  void rename(Name name) { name_ = std::move(name); }
  void rename_column(const Column& column, std::string name);
  void drop_column(const Column& column);
  /// The rows get the value, which is in the source's text. If it does not fit, the type is text.
  void add_column(std::string name, Type type, const std::optional<std::string>& value = {});
  /// A value that the type cannot hold becomes NULL.
  void cast(const Column& column, const Type& type);
  /// Turns the column's values into the source's text.
  void widen(const Column& column);

  void clear();
  /// The query has some of the columns, under their ids.
  void insert(const std::string& query);
  /// `condition` is on columns that have their stored names and types.
  void delete_where(const std::string& condition);
  /// Removes the rows "r" that meet the condition with a row "s" of the table `sought`. Returns a
  /// scratch table that has them, with the columns `wanted`. `key` may be empty.
  std::string take(const std::string& sought, const std::string& condition,
                   const std::vector<const Column*>& key, const std::vector<const Column*>& wanted);
  /// Puts the rows of a query as for `insert` in the place of all rows. It may read `rows`.
  void replace(const std::string& query);

  std::string creation() const;
  /// The statements that store the draft. `stored` is the table that has its name now, or null.
  std::vector<std::string> statements(const Layout* stored) const;

 private:
  Column& own(const Column& column);
  void convert(const Column& column, const Type& type,
               const std::function<std::string(const std::string&)>& conversion);
  /// A query for the rows that are left of the stored ones, with `more` as further columns.
  std::string stored_rows(const std::string& more = {}) const;
  /// A query that has only the columns.
  std::string no_rows() const;
  std::string is_excluded() const;
  /// Nothing if ALTER TABLE cannot do it.
  std::optional<std::vector<std::string>> alterations(const Layout& stored) const;
  std::string insertion(const std::string& source) const;

  Session* session_;
  Name name_;
  std::vector<Column> columns_;
  std::size_t next_id_ = 0;

  std::optional<Name> base_;
  /// The stored columns by which a stored row is found. Until `gone_` exists, these are all.
  std::vector<std::string> locators_;
  /// A scratch table with those values of the stored rows that are gone; empty if none is.
  std::string gone_;
  /// The stored rows that meet one of these are gone too.
  std::vector<std::string> conditions_;
  /// A scratch table with the other rows; empty if there are none.
  std::string added_;
};

}  // namespace walcat::target::duckdb
