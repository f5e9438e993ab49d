#include "walcat/target/postgresql/parents.hpp"

#include <fmt/format.h>

#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

constexpr const char* link_block = R"(
DECLARE
  child regclass := {child}; parent regclass := {parent}; root regclass := {root};
  bounds text := {bounds}; keeps_types boolean := {keeps_types}; former regclass; step text;
BEGIN
  SELECT inhparent INTO former FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
  WHERE inhrelid = child AND relispartition;
  IF former = parent AND bounds = (SELECT pg_get_expr(relpartbound, 0) FROM pg_class WHERE oid = child)
  THEN RETURN; END IF;
  IF former IS NOT NULL THEN EXECUTE format('ALTER TABLE %s DETACH PARTITION %s', former, child); END IF;
  FOREACH step IN ARRAY {steps} LOOP EXECUTE step; END LOOP;
  EXECUTE format('ALTER TABLE %s ATTACH PARTITION %s %s', parent, child, bounds);
END)";

// What only the parent has may be the user's, so the child gets that too. The other partitions keep
// a NOT NULL that the root loses.
constexpr const char* fitting_steps = R"(ARRAY(
  WITH columns AS (
    SELECT attrelid, attname, attnum, attnotnull, attidentity, format_type(atttypid, atttypmod) AS type,
      (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation k
       WHERE k.oid = attcollation) AS collating,
      CASE WHEN to_jsonb(a) ->> 'attgenerated' = 's' THEN ' GENERATED ALWAYS AS (' || expression || ') STORED'
           WHEN to_jsonb(a) ->> 'attgenerated' = 'v' THEN ' GENERATED ALWAYS AS (' || expression || ')'
           ELSE ' DEFAULT ' || expression END AS filling
    FROM pg_attribute a LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
      pg_get_expr(adbin, adrelid) expression
    WHERE attrelid IN (child, parent) AND attnum > 0 AND NOT attisdropped)
  SELECT sql FROM (SELECT * FROM columns WHERE attrelid = child) c
  FULL JOIN (SELECT * FROM columns WHERE attrelid = parent) p USING (attname), LATERAL (VALUES
    (c.attidentity <> '', format('ALTER TABLE %s ALTER %I DROP IDENTITY', child, attname)),
    (c.attnum IS NULL, format('ALTER TABLE %s ADD %I %s%s%s', child, attname, p.type, p.collating, p.filling)),
    (c.attnum IS NULL AND p.attnotnull AND p.filling IS NOT NULL,
     format('ALTER TABLE %s ALTER %I SET NOT NULL', child, attname)),
    (p.attnum IS NULL, format('ALTER TABLE %s ADD %I %s%s%s', root, attname, c.type, c.collating,
                              CASE WHEN c.filling LIKE ' GENERATED%' THEN c.filling END)),
    (keeps_types AND (c.type <> p.type OR c.collating <> p.collating),
     format('ALTER TABLE %s ALTER %I TYPE %s%s', child, attname, p.type, p.collating)),
    (NOT keeps_types AND (c.type <> p.type OR c.collating <> p.collating),
     format('ALTER TABLE ONLY %s ALTER %I DROP DEFAULT; ALTER TABLE %1$s ALTER %2$I TYPE %3$s%4$s USING %2$I::text::%3$s',
            root, attname, c.type, c.collating)),
    (p.attnotnull AND NOT coalesce(c.attnotnull, p.filling IS NOT NULL),
     format('ALTER TABLE %s ALTER %I DROP NOT NULL', root, attname) || (
       WITH RECURSIVE below (oid) AS (
         SELECT root::oid UNION SELECT inhrelid FROM below JOIN pg_inherits ON inhparent = below.oid)
       SELECT coalesce(string_agg(format('; ALTER TABLE %s ALTER %I SET NOT NULL', oid::regclass, attname), ''), '')
       FROM pg_class r WHERE r.oid IN (TABLE below) AND relkind = 'r'))) steps (is_due, sql)
  WHERE is_due ORDER BY coalesce(c.attnum, p.attnum), sql)
|| ARRAY(
  SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', child, conname, pg_get_constraintdef(k.oid))
  FROM pg_constraint k WHERE conrelid = parent AND contype = 'c'
    AND conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = child)))";

// It fails for a table that has one already or is divided by hash, and on server 10.
constexpr const char* default_partitions_query = R"(
WITH RECURSIVE family (oid) AS (
  SELECT {}::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid)
SELECT FROM family JOIN pg_class c ON c.oid = family.oid
WHERE CASE WHEN relkind = 'p' THEN walcat.run(ARRAY[format(
  'CREATE TABLE %s.walcat_default_%s PARTITION OF %s DEFAULT', relnamespace::regnamespace, c.oid,
  c.oid::regclass)], true) IS NULL END)";

/// The source's name for the partition may be newer than the target's.
std::string name_at(const Details& details, const Details::Level& level, const std::string& table) {
  return &level == &details.ancestry.back() ? table : level.name;
}

}  // namespace

Statements ancestors_creation(const Details& details, const std::string& table) {
  Statements statements;
  for (const Details::Level& level : details.ancestry) {
    if (&level == &details.ancestry.back()) break;
    const auto create = [&](std::string_view including) {
      return fmt::format("CREATE TABLE {} (LIKE {} {}) PARTITION BY {}{}", level.name, table,
                         including, level.partition_key, level.identities);
    };
    // If none of these succeeds, the attachment says what is missing.
    statements.push_back({{create("INCLUDING DEFAULTS INCLUDING GENERATED"),
                           create("INCLUDING DEFAULTS"), "SELECT"}});
  }
  return statements;
}

std::vector<std::string> plain_attachments(const Details& details, const std::string& table) {
  std::vector<std::string> statements;
  for (const Details::Level& level : details.ancestry) {
    if (level.parent.empty()) continue;
    statements.push_back(fmt::format("ALTER TABLE {} ATTACH PARTITION {} {}", level.parent,
                                     name_at(details, level, table), level.bounds));
  }
  return statements;
}

std::string attachment(const Details& details, const std::string& table, Fitting fitting) {
  using fmt::arg;
  std::string sql;
  for (const Details::Level& level : details.ancestry) {
    if (level.parent.empty()) continue;
    sql += fmt::format(
        "DO {}; ",
        literal(fmt::format(
            link_block, arg("child", literal(name_at(details, level, table))),
            arg("parent", literal(level.parent)),
            arg("root", literal(details.ancestry.front().name)),
            arg("bounds", literal(level.bounds)), arg("keeps_types", fitting == Fitting::to_root),
            arg("steps", fitting != Fitting::none ? fitting_steps : "ARRAY[]::text[]"))));
  }
  return sql;
}

std::string default_partitions_creation(const Layout& layout) {
  return fmt::format(default_partitions_query, layout.oid);
}

std::string detachment(const Layout& layout) {
  return fmt::format("ALTER TABLE {} DETACH PARTITION {}", layout.partition_of, layout.name);
}

}  // namespace walcat::target::postgresql
