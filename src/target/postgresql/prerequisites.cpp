#include "walcat/target/postgresql/prerequisites.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/target/postgresql/layout.hpp"
#include "walcat/target/postgresql/store.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

using Kind = Prerequisite::Kind;

// It returns one row for each name, in their order.
constexpr const char* present_query = R"(
SELECT n.oid IS NOT NULL AS has_schema, t.oid IS NOT NULL AS has_type,
  EXISTS (SELECT FROM pg_collation WHERE (collnamespace, collname) = (n.oid, name::name))
    AS has_collation,
  coalesce(has_schema_privilege(n.oid, 'CREATE'), has_database_privilege(current_database(), 'CREATE'))
    AS may_create, quote_ident(current_user) AS role, quote_ident(current_database()) AS database,
  ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid) AS labels,
  ARRAY(SELECT attname FROM pg_attribute
        WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS fields,
  ARRAY(SELECT format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS field_types,
  coalesce((SELECT format_type(rngsubtype, NULL) FROM pg_range WHERE rngtypid = t.oid),
           format_type(typbasetype, typtypmod)) AS base
FROM unnest($1, $2) WITH ORDINALITY asked (schema, name, place)
LEFT JOIN pg_namespace n ON nspname = schema::name
LEFT JOIN pg_type t ON (typnamespace, typname) = (n.oid, name::name) ORDER BY place)";

pg::Finding missing(const Prerequisite& needed) {
  pg::Finding finding{
      pg::Finding::Level::critical, "target",
      fmt::format("the target lacks {} {}, which walcat cannot create",
                  needed.kind == Kind::type ? "type" : "collation", quoted(needed.name)),
      "Create it there, as pg_dump --schema-only would, or leave its columns out with "
      "--exclude-column."};
  if (!needed.extension.empty()) {
    finding.message = fmt::format("the target lacks extension \"{}\", for type {}",
                                  printable(needed.extension), quoted(needed.name));
    finding.hint =
        printable(fmt::format("Run there: CREATE EXTENSION {} SCHEMA {}",
                              identifier(needed.extension), identifier(needed.name.schema)));
  }
  return finding;
}

// A type of the same name could round the source's values.
void compare_parts(const Prerequisite& type, const Rows& rows, int row, Provision& provision) {
  const auto compare = [&](const std::string& present, const std::string& wanted) {
    // The source may have renamed a part that is not built in, and the target keeps the old name.
    const auto is_named = [](const std::string& part) {
      return contains(part, ".") && !contains(part, "(");
    };
    if (holds_values_of(present, wanted) || (is_named(present) && is_named(wanted))) return;
    provision.obstacles.push_back(
        {pg::Finding::Level::critical, "target",
         printable(fmt::format("type {} has {} in the target where it has {} in the source",
                               quoted(type.name), present, wanted)),
         "In the target, change the type as it is in the source, or rename it, so that walcat "
         "creates the source's."});
  };
  if (!type.base.empty()) compare(rows.text("base", row), type.base);
  const std::vector<std::string> names = rows.list("fields", row);
  const std::vector<std::string> types = rows.list("field_types", row);
  for (std::size_t place = 0; place < names.size(); ++place) {
    const auto field = std::ranges::find(type.fields, names[place], &Prerequisite::Field::name);
    if (field != type.fields.end() && types[place].ends_with(')'))
      compare(types[place], field->type);
  }
}

// A label that only the target has stays, because its rows or the stream's may still use it.
void plan_labels(const Prerequisite& type, const std::vector<std::string>& present,
                 Provision& provision) {
  std::string place;
  for (const std::string& label : type.labels | std::views::reverse) {
    if (std::ranges::count(present, label) == 0) {
      provision.labels.push_back(fmt::format("ALTER TYPE {} ADD VALUE IF NOT EXISTS {}{}",
                                             identifier(type.name), literal(label), place));
    }
    place = " BEFORE " + literal(label);
  }
}

// A composite's text has its fields in order and without their names, so only the order counts.
void plan_fields(const Prerequisite& type, const std::vector<std::string>& present,
                 Provision& provision) {
  const std::string type_name = identifier(type.name);
  // The type may be a table's. A table with rows follows its own DDL, or is the user's.
  const std::string if_empty =
      "DO " +
      literal(fmt::format("BEGIN IF EXISTS (SELECT FROM {}) THEN RAISE 'has rows'; END IF; END",
                          type_name));
  const auto alter = [&](Statements& statements, const char* verb, const std::string& rest) {
    const std::string as_type = fmt::format("ALTER TYPE {} {} ATTRIBUTE {}", type_name, verb, rest);
    statements.push_back({{as_type,
                           fmt::format("{}; ALTER TABLE {} {} COLUMN {}",
                                       &statements == &provision.new_fields ? "SELECT" : if_empty,
                                       type_name, verb, rest),
                           as_type}});
  };
  auto wanted = type.fields.begin();
  for (const std::string& name : present) {
    const bool stays = wanted != type.fields.end() && wanted->name == name;
    const bool is_renamed = !stays && wanted != type.fields.end() &&
                            present.size() == type.fields.size() &&
                            std::ranges::count(present, wanted->name) == 0;
    if (is_renamed) {
      alter(provision.changed_fields, "RENAME",
            fmt::format("{} TO {}", identifier(name), identifier(wanted->name)));
    } else if (!stays) {
      alter(provision.changed_fields, "DROP", identifier(name));
      continue;
    }
    ++wanted;
  }
  const bool only_grows = wanted - type.fields.begin() == std::ssize(present);
  for (; wanted != type.fields.end(); ++wanted) {
    alter(only_grows ? provision.new_fields : provision.changed_fields, "ADD",
          fmt::format("{} {}", identifier(wanted->name), wanted->type));
  }
}

}  // namespace

Provision plan_provision(Session& session, const std::vector<Prerequisite>& prerequisites) {
  Provision provision;
  if (prerequisites.empty()) return provision;
  std::vector<Name> names;
  std::ranges::transform(prerequisites, std::back_inserter(names), &Prerequisite::name);
  const Rows rows = session.query(present_query, as_parameters(names));
  for (int row = 0; const Prerequisite& needed : prerequisites) {
    constexpr std::array columns{"has_schema", "has_collation", "has_type"};
    if (rows->is_true(columns.at(static_cast<std::size_t>(needed.kind)), row)) {
      compare_parts(needed, rows, row, provision);
      plan_labels(needed, rows.list("labels", row), provision);
      if (!needed.fields.empty()) plan_fields(needed, rows.list("fields", row), provision);
    } else if (needed.creation.empty()) {
      provision.obstacles.push_back(missing(needed));
    } else {
      std::ranges::copy(needed.creation, std::back_inserter(provision.creations));
    }
    if (needed.kind == Kind::schema && !rows->is_true("may_create", row)) {
      provision.grants[needed.name.schema] =
          fmt::format("GRANT CREATE ON {} TO {}",
                      rows->is_true("has_schema", row) ? "SCHEMA " + identifier(needed.name.schema)
                                                       : "DATABASE " + rows.text("database", row),
                      rows.text("role", row));
    }
    ++row;
  }
  return provision;
}

}  // namespace walcat::target::postgresql
