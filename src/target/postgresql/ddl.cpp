#include "walcat/target/postgresql/ddl.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/crc.hpp"
#include "walcat/target/postgresql/parents.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

/// The name of the index that walcat makes for a key other than the primary key begins with this.
constexpr std::string_view key_index_prefix = "walcat_key_";

std::string column_list(std::vector<std::string> names) {
  for (std::string& name : names) name = identifier(name);
  return fmt::format("({})", fmt::join(names, ", "));
}

std::string alter_table(const std::string& table, const std::string& action) {
  return fmt::format("ALTER TABLE {} {}", table, action);
}

std::string alter_column(const std::string& table, const std::string& column,
                         const std::string& action) {
  return fmt::format("ALTER TABLE {} ALTER {} {}", table, identifier(column), action);
}

std::string plain_column_sql(const Column& column, const Details& details) {
  return fmt::format("{} {}{}", identifier(column.name), column.type,
                     details.column(column.number).collation);
}

std::string column_sql(const Column& column, const Details& details, bool may_be_virtual) {
  const Details::Column& more = details.column(column.number);
  std::string sql = plain_column_sql(column, details);
  if (!column.is_generated) return sql;
  return fmt::format("{} GENERATED ALWAYS AS ({}) {}", sql, more.expression,
                     more.is_virtual && may_be_virtual ? "VIRTUAL" : "STORED");
}

/// A new column of a partition has to be added to the root.
const std::string& owner_of_new(const Layout& layout) {
  return layout.partition_of.empty() ? layout.name : layout.root;
}

void drop_keys(const Alteration& alteration, const Layout& layout, Statements& statements) {
  const Layout::Index* const primary = layout.primary_key();
  if (primary != nullptr && primary->columns == alteration.lost_primary_key) {
    Statement& drop = statements.emplace_back();
    // A partition's key may be a part of its root's, whose name only the server knows.
    if (!layout.partition_of.empty()) {
      drop.ways.push_back(fmt::format(
          "DO {}",
          literal(fmt::format("BEGIN EXECUTE (SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', "
                              "conrelid::regclass, conname) FROM pg_constraint "
                              "WHERE conrelid = {}::regclass AND contype = 'p'); END",
                              literal(layout.root)))));
    }
    drop.ways.push_back(alter_table(layout.name, "DROP CONSTRAINT " + identifier(primary->name)));
  }
  for (const Layout::Index& index : layout.indexes) {
    if (!alteration.changes_key || !index.name.starts_with(key_index_prefix)) continue;
    statements.push_back(
        {{"DROP INDEX " + identifier({alteration.altered.name.schema, index.name})}});
  }
}

// One column may take another's name, so with several renames each goes by way of a spare name.
void rename_columns(const Alteration& alteration, const Layout& layout, Statements& statements) {
  Statements second_halves;
  for (const auto& [before, after] : alteration.renamed) {
    const Layout::Column* const column = layout.column(before.name);
    if (column == nullptr) continue;
    const auto rename = [&](const std::string& from, const std::string& to) {
      return Statement{
          {alter_table(layout.owner_of(*column),
                       fmt::format("RENAME {} TO {}", identifier(from), identifier(to)))}};
    };
    const bool is_alone = alteration.renamed.size() == 1;
    const std::string spare = fmt::format("walcat_renaming_{}", before.number);
    statements.push_back(rename(before.name, is_alone ? after.name : spare));
    if (!is_alone) second_halves.push_back(rename(spare, after.name));
  }
  statements.insert(statements.end(), second_halves.begin(), second_halves.end());
}

class Completer {
 public:
  Completer(const Definition& table, const Details& details, const Layout& layout)
      : table_(table), details_(details), layout_(layout) {}

  std::vector<Attempt> plan(const Definition& before) && {
    for (const Column& column : table_.columns) {
      const Column::Properties& had = before.column(column.number)->properties;
      if (had == column.properties) continue;
      const Layout::Column* const present = layout_.column(column.name);
      if (column.is_generated && had.expression != column.properties.expression)
        set_generation(column, present);
      if (present != nullptr) set_properties(column, had, *present);
    }
    add_keys(before);
    if (table_.has_full_identity && !before.has_full_identity)
      add({alter_table(layout_.name, "REPLICA IDENTITY FULL")}, "the replica identity");
    return std::move(attempts_);
  }

 private:
  using Kind = Omission::Kind;

  void add(std::vector<std::string> ways, const std::string& what, Kind kind = Kind::other,
           ColumnNumber column = 0) {
    attempts_.push_back(
        {{std::move(ways), fmt::format("{} of table {}", what, quoted(table_.name))},
         {kind, table_.name, column}});
  }

  void set_generation(const Column& column, const Layout::Column* present) {
    const std::string& expression = details_.column(column.number).expression;
    if (present == nullptr) {
      attempts_.push_back({addition(column, details_, layout_, Loss::none),
                           {Kind::expression, table_.name, column.number}});
    } else if (!present->generation.empty() && present->generation != expression) {
      const std::string& owner = layout_.owner_of(*present);
      add({alter_column(owner, column.name, fmt::format("SET EXPRESSION AS ({})", expression)),
           alter_table(owner, fmt::format("DROP {}, ADD {}", identifier(column.name),
                                          column_sql(column, details_, /*may_be_virtual=*/false)))},
          fmt::format("the new expression of column \"{}\"", column.name), Kind::expression,
          column.number);
    }
  }

  void set_properties(const Column& column, const Column::Properties& had,
                      const Layout::Column& present) {
    const Column::Properties& wanted = column.properties;
    const Details::Column& more = details_.column(column.number);
    const auto alter = [&](const std::string& action) {
      return alter_column(layout_.owner_of(present), column.name, action);
    };
    const auto of_column = [&](std::string_view what) {
      return fmt::format("the {} of column \"{}\"", what, column.name);
    };
    // A partition's identity is its root's.
    const bool has_new_identity = had.identity != wanted.identity && table_.attached_by == 0;
    if (has_new_identity && wanted.identity == '\0')
      add({alter("DROP IDENTITY IF EXISTS")}, of_column("change to the identity"));
    if (had.expression != wanted.expression && !column.is_generated)
      add(default_ways(column, present), of_column("default"), Kind::expression, column.number);
    if (wanted.not_null && !had.not_null && !present.not_null)
      add({alter_column(layout_.name, column.name, "SET NOT NULL")}, of_column("NOT NULL"),
          Kind::not_null, column.number);
    if (!has_new_identity || wanted.identity == '\0') return;
    const char* const when = wanted.identity == 'a' ? "ALWAYS" : "BY DEFAULT";
    add({alter(fmt::format("ADD GENERATED {} AS IDENTITY (SEQUENCE NAME {} {})", when,
                           more.sequence, more.sequence_options)),
         alter(fmt::format("ADD GENERATED {} AS IDENTITY ({})", when, more.sequence_options)),
         alter(fmt::format("SET GENERATED {}", when))},
        of_column("identity"), Kind::identity, column.number);
  }

  std::vector<std::string> default_ways(const Column& column, const Layout::Column& present) const {
    const Details::Column& more = details_.column(column.number);
    const std::string& owner = layout_.owner_of(present);
    const std::string action =
        more.expression.empty() ? "DROP DEFAULT" : "SET DEFAULT " + more.expression;
    std::string set = more.sequences + alter_column(layout_.only(), column.name, action);
    // Each partition has a default of its own. The root's is for rows that are inserted there.
    if (present.is_inherited) set += "; " + alter_column("ONLY " + owner, column.name, action);
    if (more.expression.empty() || more.sequence.empty()) return {set};
    return {fmt::format("{}; ALTER SEQUENCE {} OWNED BY {}.{}", set, more.sequence, owner,
                        identifier(column.name)),
            set};
  }

  void add_keys(const Definition& before) {
    std::vector<std::string> primary = table_.primary_key();
    if (!primary.empty() && before.primary_key().empty() && layout_.primary_key() == nullptr) {
      add({alter_table(layout_.name, fmt::format("ADD PRIMARY KEY {}{}", column_list(primary),
                                                 table_.has_deferrable_key ? " DEFERRABLE" : ""))},
          "the primary key", Kind::primary_key);
    }
    const std::vector<std::string> key = table_.key();
    if (key.empty() || before.has_key() || std::ranges::is_permutation(key, primary) ||
        layout_.is_unique_by(key))
      return;
    add({fmt::format("CREATE UNIQUE INDEX {}{:08x} ON {} {}", key_index_prefix,
                     extend_crc(table_.oid, layout_.name), layout_.name, column_list(key))},
        "the key");
  }

  const Definition& table_;
  const Details& details_;
  const Layout& layout_;
  std::vector<Attempt> attempts_;
};

}  // namespace

// A generated column may need a function that the target lacks. `completion` then names it.
Statement creation(const Definition& table, const Details& details) {
  enum class Generated : std::uint8_t { as_they_are, stored, left_out };
  Statement statement;
  for (const auto generated : {Generated::as_they_are, Generated::stored, Generated::left_out}) {
    std::vector<std::string> columns;
    for (const Column& column : table.columns) {
      const bool is_plain = column.is_generated && generated == Generated::left_out;
      if (is_plain && !column.is_sent) continue;
      columns.push_back((is_plain
                             ? plain_column_sql(column, details)
                             : column_sql(column, details, generated == Generated::as_they_are)) +
                        (column.properties.not_null ? " NOT NULL" : ""));
    }
    std::string sql =
        fmt::format("CREATE TABLE {} ({})", identifier(table.name), fmt::join(columns, ", "));
    if (statement.ways.empty() || statement.ways.back() != sql)
      statement.ways.push_back(std::move(sql));
  }
  return statement;
}

Layout created_layout(const Definition& table, const Details& details) {
  Layout layout{.name = identifier(table.name), .root = identifier(table.name)};
  for (const Column& column : table.columns) {
    layout.columns.push_back(
        {.name = column.name,
         .not_null = column.properties.not_null,
         .generation = column.is_generated ? details.column(column.number).expression : ""});
  }
  return layout;
}

Statement renaming(const Name& from, const Name& to) {
  const auto rename = [&](const Name& table) {
    return alter_table(identifier(table), "RENAME TO " + identifier(to.name));
  };
  const auto move = [&](const Name& table) {
    return alter_table(identifier(table), "SET SCHEMA " + identifier(to.schema));
  };
  if (from.schema == to.schema) return {{rename(from)}};
  if (from.name == to.name) return {{move(from)}};
  return {{rename(from) + "; " + move({from.schema, to.name}),
           move(from) + "; " + rename({to.schema, from.name})}};
}

Statements removals(const Alteration& alteration, const Layout& layout) {
  Statements statements;
  drop_keys(alteration, layout, statements);
  // A generated column has to go before the columns that it is made from.
  std::vector<Column> dropped = alteration.dropped;
  std::ranges::stable_partition(dropped, &Column::is_generated);
  for (const Column& column : dropped) {
    if (const Layout::Column* present = layout.column(column.name))
      statements.push_back(
          {{alter_table(layout.owner_of(*present), "DROP " + identifier(column.name))}});
  }
  rename_columns(alteration, layout, statements);
  return statements;
}

Statements relaxations(const Alteration& alteration, const Layout& layout) {
  Statements statements;
  for (const Column& column : alteration.ungenerated) {
    const Layout::Column* const present = layout.column(column.name);
    if (present == nullptr || present->generation.empty()) continue;
    const std::string& owner = layout.owner_of(*present);
    statements.push_back({{alter_column(owner, column.name, "DROP EXPRESSION"),
                           alter_table(owner, "DROP " + identifier(column.name))}});
  }
  for (const Column& column : alteration.nullable) {
    const Layout::Column* const present = layout.column(column.name);
    if (present == nullptr || !present->not_null) continue;
    const std::string& owner = layout.owner_of(*present);
    statements.push_back({{alter_column(layout.name, column.name, "DROP NOT NULL"),
                           alter_column(owner, column.name, "DROP IDENTITY IF EXISTS") + "; " +
                               alter_column(owner, column.name, "DROP NOT NULL")}});
  }
  return statements;
}

std::vector<Column> due_retypings(const Alteration& alteration, const Layout& layout) {
  std::vector<Column> due;
  for (const auto& [before, after] : alteration.retyped) {
    const Layout::Column* const present = layout.column(after.name);
    // A wider type that the user has chosen stays.
    if (present != nullptr &&
        (present->type == before.type || !holds_values_of(present->type, after.type)))
      due.push_back(after);
  }
  return due;
}

Statement retyping(const Column& column, const Details& details, const Layout& layout, Loss loss) {
  const Layout::Column& present = *layout.column(column.name);
  const auto alter = [&](const std::string& action) {
    return alter_column(layout.owner_of(present), column.name, action) + "; ";
  };
  const std::string type = "TYPE " + column.type + details.column(column.number).collation;
  const std::string no_default = present.identity == '\0' ? alter("DROP DEFAULT") : "";
  Statement statement{
      {alter(type), no_default + alter(fmt::format("{} USING {}::text::{}", type,
                                                   identifier(column.name), column.type))}};
  if (loss != Loss::none && (!present.is_inherited || !layout.partition_of.empty())) {
    // The rows of a partition's relatives are not being replaced, so it has to part from them.
    const auto alter_own = [&](const std::string& action) {
      return alter_column(layout.name, column.name, action) + "; ";
    };
    const std::string blank = (present.is_inherited ? detachment(layout) + "; " : "") +
                              alter_own("DROP IDENTITY IF EXISTS") + alter_own("DROP DEFAULT");
    const std::string retype = alter_own(type + " USING NULL");
    if (!column.in_key) statement.ways.push_back(blank + alter_own("DROP NOT NULL") + retype);
    if (loss == Loss::rows)
      statement.ways.push_back(fmt::format("DELETE FROM {}; {}{}", layout.only(), blank, retype));
  }
  return statement;
}

Statement addition(const Column& column, const Details& details, const Layout& layout, Loss loss) {
  const auto add = [&](bool may_be_virtual) {
    return alter_table(owner_of_new(layout), "ADD " + column_sql(column, details, may_be_virtual));
  };
  if (column.is_generated) {
    Statement statement{
        {add(true), add(false)},
        fmt::format("generated column \"{}\" of table {}", column.name, layout.name)};
    if (column.is_sent)
      statement.ways.push_back(
          alter_table(owner_of_new(layout), "ADD " + plain_column_sql(column, details)));
    return statement;
  }
  // The server keeps a constant default for the rows that are there, as the source has done. A NULL
  // takes the place of a domain's default.
  const std::string sql =
      fmt::format("{} DEFAULT {}; {}", add(false),
                  column.missing_value ? literal(*column.missing_value) : "NULL",
                  alter_column(owner_of_new(layout), column.name, "DROP DEFAULT"));
  // A domain may forbid the NULL that the old rows would get.
  if (loss == Loss::rows) return {{sql, fmt::format("DELETE FROM {}; {}", layout.only(), sql)}};
  return {{sql}};
}

std::vector<Attempt> new_properties(const Definition& before, const Definition& after,
                                    const Details& details, const Layout& layout) {
  return Completer{after, details, layout}.plan(before);
}

Statements completion(const Definition& before, const Definition& after, const Details& details,
                      const Layout& layout) {
  Statements statements;
  for (Attempt& attempt : new_properties(before, after, details, layout))
    statements.push_back(std::move(attempt.statement));
  std::ranges::copy(ancestors_creation(details, layout.name), std::back_inserter(statements));
  for (std::string& sql : plain_attachments(details, layout.name))
    statements.push_back({{std::move(sql)}});
  return statements;
}

}  // namespace walcat::target::postgresql
