#include "walcat/target/postgresql/tables.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/log.hpp"
#include "walcat/target/postgresql/ddl.hpp"
#include "walcat/target/postgresql/dependents.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

Column& altered_column(Alteration& alteration, ColumnNumber number) {
  return *std::ranges::find(alteration.altered.columns, number, &Column::number);
}

}  // namespace

void TableEditor::prepare(Database::Tables tables, bool may_drop_fields) {
  Blueprints blueprints = read_blueprints(source_, tables);
  const Provision provision = plan_provision(session_, blueprints.prerequisites);
  pg::act_on(provision.obstacles);
  provide(provision);
  if (may_drop_fields) session_.send(provision.changed_fields);
  session_.send(provision.new_fields);
  for (auto& [oid, details] : blueprints.tables) details_[oid] = std::move(details);
}

void TableEditor::forget() {
  details_.clear();
  foreign_keys_.clear();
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
  const Layout* const layout = layouts_.find(name);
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
  layouts_.forget(from);
  layouts_.forget(to);
  news_.push_back(fmt::format("renamed table {} to {}", quoted(from), quoted(to)));
}

void TableEditor::alter(Alteration& alteration, bool replaces_rows) {
  const Name& name = alteration.altered.name;
  if (!alteration.empty()) {
    // A table with pending checks of a deferred constraint cannot be altered.
    session_.send("SET CONSTRAINTS ALL IMMEDIATE");
    if (alteration.detaches) detach(name);
    session_.send(removals(alteration, fresh_layout(name)));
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
  const Layout& layout = fresh_layout(alteration.altered.name);
  const std::vector<Column> columns = due_retypings(alteration, layout);
  std::vector<std::string> names;
  std::ranges::transform(columns, std::back_inserter(names), &Column::name);
  const Dependents dependents = find_dependents(session_, layout, names, replaces_rows);
  session_.send(dependents.removals);
  for (const Column& column : columns) {
    session_.send(Statements{retyping(column, details, layout, replaces_rows)});
    // The column may have lost these on the way.
    Column::Properties& properties = altered_column(alteration, column.number).properties;
    properties = {.not_null = properties.not_null && !replaces_rows,
                  .identity = replaces_rows ? '\0' : properties.identity,
                  .primary_rank = properties.primary_rank};
  }
  session_.send(dependents.restorations);
  std::ranges::copy(dependents.foreign_keys, std::back_inserter(foreign_keys_));
}

void TableEditor::add_columns(Alteration& alteration, bool replaces_rows) {
  const Name& name = alteration.altered.name;
  const Layout& layout = *layouts_.find(name);
  Statements additions;
  for (Column& column : alteration.altered.columns) {
    const auto added = std::ranges::find(alteration.added, column.number, &Column::number);
    const bool is_new = added != alteration.added.end();
    if (layout.column(column.name) != nullptr) {
      if (is_new && !column.is_generated) take_over(*added, layout, name);
    } else if (is_new || (replaces_rows && !column.is_generated)) {
      Statement statement =
          addition(is_new ? *added : column, details_of(alteration.altered), layout, replaces_rows);
      // `complete` tries a generated column again, and warns then.
      if (column.is_generated)
        statement = {{statement.ways.front(), statement.ways.back(), "SELECT"}};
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
void TableEditor::take_over(const Column& column, const Layout& layout, const Name& name) {
  const Layout::Column& present = *layout.column(column.name);
  const std::string value = fmt::format(
      "{}::{}", column.missing_value ? literal(*column.missing_value) : "NULL", present.base_type);
  const std::string differs =
      fmt::format("ROW({})::text <> ROW({})::text", identifier(column.name), value);
  const bool has_own_values =
      !present.is_inherited && !replaces_rows_ &&
      session_.query(fmt::format("SELECT FROM {} WHERE num_nulls({}) = 0 AND {} LIMIT 1",
                                 layout.only(), identifier(column.name), differs))
              .size() > 0;
  if (has_own_values) {
    throw Error{ErrorKind::refused,
                fmt::format("the source has added column \"{}\" to table {}, where the target has "
                            "values of its own under that name",
                            printable(column.name), quoted(name)),
                "Rename the target's column, or add --replace-rows to overwrite its values."};
  }
  if (column.missing_value || !present.not_null) {
    session_.send(fmt::format("UPDATE {} SET {} = {} WHERE {}", layout.only(),
                              identifier(column.name), value, differs));
  }
}

void TableEditor::complete(const Definition& before, const Definition& after) {
  const Details& details = details_of(after);
  Layout* layout = layouts_.find(after.name);
  const Statements statements = completion(
      before, after, details, completed_.contains(after.name) ? fresh_layout(after.name) : *layout);
  if (statements.empty()) return;
  session_.send("SET CONSTRAINTS ALL IMMEDIATE");
  session_.send(statements);
  session_.send("SET CONSTRAINTS ALL DEFERRED");
  // Reading the layout again would cost a round trip for each new table. Rows need only this of it.
  completed_.insert(after.name);
  for (Layout::Column& present : layouts_.find(after.name)->columns) {
    const auto column = std::ranges::find(after.columns, present.name, &Column::name);
    if (column != after.columns.end() && column->properties.identity == 'a') present.identity = 'a';
  }
}

void TableEditor::refresh(const Definition& table) {
  details_of(table);
  const Layout* const layout = layouts_.find(table.name);
  if (layout == nullptr || layout->kind != 'p' || !table.is_partitioned) return;
  // The user may have divided the table otherwise, so a partition that does not fit is passed over.
  for (const Details::Level& level : read_partition_tree(source_, table.oid)) {
    const std::string creation = fmt::format(
        "CREATE TABLE IF NOT EXISTS {} PARTITION OF {} {}{}", level.name, level.parent,
        level.bounds, level.partition_key.empty() ? "" : " PARTITION BY " + level.partition_key);
    session_.send(Statements{Statement{{creation, "SELECT"}}});
  }
}

void TableEditor::detach(const Name& name) {
  layouts_.forget(name);
  const Layout* const layout = layouts_.find(name);
  if (layout == nullptr || layout->partition_of.empty()) return;
  session_.send(Statements{detachment(*layout)});
  layouts_.forget(name);
}

}  // namespace walcat::target::postgresql
