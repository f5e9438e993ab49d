#include "walcat/target/postgresql/tables.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/log.hpp"
#include "walcat/catalog/proofs.hpp"
#include "walcat/target/postgresql/dependents.hpp"
#include "walcat/target/postgresql/parents.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

Column& altered_column(Alteration& alteration, ColumnNumber number) {
  return *std::ranges::find(alteration.altered.columns, number, &Column::number);
}

// A relative may have added a column under a name or with a type that it had at another time.
void note_relatives_ddl(Alteration& alteration, const Layout& layout) {
  const auto leaves = [&](const std::string& name) {
    return std::ranges::count(alteration.dropped, name, &Column::name) > 0 ||
           std::ranges::count(alteration.renamed, name,
                              [](const auto& one) { return one.before.name; }) > 0;
  };
  const auto staying = [&](const std::string& name) {
    return leaves(name) ? nullptr : layout.column(name);
  };
  for (const Column& column : alteration.added) {
    const Layout::Column* const present = staying(column.name);
    if (present == nullptr || !present->is_inherited || present->type == column.type) continue;
    alteration.retyped.push_back({{.name = column.name, .type = present->type}, column});
    alteration.stale = catalog::reason::column_changed;
  }
  for (const auto& [before, after] : std::vector{alteration.renamed}) {
    const Layout::Column* const present = staying(after.name);
    if (present == nullptr || !present->is_inherited || layout.column(before.name) == nullptr)
      continue;
    alteration.dropped.push_back(before);
    std::erase_if(alteration.renamed, [number = before.number](const auto& one) {
      return one.before.number == number;
    });
    altered_column(alteration, after.number).properties = {};
    alteration.stale = catalog::reason::column_renamed;
  }
}

}  // namespace

void TableEditor::prepare(Database::Tables tables, bool may_drop_fields) {
  Blueprints blueprints = read_blueprints(source_, tables);
  const Provision provision = plan_provision(session_, blueprints.prerequisites);
  pg::act_on(provision.obstacles);
  provide(provision);
  if (may_drop_fields) session_.send(provision.changed_fields);
  session_.send(provision.new_fields);
  for (const Prerequisite& type : blueprints.prerequisites)
    std::ranges::copy(type.relaxation, std::back_inserter(relaxations_));
  for (auto& [oid, details] : blueprints.tables) details_[oid] = std::move(details);
}

void TableEditor::forget() {
  // These are then read again together.
  for (const Name& name : std::exchange(completed_, {})) layouts_.forget(name);
  details_.clear();
  relaxations_.clear();
  has_attempts_ = false;
  omissions_.clear();
  warnings_.clear();
  news_.clear();
}

const Details& TableEditor::details_of(const Definition& table) {
  const auto known = details_.find(table.oid);
  const auto is_read = [&](const Column& column) {
    return known->second.columns.contains(column.number);
  };
  if (known == details_.end() || !std::ranges::all_of(table.columns, is_read))
    prepare(std::array{&table});
  return details_.at(table.oid);
}

// A new enum value has to be committed before it is used, which the feed's own transaction may not
// be able to do for a long time. So types are made in a second session, and stay if the batch
// fails.
void TableEditor::provide(const Provision& provision) {
  if (provision.creations.empty() && provision.labels.empty()) return;
  Session second = connect_();
  second.move_to(session_.place());
  second.begin();
  second.send("SET LOCAL lock_timeout = '10s'");
  second.send(provision.creations);
  second.query("COMMIT");
  for (const std::string& label : provision.labels) second.query(label);
  for (const std::string& omission : second.take_omissions()) log::warn("{}", omission);
}

const Layout& TableEditor::fresh_layout(const Name& name) {
  completed_.erase(name);
  layouts_.forget(name);
  return layout_of(name);
}

Layout& TableEditor::layout_of(const Name& name) {
  Layout* const layout = layouts_.find(name);
  if (layout == nullptr) throw Refusal{Refusal::Kind::other, "the table is gone", session_.place()};
  return *layout;
}

void TableEditor::create(const Definition& table) {
  const Details& details = details_of(table);
  session_.send(Statements{creation(table, details)});
  layouts_.forget(table.name);
  if (details.left_out.empty()) return;
  news_.push_back(printable(fmt::format("created table {} without what pg_dump would add: {}",
                                        quoted(table.name), fmt::join(details.left_out, ", "))));
}

void TableEditor::rename(const Name& from, const Name& to) {
  provide(plan_provision(session_, {schema_prerequisite(to.schema)}));
  session_.send(Statements{renaming(from, to)});
  // A partition's layout has the names of its ancestors.
  layouts_.forget_all();
  news_.push_back(fmt::format("renamed table {} to {}", quoted(from), quoted(to)));
}

bool TableEditor::has_own_values(const Alteration& alteration) {
  const Layout& layout = layout_of(alteration.altered.name);
  std::vector<std::string> own;
  for (const Layout::Column& column : layout.columns) {
    const bool was_sources =
        std::ranges::count(alteration.dropped, column.name, &Column::name) > 0 ||
        std::ranges::count(alteration.renamed, column.name,
                           [](const auto& one) { return one.before.name; }) > 0;
    if (!was_sources && !column.has_default && alteration.altered.column(column.name) == nullptr)
      own.push_back(identifier(column.name));
  }
  return !own.empty() &&
         session_.query(fmt::format("SELECT FROM {} WHERE num_nonnulls({}) > 0 LIMIT 1",
                                    layout.only(), fmt::join(own, ", ")))
                 .size() > 0;
}

void TableEditor::alter(Alteration& alteration, bool replaces_rows) {
  keeps_rows_ =
      replaces_rows && !alteration.empty() && !replaces_rows_ && has_own_values(alteration);
  if (keeps_rows_ &&
      (alteration.changes_key || (!alteration.altered.has_key() && alteration.changes_columns()))) {
    throw own_values_error(alteration.altered.name);
  }
  if (alteration.only_adds_columns()) {
    add_columns(alteration, replaces_rows);
    return;
  }
  const Name& name = alteration.altered.name;
  if (!alteration.empty()) {
    note_relatives_ddl(alteration, fresh_layout(name));
    if (!replaces_rows && !alteration.stale.empty()) return;
    // A table with pending checks of a deferred constraint cannot be altered.
    session_.send("SET CONSTRAINTS ALL IMMEDIATE");
    for (const Column& column : alteration.dropped) {
      news_.push_back(printable(
          fmt::format("dropped column \"{}\" of table {}, with any index or constraint on it",
                      column.name, quoted(name))));
    }
    session_.send(removals(alteration, layout_of(name)));
    session_.send(relaxations(alteration, fresh_layout(name)));
    change_types(alteration, replaces_rows);
    session_.send("SET CONSTRAINTS ALL DEFERRED");
    // The DDL may have been for the root, and so for other tables too.
    if (alteration.altered.shares_columns) layouts_.forget_all();
    layouts_.forget(name);
  }
  add_columns(alteration, replaces_rows);
}

void TableEditor::change_types(Alteration& alteration, bool replaces_rows) {
  if (alteration.retyped.empty()) return;
  const Details& details = details_of(alteration.altered);
  const Name& name = alteration.altered.name;
  const std::vector<Column> columns = due_retypings(alteration, fresh_layout(name));
  std::vector<std::string> names;
  std::ranges::transform(columns, std::back_inserter(names), &Column::name);
  const Dependents dependents = find_dependents(session_, layout_of(name), names, replaces_rows);
  session_.send(dependents.removals);
  for (const Column& column : columns) {
    // The column before may have taken the table from its parent.
    session_.send(Statements{retyping(column, details, fresh_layout(name), loss(replaces_rows))});
    // The column may have lost these on the way.
    Column::Properties& properties = altered_column(alteration, column.number).properties;
    properties.doubt_expression();
    if (!replaces_rows) continue;
    properties.not_null = false;
    if (properties.identity != '\0') properties.identity = Column::Properties::unknown_identity;
  }
  session_.send(dependents.restorations);
  alteration.owed = dependents.foreign_keys;
}

void TableEditor::add_columns(Alteration& alteration, bool replaces_rows) {
  const Name& name = alteration.altered.name;
  const Layout& layout = layout_of(name);
  Statements additions;
  for (Column& column : alteration.altered.columns) {
    const auto added = std::ranges::find(alteration.added, column.number, &Column::number);
    const bool is_new = added != alteration.added.end();
    if (layout.column(column.name) != nullptr) {
      if (is_new && !column.is_generated) take_over(*added, layout, alteration);
    } else if (is_new || (replaces_rows && !column.is_generated)) {
      Statement statement = addition(is_new ? *added : column, details_of(alteration.altered),
                                     layout, loss(replaces_rows));
      // `complete` tries a generated column again, and warns then.
      if (column.is_generated) {
        statement.ways.emplace_back("SELECT");
        statement.omission.clear();
      }
      additions.push_back(std::move(statement));
      column.properties = {};
    }
  }
  if (additions.empty()) return;
  session_.send("SET CONSTRAINTS ALL IMMEDIATE");
  session_.send(additions);
  session_.send("SET CONSTRAINTS ALL DEFERRED");
  if (alteration.altered.shares_columns) layouts_.forget_all();
  layouts_.forget(name);
}

// The column may have been added by the same migration, or for a sibling partition. But it may
// also hold the user's own values.
void TableEditor::take_over(const Column& column, const Layout& layout,
                            const Alteration& alteration) {
  const Layout::Column& present = *layout.column(column.name);
  const std::string value = fmt::format(
      "{}::{}", column.missing_value ? literal(*column.missing_value) : "NULL", present.base_type);
  const std::string differs =
      fmt::format("ROW({})::text <> ROW({})::text", identifier(column.name), value);
  const bool has_own_values =
      !alteration.added_for_relatives.contains(column.name) && !replaces_rows_ &&
      session_.query(fmt::format("SELECT FROM {} WHERE num_nulls({}) = 0 AND {} LIMIT 1",
                                 layout.owner_of(present), identifier(column.name), differs))
              .size() > 0;
  if (has_own_values) throw taken_name_error(alteration.altered.name, column.name);
  if (column.missing_value || !present.not_null) {
    session_.send(fmt::format("UPDATE {} SET {} = {} WHERE {}", layout.only(),
                              identifier(column.name), value, differs));
  }
}

void TableEditor::complete(const Definition& before, const Definition& after) {
  const Details& details = details_of(after);
  if (completed_.erase(after.name) > 0) layouts_.forget(after.name);
  Layout& layout = layout_of(after.name);
  const std::vector<Attempt> attempts = new_properties(before, after, details, layout);
  if (attempts.empty()) return;
  attempt(attempts);
  // Reading the layout again would cost a round trip for each new table. Rows need only this of it.
  completed_.insert(after.name);
  for (Layout::Column& present : layout.columns) {
    const auto column = std::ranges::find(after.columns, present.name, &Column::name);
    if (column != after.columns.end() && column->properties.identity == 'a') present.identity = 'a';
  }
}

void TableEditor::attach(const Definition& table, Fitting fitting) {
  const Details& details = details_of(table);
  if (details.ancestry.empty()) return;
  const std::string name = identifier(table.name);
  session_.send(ancestors_creation(details, name));
  Statement statement{{attachment(details, name, fitting)}};
  if (fitting != Fitting::none)
    statement.omission = fmt::format("the parent of table {}", quoted(table.name));
  if (fitting == Fitting::to_partition) {
    if (const std::string around = around_views(table, statement.ways.front()); !around.empty())
      statement.ways.push_back(around);
  }
  attempt({{statement, {Omission::Kind::parent, table.name}}});
  has_attached_ = true;
}

// The root's views stand in the way if some of its columns have to get the partition's types.
std::string TableEditor::around_views(const Definition& table, const std::string& sql) {
  const Layout* const root = layouts_.find(table.ancestors.back().name);
  if (root == nullptr) return {};
  std::vector<std::string> retyped;
  for (const Layout::Column& present : root->columns) {
    const Column* const column = table.column(present.name);
    if (column != nullptr && column->type != present.type) retyped.push_back(present.name);
  }
  if (retyped.empty()) return {};
  const Dependents views = find_dependents(session_, *root, retyped, /*with_foreign_keys=*/false);
  std::string all;
  for (const Statement& removal : views.removals) all += removal.ways.front() + "; ";
  all += sql;
  for (const Statement& restoration : views.restorations) all += restoration.ways.front();
  return all;
}

void TableEditor::restore(const Name& name, const std::string& ddl) {
  attempt({{{{ddl}, "a foreign key, until it accepts " + ddl},
            {.kind = Omission::Kind::owed, .table = name, .ddl = ddl}}});
}

// A statement that names no omission fails without a warning.
void TableEditor::attempt(const std::vector<Attempt>& attempts) {
  has_attempts_ = true;
  session_.send("SET CONSTRAINTS ALL IMMEDIATE");
  for (const Attempt& one : attempts) {
    session_.send(
        "SELECT walcat.run($1, true) AS failure", {one.statement.ways},
        [this, what = one.statement.omission, omission = one.omission](const Rows& rows) {
          const std::string failure = rows.text("failure");
          if (failure.empty()) return;
          omissions_.push_back(omission);
          if (!what.empty())
            warnings_.push_back(printable(fmt::format("the target lacks {}: {}", what, failure)));
        });
  }
  session_.send("SET CONSTRAINTS ALL DEFERRED");
}

std::vector<Omission> TableEditor::take_omissions() {
  if (std::exchange(has_attempts_, false)) session_.wait();
  if (std::exchange(has_attached_, false)) layouts_.forget_all();
  return std::exchange(omissions_, {});
}

std::vector<std::string> TableEditor::take_warnings() {
  std::erase_if(warnings_,
                [&](const std::string& one) { return !earlier_warnings_.insert(one).second; });
  return std::exchange(warnings_, {});
}

void TableEditor::refresh(const Definition& table) {
  details_of(table);
  session_.send(std::exchange(relaxations_, {}));
  const Layout* const layout = layouts_.find(table.name);
  if (layout == nullptr || layout->kind != 'p' || !table.is_partitioned || table.has_masked_bounds)
    return;
  // The user may have divided the table otherwise, so a partition that does not fit is passed over.
  for (const Details::Level& level : read_partition_tree(source_, table.oid)) {
    const std::string creation = fmt::format(
        "CREATE TABLE {} PARTITION OF {} {}{}{}", level.name, level.parent, level.bounds,
        level.partition_key.empty() ? "" : " PARTITION BY ", level.partition_key);
    session_.send(Statements{Statement{{creation, "SELECT"}}});
  }
}

void TableEditor::add_default_partitions(const Name& name) {
  const Layout* const layout = layouts_.find(name);
  if (layout == nullptr || layout->kind != 'p') return;
  session_.send(default_partitions_creation(*layout), {}, [this, name](const Rows& rows) {
    if (rows.size() == 0) return;
    news_.push_back(fmt::format(
        "gave table {} a default partition, for rows whose partition in the source does not fit",
        quoted(name)));
  });
}

bool TableEditor::detach(const Name& name) {
  layouts_.forget(name);
  const Layout* const layout = layouts_.find(name);
  if (layout == nullptr || layout->partition_of.empty()) return false;
  session_.send(Statements{Statement{{detachment(*layout)}}});
  layouts_.forget_all();
  return true;
}

}  // namespace walcat::target::postgresql
