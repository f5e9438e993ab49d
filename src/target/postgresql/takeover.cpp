#include "walcat/target/postgresql/takeover.hpp"

#include <set>

#include <fmt/format.h>

#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

// An object counts as present if the target has one of the same `shape`, whatever its name. Another
// major version may print a definition differently, so there its name and its `gist` do too. What
// belongs to an extension, or is inherited from a parent, comes with that.
constexpr const char* objects_query = R"(
WITH own AS (
  SELECT c.oid, relkind, relispartition, relispopulated, relrowsecurity, c.oid::regclass::text AS name
  FROM pg_class c
  WHERE c.oid >= 16384 AND relpersistence <> 't' AND relkind <> 't'
    AND relnamespace IS DISTINCT FROM to_regnamespace('walcat')
    AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'))
SELECT kind, name, coalesce(shape, name) AS shape, concat(name, gist) AS gist FROM (
  SELECT CASE relkind WHEN 'S' THEN 'sequences' WHEN 'v' THEN 'views' WHEN 'f' THEN 'foreign tables'
           WHEN 'm' THEN 'materialized views' ELSE 'partitions' END,
         name, name || pg_get_viewdef(oid), NULL FROM own
  WHERE relkind IN ('v', 'f') OR relkind = 'm' AND relispopulated OR relkind IN ('r', 'p') AND relispartition
    OR relkind = 'S' AND oid NOT IN (
      SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjsubid > 0)
  UNION ALL
  SELECT 'indexes', indexrelid::regclass::text,
         concat(name, indisunique, substring(pg_get_indexdef(indexrelid) FROM ' USING .*')),
         concat(indisunique, indnatts, indpred IS NULL)
  FROM pg_index JOIN own ON own.oid = indrelid
  WHERE indisvalid AND indexrelid NOT IN (SELECT inhrelid FROM pg_inherits) AND NOT EXISTS (
    SELECT FROM pg_constraint WHERE (conrelid, conindid) = (indrelid, indexrelid) AND contype <> 'f')
  UNION ALL
  SELECT 'constraints', format('%I on %s', conname, name), name || pg_get_constraintdef(k.oid),
         concat(contype, convalidated, cardinality(conkey))
  FROM pg_constraint k JOIN own ON own.oid = conrelid WHERE contype IN ('c', 'f', 'p', 'u', 'x') AND conislocal
  UNION ALL
  SELECT 'defaults', format('%s.%I', name, attname), NULL, NULL
  FROM pg_attribute JOIN own ON own.oid = attrelid
  WHERE (atthasdef OR attidentity <> '') AND NOT attisdropped AND NOT relispartition
  UNION ALL
  SELECT 'NOT NULL constraints', format('%s.%I', name, attname), NULL, NULL
  FROM pg_attribute JOIN own ON own.oid = attrelid
  WHERE attnotnull AND attnum > 0 AND relkind IN ('r', 'p') AND NOT relispartition
  UNION ALL
  SELECT 'inheritance', format('%s from %s', name, inhparent::regclass), NULL, NULL
  FROM pg_inherits JOIN own ON own.oid = inhrelid WHERE relkind = 'r' AND NOT relispartition
  UNION ALL
  SELECT 'row security', name, NULL, NULL FROM own WHERE relrowsecurity
  UNION ALL
  SELECT 'rules', format('%I on %s', rulename, name), NULL, NULL
  FROM pg_rewrite JOIN own ON own.oid = ev_class WHERE rulename <> '_RETURN'
  UNION ALL
  SELECT 'triggers', format('%I on %s', tgname, name), NULL, NULL FROM pg_trigger JOIN own ON own.oid = tgrelid
  WHERE NOT tgisinternal AND tgenabled <> 'D'
  UNION ALL
  SELECT 'policies', format('%I on %s', polname, name), NULL, NULL FROM pg_policy JOIN own ON own.oid = polrelid
  UNION ALL
  SELECT 'functions', p.oid::regprocedure::text, p.oid::regprocedure || md5(prosrc), md5(prosrc)
  FROM pg_proc p
  WHERE p.oid >= 16384 AND pronamespace IS DISTINCT FROM to_regnamespace('walcat')
    AND NOT pg_is_other_temp_schema(pronamespace) AND p.oid NOT IN (
      SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype IN ('e', 'i'))
  UNION ALL
  SELECT 'extensions', extname::text, NULL, NULL FROM pg_extension
  UNION ALL
  SELECT 'large objects', format('%s in all, with OIDs from %s to %s', count(*), min(oid), max(oid)), NULL, NULL
  FROM pg_largeobject_metadata HAVING count(*) > 0) objects (kind, name, shape, gist)
ORDER BY kind, name COLLATE "C")";

}  // namespace

void Takeover::note_sequences(const TableRecords& records) {
  noted_ = sequences_.read_positions(records);
  if (sequences_.has_warned())
    throw Error{ErrorKind::refused, "could not read all of the source's sequences"};
}

void Takeover::require_unused_sequences(const TableRecords& records) {
  for (const auto& [name, position] : sequences_.read_positions(records)) {
    if (!noted_.contains(name) || noted_.at(name) == position) continue;
    throw Error{ErrorKind::refused,
                fmt::format("sequence {} has changed during the cutover", quoted(name)),
                "Stop all that writes to the source, and run --cutover again. Nothing is lost."};
  }
}

void Takeover::set_sequences(const TableRecords& records) {
  sequences_.follow(records, /*is_last=*/true);
  if (sequences_.has_warned())
    throw Error{ErrorKind::refused, "could not set all of the target's sequences"};
}

std::map<std::string, std::vector<std::string>> Takeover::find_lacking_objects() {
  std::set<std::pair<std::string, std::string>> present;
  const Rows ours = query(objects_query);
  const bool has_other_version =
      session_.server_version() / 10000 != source_.connection().server_version() / 10000;
  for (int row = 0; row < ours.size(); ++row) {
    present.emplace(ours.text("kind", row), ours.text("shape", row));
    if (has_other_version) present.emplace(ours.text("kind", row), ours.text("gist", row));
  }
  std::map<std::string, std::vector<std::string>> lacking;
  const Rows theirs = source_.query(objects_query, "list the objects");
  for (int row = 0; row < theirs.size(); ++row) {
    const std::string kind = theirs.text("kind", row);
    if (!present.contains({kind, theirs.text("shape", row)}) &&
        !present.contains({kind, theirs.text("gist", row)}))
      lacking[kind].push_back(theirs.text("name", row));
  }
  return lacking;
}

std::string Takeover::removal() {
  if (query("SELECT FROM walcat.feeds WHERE slot <> $1", {slot_}).size() == 0)
    return "DROP TABLE walcat.feeds, walcat.states, walcat.tables; DROP FUNCTION walcat.run; DROP "
           "SCHEMA walcat;";
  return fmt::format(
      "DELETE FROM walcat.feeds WHERE slot = {0}; DELETE FROM walcat.states WHERE slot = {0}; "
      "DELETE FROM walcat.tables WHERE slot = {0};",
      literal(slot_));
}

Rows Takeover::query(const std::string& sql, std::vector<Parameter> parameters) {
  return without_retry([&] {
    session_.begin_reading();
    Rows rows = session_.query(sql, std::move(parameters));
    session_.query("ROLLBACK");
    return rows;
  });
}

}  // namespace walcat::target::postgresql
