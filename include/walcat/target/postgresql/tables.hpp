#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "walcat/target/database.hpp"
#include "walcat/target/postgresql/ddl.hpp"
#include "walcat/target/postgresql/details.hpp"
#include "walcat/target/postgresql/layout.hpp"
#include "walcat/target/postgresql/prerequisites.hpp"

namespace walcat::target::postgresql {

/// Runs the DDL of the target's tables. The functions are those of Database.
class TableEditor {
 public:
  /// `connect` opens a second session to the target.
  TableEditor(Session& session, SourceConnection& source, Layouts& layouts,
              std::function<Session()> connect, bool replaces_rows)
      : session_(session),
        source_(source),
        layouts_(layouts),
        connect_(std::move(connect)),
        replaces_rows_(replaces_rows) {}

  /// Reads the tables' details, and creates the schemas and types that they need. Composite types
  /// get their new fields, and with `may_drop_fields` they lose or rename the others.
  void prepare(Database::Tables tables, bool may_drop_fields = false);
  /// The next batch has to read the source again.
  void forget();

  void create(const Definition& table);
  void rename(const Name& from, const Name& to);
  void alter(Alteration& alteration, bool replaces_rows);
  void complete(const Definition& before, const Definition& after);
  void refresh(const Definition& table);
  void add_default_partitions(const Name& name);
  void attach(const Definition& table, Fitting fitting);
  void restore(const Name& name, const std::string& ddl);
  std::vector<Omission> take_omissions();
  bool detach(const Name& name);
  /// The layout with the indexes that `complete` has added.
  const Layout& fresh_layout(const Name& name);

  /// What has been done since the last call, for the log.
  std::vector<std::string> take_news() { return std::exchange(news_, {}); }
  /// The same for what has been left out. Each warning comes once.
  std::vector<std::string> take_warnings();

 private:
  /// Throws a Refusal if the table is gone.
  Layout& layout_of(const Name& name);
  const Details& details_of(const Definition& table);
  void provide(const Provision& provision);
  void attempt(const std::vector<Attempt>& attempts);
  Loss loss(bool replaces_rows) const {
    if (!replaces_rows) return Loss::none;
    return keeps_rows_ ? Loss::values : Loss::rows;
  }
  void change_types(Alteration& alteration, bool replaces_rows);
  void add_columns(Alteration& alteration, bool replaces_rows);
  void take_over(const Column& column, const Layout& layout, const Alteration& alteration);
  /// Whether the old rows have values in a column that is the user's own and has no default.
  bool has_own_values(const Alteration& alteration);
  /// Empty if no view is in the way.
  std::string around_views(const Definition& table, const std::string& sql);

  Session& session_;
  SourceConnection& source_;
  Layouts& layouts_;
  std::function<Session()> connect_;
  bool replaces_rows_;
  /// The current alteration must not delete rows, because they have values of the user's.
  bool keeps_rows_ = false;
  std::map<Oid, Details> details_;
  /// The tables whose layouts may lack a new index.
  std::set<Name> completed_;
  /// Those of the domains that have been read, for when a row is refused.
  Statements relaxations_;
  bool has_attempts_ = false;
  bool has_attached_ = false;
  std::vector<Omission> omissions_;
  std::vector<std::string> warnings_;
  std::set<std::string> earlier_warnings_;
  std::vector<std::string> news_;
};

}  // namespace walcat::target::postgresql
