#include "walcat/target/postgresql/details.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/server_version.hpp"
#include "walcat/change/mask.hpp"
#include "walcat/target/sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::target::postgresql {
namespace {

using fmt::arg;

// Of the row of pg_sequence that is in scope.
constexpr const char* sequence_options = R"(
format('START %s INCREMENT %s MINVALUE %s MAXVALUE %s CACHE %s %s', seqstart, seqincrement,
       seqmin, seqmax, seqcache, CASE WHEN seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END))";

// Joins the column "a" with the sequence that belongs to it.
constexpr const char* own_sequence = R"(
pg_depend own JOIN pg_sequence ON (own.classid, own.objid) = ('pg_class'::regclass, seqrelid)
WHERE (own.refclassid, own.refobjid, own.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum))";

// A default names no column, so pg_get_expr() does not need the table, and takes no lock on it.
constexpr const char* columns_query = R"(
SELECT attrelid, attnum, {generated} = 'v' AS is_virtual,
  (SELECT nspname FROM pg_namespace WHERE oid = k.collnamespace), k.collname AS name,
  pg_get_expr(adbin, CASE {generated} WHEN '' THEN 0 ELSE adrelid END) AS expression,
  owned.sequence, owned.options, used.sequences, used.schemas
FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
LEFT JOIN pg_collation k ON k.oid = attcollation AND attcollation <> typcollation
LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
LEFT JOIN LATERAL (
  SELECT seqrelid::regclass AS sequence, {options} AS options FROM {own_sequence}
  ORDER BY own.deptype DESC LIMIT 1) owned ON true,
LATERAL (
  SELECT string_agg(format('CREATE SEQUENCE IF NOT EXISTS %s AS %s %s; ', seqrelid::regclass,
                           seqtypid::regtype, {options}), '') AS sequences,
    array_agg((SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE c.oid = seqrelid)) AS schemas
  FROM pg_depend JOIN pg_sequence ON (refclassid, refobjid) = ('pg_class'::regclass, seqrelid)
  WHERE (classid, objid) = (d.tableoid, d.oid)) used
WHERE attrelid = ANY ({tables}) AND attnum > 0 AND NOT attisdropped)";

// `tree` gives each table's OID, the OID that it is listed under, and its depth.
constexpr const char* levels_query = R"(
WITH RECURSIVE tree (oid, listed, depth) AS ({tree})
SELECT listed, c.oid::regclass AS name, nspname, inhparent::regclass AS parent,
  pg_get_expr(relpartbound, 0) AS bounds, pg_get_partkeydef(c.oid) AS partition_key, (
    SELECT string_agg(format(
        '; ALTER TABLE %s ALTER %I ADD GENERATED %s AS IDENTITY (%s)', c.oid::regclass, attname,
        CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
        (SELECT {options} FROM {own_sequence} LIMIT 1)), '')
    FROM pg_attribute a WHERE attrelid = c.oid AND attidentity <> '' AND inhparent IS NULL
      AND NOT attisdropped) AS identities
FROM tree JOIN pg_class c ON c.oid = tree.oid JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_inherits ON inhrelid = c.oid ORDER BY depth)";

constexpr const char* ancestors_tree = R"(
SELECT oid, oid, 0 FROM pg_class WHERE oid = ANY ({}) AND relispartition UNION ALL
SELECT inhparent, listed, depth - 1 FROM tree JOIN pg_inherits ON inhrelid = tree.oid)";

constexpr const char* partitions_tree = R"(
SELECT inhrelid, inhparent, 0 FROM pg_inherits WHERE inhparent = {} UNION ALL
SELECT inhrelid, listed, depth + 1 FROM tree JOIN pg_inherits ON inhparent = tree.oid)";

constexpr const char* left_out_query = R"(
SELECT t.oid, ARRAY(
  SELECT 'index ' || relname FROM pg_index JOIN pg_class x ON x.oid = indexrelid
  WHERE indrelid = t.oid AND NOT indisprimary UNION ALL
  SELECT 'constraint ' || conname FROM pg_constraint
  WHERE conrelid = t.oid AND contype IN ('c', 'f') UNION ALL
  SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal UNION ALL
  SELECT 'policy ' || polname FROM pg_policy WHERE polrelid = t.oid UNION ALL
  SELECT 'its partitions' WHERE t.relkind = 'p' UNION ALL
  SELECT 'its inheritance' FROM pg_inherits
  WHERE (inhrelid, inhseqno) = (t.oid, 1) AND NOT t.relispartition) AS names
FROM pg_class t WHERE t.oid = ANY ({}))";

// The types of the columns, and those that they are made of, the innermost first. An array type and
// a multirange type come with the type of their elements.
constexpr const char* used_types_query = R"(
WITH RECURSIVE used (oid, depth) AS (
  SELECT unnest({types}), 0 UNION
  SELECT part, depth + 1 FROM used JOIN pg_type t ON t.oid = used.oid, LATERAL (
    SELECT typbasetype UNION ALL SELECT typelem UNION ALL
    SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 UNION ALL
    SELECT CASE typtype WHEN 'r' THEN rngsubtype ELSE rngtypid END FROM pg_range
    WHERE t.oid IN (rngtypid{multirange})) parts (part)
  WHERE part >= {first_own})
SELECT nspname, typname AS name, CASE WHEN relkind = 'r' THEN 't' WHEN relkind <> 'c' THEN 'o' ELSE typtype END AS kind,
  (SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
   WHERE (classid, objid, deptype) = (t.tableoid, t.oid, 'e')) AS extension,
  ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) AS labels,
  ARRAY(SELECT ROW(attname, format_type(atttypid, atttypmod)) FROM pg_attribute
        WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS fields,
  coalesce((SELECT format_type(rngsubtype, NULL) FROM pg_range WHERE rngtypid = t.oid),
           format_type(typbasetype, typtypmod)) AS base,
  (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation k
   WHERE k.oid = t.typcollation AND collname <> 'default') AS collation,
  ARRAY(SELECT 'SET NOT NULL' WHERE typnotnull UNION ALL
        SELECT 'SET DEFAULT ' || pg_get_expr(typdefaultbin, 0) WHERE typdefaultbin IS NOT NULL UNION ALL
        SELECT format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(k.oid))
        FROM pg_constraint k WHERE contypid = t.oid AND contype = 'c' AND convalidated) AS rules
FROM (SELECT oid, max(depth) AS depth FROM used GROUP BY oid) used JOIN pg_type t ON t.oid = used.oid
JOIN pg_namespace n ON n.oid = typnamespace LEFT JOIN pg_class c ON c.oid = typrelid
WHERE typtype <> 'm' AND NOT (typelem <> 0 AND typinput = 'array_in'::regproc)
ORDER BY depth DESC, t.oid)";

std::string oid_array(const std::set<Oid>& oids) {
  return fmt::format("'{{{}}}'::oid[]", fmt::join(oids, ","));
}

Rows read_levels(SourceConnection& source, const std::string& tree) {
  return source.query(fmt::format(levels_query, arg("tree", tree), arg("options", sequence_options),
                                  arg("own_sequence", own_sequence)),
                      "read the partitions");
}

Details::Level level_at(const Rows& rows, int row) {
  return {rows.text("name", row), rows.text("parent", row), rows.text("bounds", row),
          rows.text("partition_key", row), rows.text("identities", row)};
}

constexpr const char* own_rule_comment = "'made by walcat'";

/// Runs a statement for each of the domain's checks that meets the condition. In the statement, the
/// first %s is the domain, and %I is the check.
std::string for_each_check(const std::string& domain, const std::string& statement,
                           const std::string& condition) {
  return "DO " + literal(fmt::format("DECLARE step text; BEGIN FOR step IN SELECT format({}, "
                                     "contypid::regtype, conname) FROM pg_constraint k "
                                     "WHERE contypid = {}::regtype AND contype = 'c' AND {} LOOP "
                                     "EXECUTE step; END LOOP; END",
                                     literal(statement), literal(domain), condition));
}

Statements relaxation_of(const std::string& domain, std::vector<std::string> rules) {
  Statements statements;
  if (std::ranges::count(rules, "SET NOT NULL") == 0)
    statements.push_back({{fmt::format("ALTER DOMAIN {} DROP NOT NULL", domain), "SELECT"}});
  for (std::string& rule : rules) rule = literal(rule);
  const std::string is_outdated = fmt::format(
      "obj_description(k.oid, 'pg_constraint') = {} AND format('ADD CONSTRAINT %I %s', conname, "
      "pg_get_constraintdef(k.oid)) <> ALL (ARRAY[{}]::text[])",
      own_rule_comment, fmt::join(rules, ", "));
  statements.push_back(
      {{for_each_check(domain, "ALTER DOMAIN %s DROP CONSTRAINT %I", is_outdated), "SELECT"}});
  return statements;
}

Prerequisite type_at(const Rows& rows, int row) {
  Prerequisite type{.kind = Prerequisite::Kind::type,
                    .name = rows.name(row),
                    .extension = rows.text("extension", row)};
  const std::string name = identifier(type.name);
  const std::string kind = type.extension.empty() ? rows.text("kind", row) : "";
  const auto create = [&](const std::string& sql) { type.creation.push_back({{sql}}); };
  if (kind == "d" || kind == "r") type.base = rows.text("base", row);
  std::vector<std::string> parts;
  if (kind == "e") {
    type.labels = rows.list("labels", row);
    std::ranges::transform(type.labels, std::back_inserter(parts), literal);
    create(fmt::format("CREATE TYPE {} AS ENUM ({})", name, fmt::join(parts, ", ")));
  } else if (kind == "c" || kind == "t") {
    for (const std::string& field : rows.list("fields", row)) {
      const std::vector<value::Field> values = value::split_row(field);
      type.fields.push_back({values.at(0).value_or(""), values.at(1).value_or("")});
      parts.push_back(identifier(type.fields.back().name) + ' ' + type.fields.back().type);
    }
    // A table's row type needs the table. If that is published, its rows go into this one.
    create(fmt::format("CREATE {} ({})", kind == "t" ? "TABLE " + name : "TYPE " + name + " AS",
                       fmt::join(parts, ", ")));
  } else if (kind == "r") {
    create(fmt::format("CREATE TYPE {} AS RANGE (subtype = {})", name, rows.text("base", row)));
  } else if (kind == "d") {
    create(fmt::format("CREATE DOMAIN {} AS {}{}", name, rows.text("base", row),
                       rows.text("collation", row)));
    for (const std::string& rule : rows.list("rules", row)) {
      type.creation.push_back({{fmt::format("ALTER DOMAIN {} {}", name, rule)},
                               fmt::format("a rule of domain {}", quoted(type.name))});
    }
    if (contains(rows.text("rules", row), "ADD CONSTRAINT"))
      create(for_each_check(
          name, fmt::format("COMMENT ON CONSTRAINT %2$I ON DOMAIN %1$s IS {}", own_rule_comment),
          "true"));
    type.relaxation = relaxation_of(name, rows.list("rules", row));
  }
  return type;
}

class BlueprintReader {
 public:
  BlueprintReader(SourceConnection& source, Database::Tables tables)
      : source_(source), version_(source.connection().server_version()) {
    for (const Definition* table : tables) {
      tables_[table->oid] = table;
      oids_.insert(table->oid);
      schemas_.insert(table->name.schema);
      result_.tables[table->oid];
      for (const Column& column : table->columns) {
        if (column.type_oid >= value::first_own_oid) types_.insert(column.type_oid);
      }
    }
  }

  Blueprints read() && {
    read_columns();
    read_surroundings();
    const std::vector<Prerequisite> types = read_types();
    auto& all = result_.prerequisites;
    std::ranges::transform(schemas_, std::back_inserter(all), schema_prerequisite);
    for (const Name& collation : collations_)
      all.push_back({.kind = Prerequisite::Kind::collation, .name = collation});
    all.insert(all.end(), types.begin(), types.end());
    return std::move(result_);
  }

 private:
  void read_columns() {
    const Rows rows = source_.query(
        fmt::format(
            columns_query, arg("tables", oid_array(oids_)), arg("options", sequence_options),
            arg("own_sequence", own_sequence),
            arg("generated", version_ >= since::generated_columns ? "attgenerated" : "''::text")),
        "read the columns");
    for (int row = 0; row < rows.size(); ++row) {
      const Oid oid = rows->oid("attrelid", row);
      const ColumnNumber number = rows->number<ColumnNumber>("attnum", row).value_or(0);
      const Column* const column = tables_.at(oid)->column(number);
      if (column == nullptr) continue;
      std::string expression = rows.text("expression", row);
      if (column->mask != 0 && !change::is_harmless_default(expression)) expression.clear();
      const Name collation = rows.name(row);
      if (!collation.name.empty()) collations_.insert(collation);
      for (const std::string& schema : rows.list("schemas", row)) schemas_.insert(schema);
      result_.tables[oid].columns[number] = {
          .collation = collation.name.empty() ? "" : " COLLATE " + identifier(collation),
          .expression = std::move(expression),
          .is_virtual = rows->is_true("is_virtual", row),
          .sequences = rows.text("sequences", row),
          .sequence = rows.text("sequence", row),
          .sequence_options = rows.text("options", row)};
    }
  }

  void read_surroundings() {
    const Rows left_out =
        source_.query(fmt::format(left_out_query, oid_array(oids_)), "list the indexes");
    for (int row = 0; row < left_out.size(); ++row)
      result_.tables[left_out->oid("oid", row)].left_out = left_out.list("names", row);
    if (std::ranges::all_of(tables_, [](const auto& one) { return one.second->attached_by == 0; }))
      return;
    const Rows levels = read_levels(source_, fmt::format(ancestors_tree, oid_array(oids_)));
    for (int row = 0; row < levels.size(); ++row) {
      result_.tables[levels->oid("listed", row)].ancestry.push_back(level_at(levels, row));
      schemas_.insert(levels.text("nspname", row));
    }
  }

  std::vector<Prerequisite> read_types() {
    std::vector<Prerequisite> types;
    if (types_.empty()) return types;
    const Rows rows = source_.query(
        fmt::format(used_types_query, arg("types", oid_array(types_)),
                    arg("first_own", value::first_own_oid),
                    arg("multirange", version_ >= since::multiranges ? ", rngmultitypid" : "")),
        "read the types");
    for (int row = 0; row < rows.size(); ++row) {
      const Prerequisite& type = types.emplace_back(type_at(rows, row));
      if (!type.creation.empty()) schemas_.insert(type.name.schema);
    }
    return types;
  }

  SourceConnection& source_;
  int version_;
  std::map<Oid, const Definition*> tables_;
  std::set<Oid> oids_;
  std::set<Oid> types_;
  std::set<std::string> schemas_;
  std::set<Name> collations_;
  Blueprints result_;
};

}  // namespace

Prerequisite schema_prerequisite(const std::string& schema) {
  return {.name = {schema}, .creation = {Statement{{"CREATE SCHEMA " + identifier(schema)}}}};
}

const Details::Column& Details::column(ColumnNumber number) const {
  static const Column none;
  const auto found = columns.find(number);
  return found != columns.end() ? found->second : none;
}

Blueprints read_blueprints(SourceConnection& source, Database::Tables tables) {
  return tables.empty() ? Blueprints{} : BlueprintReader{source, tables}.read();
}

std::vector<Details::Level> read_partition_tree(SourceConnection& source, Oid table) {
  const Rows rows = read_levels(source, fmt::format(partitions_tree, table));
  std::vector<Details::Level> levels;
  levels.reserve(static_cast<std::size_t>(rows.size()));
  for (int row = 0; row < rows.size(); ++row) levels.push_back(level_at(rows, row));
  return levels;
}

}  // namespace walcat::target::postgresql
