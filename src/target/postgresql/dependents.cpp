#include "walcat/target/postgresql/dependents.hpp"

#include <fmt/format.h>

namespace walcat::target::postgresql {
namespace {

constexpr const char* retyped_columns = R"(
WITH RECURSIVE family (oid) AS (
  SELECT $1::regclass::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid),
retyped AS (
  SELECT attrelid, attnum FROM family JOIN pg_attribute ON attrelid = family.oid
  WHERE attname = ANY ($2::name[])))";

// A new view gets the default privileges, so those are revoked before its own are granted again.
constexpr const char* views_query = R"(,
views (oid, depth) AS (
  SELECT ev_class, 1 FROM retyped
  JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
  JOIN pg_rewrite r ON (classid, objid) = (r.tableoid, r.oid)
  UNION
  SELECT ev_class, depth + 1 FROM views
  JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, views.oid)
  JOIN pg_rewrite r ON (classid, objid) = (r.tableoid, r.oid)
  WHERE ev_class <> views.oid AND depth < 100)
SELECT format('DROP VIEW %s', v.oid::regclass) AS removal, concat(
  format('CREATE VIEW %s %s AS %s ALTER VIEW %1$s OWNER TO %4$s; COMMENT ON VIEW %1$s IS %5$L;',
    v.oid::regclass, 'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(v.oid),
    relowner::regrole, obj_description(v.oid, 'pg_class')),
  (SELECT string_agg(format('REVOKE ALL ON %s FROM %s;', v.oid::regclass,
     CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '')
   FROM pg_default_acl, aclexplode(defaclacl) WHERE grantee <> relowner),
  (SELECT string_agg(format('GRANT %s ON %s TO %s %s;', privilege_type, v.oid::regclass,
     CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
     CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), '') FROM aclexplode(relacl))) AS restoration
FROM (SELECT oid, max(depth) AS depth FROM views GROUP BY oid) found JOIN pg_class v ON v.oid = found.oid
WHERE relkind = 'v' AND relpersistence = 'p' AND pg_has_role(relowner, 'USAGE')
  AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = v.oid)
  AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = v.oid AND rulename <> '_RETURN')
  AND NOT EXISTS (SELECT FROM pg_seclabel WHERE (classoid, objoid) = (v.tableoid, v.oid))
  AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = v.oid
    AND (attacl IS NOT NULL OR atthasdef OR attnum > 0 AND col_description(attrelid, attnum) IS NOT NULL))
ORDER BY depth DESC)";

constexpr const char* foreign_keys_query = R"(
SELECT format('ALTER TABLE %s ', conrelid::regclass) AS altering, quote_ident(conname) AS name,
  pg_get_constraintdef(k.oid) AS definition
FROM pg_constraint k WHERE contype = 'f' AND coninhcount = 0 AND EXISTS (
  SELECT FROM retyped WHERE attrelid = conrelid AND attnum = ANY (conkey)
    OR attrelid = confrelid AND attnum = ANY (confkey)))";

}  // namespace

Dependents find_dependents(Session& session, const Layout& layout,
                           const std::vector<std::string>& columns, bool with_foreign_keys) {
  Dependents dependents;
  const auto ask = [&](const char* query) {
    return session.query(std::string{retyped_columns} + query,
                         {layout.partition_of.empty() ? layout.name : layout.root, columns});
  };
  const Rows views = ask(views_query);
  for (int row = 0; row < views.size(); ++row) {
    dependents.removals.push_back({{views.text("removal", row)}});
    dependents.restorations.push_back({{views.text("restoration", views.size() - 1 - row)}});
  }
  if (!with_foreign_keys) return dependents;
  const Rows keys = ask(foreign_keys_query);
  for (int row = 0; row < keys.size(); ++row) {
    const std::string altering = keys.text("altering", row);
    const std::string name = keys.text("name", row);
    const std::string drop = fmt::format("{}DROP CONSTRAINT IF EXISTS {}", altering, name);
    dependents.removals.push_back({{drop}});
    dependents.foreign_keys.push_back(
        fmt::format("{}, ADD CONSTRAINT {} {}", drop, name, keys.text("definition", row)));
  }
  return dependents;
}

}  // namespace walcat::target::postgresql
