#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "walcat/base/server_version.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::pg {
namespace {

constexpr const char* obstacles_query = R"(
  SELECT * FROM (
    SELECT c.oid, NOT has_schema_privilege(relnamespace, 'USAGE') AS lacks_usage,
           NOT has_any_column_privilege(c.oid, 'SELECT') AS lacks_all_columns,
           CASE WHEN NOT has_table_privilege(c.oid, 'SELECT') THEN ARRAY(
             SELECT attnum FROM pg_attribute
             WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
               AND NOT has_column_privilege(c.oid, attnum, 'SELECT')) END AS barred_columns,
           row_security_active(c.oid) AS has_policies,
           row_security_active(c.oid) AND EXISTS (
             SELECT FROM pg_policy p JOIN pg_depend d ON (d.classid, d.objid) = (p.tableoid, p.oid)
             WHERE polrelid = c.oid AND polcmd IN ('r', '*')
               AND EXISTS (SELECT FROM unnest(polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END)
               AND NOT CASE refclassid WHEN 'pg_proc'::regclass THEN has_function_privilege(refobjid, 'EXECUTE')
                                       WHEN 'pg_class'::regclass THEN has_any_column_privilege(refobjid, 'SELECT') END)
             AS lacks_rights_for_policies,
           EXISTS (SELECT FROM pg_index i JOIN pg_opclass k ON k.oid = ANY (i.indclass)
                   WHERE indrelid = c.oid AND NOT has_schema_privilege(opcnamespace, 'USAGE')
                     AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END)
             AS lacks_key_operators
    FROM pg_class c WHERE relkind IN ('r', 'p')) tables
  WHERE lacks_usage OR barred_columns IS NOT NULL OR has_policies OR lacks_key_operators)";

constexpr const char* sessions_query = R"(
  SELECT current_setting('synchronous_standby_names') <> ''
         AND NOT pg_has_role('pg_read_all_stats', 'USAGE') AND NOT pg_is_in_recovery() AS lacks_stats)";

enum class Obstacle : std::uint8_t { schema, columns, policies, policy_objects, key_operators };

Finding finding_for(Obstacle obstacle, const std::string& tables, const Copying& copying) {
  using enum Finding::Level;
  const auto fails = [&](std::string_view cause, const char* hint) {
    return Finding{copying.snapshot || copying.backfill ? critical : advice, "copying",
                   fmt::format("--snapshot and --backfill cannot read {}: {}", tables, cause),
                   hint};
  };
  switch (obstacle) {
    case Obstacle::schema:
      return fails("the role lacks USAGE on the schema", "Run GRANT USAGE ON SCHEMA.");
    case Obstacle::columns:
      return fails("the role lacks SELECT",
                   "Run GRANT SELECT, or leave out what the role may not read with "
                   "--exclude-table or --exclude-column.");
    case Obstacle::policies:
      return fails("row security applies to the role",
                   "Give the role BYPASSRLS, or add --enable-row-security to take the rows that it "
                   "may see.");
    case Obstacle::policy_objects:
      return fails("a policy uses a function or a table that the role may not",
                   "Grant the role those rights, or give it BYPASSRLS.");
    case Obstacle::key_operators:
      break;
  }
  return {copying.backfill ? warning : advice, "copying",
          fmt::format("--backfill cannot read {} in chunks, so the stream waits for the copy: the "
                      "role lacks USAGE on the schema of the key's type",
                      tables),
          "Run GRANT USAGE ON SCHEMA."};
}

/// Whether a copy reads any of `columns`, which is the text of an array of attnums.
bool reads_any(std::string_view columns, const catalog::Relation& table, const Survey& survey) {
  const auto senders = survey.senders(table);
  return std::ranges::any_of(
      value::split_numbers<catalog::ColumnNumber>(columns), [&](auto number) {
        const catalog::Column* const column = table.column(number);
        if (column == nullptr) return false;
        const bool is_shown =
            column->generated != 'v' && !survey.lineage(table).hides(survey.filter(), *column);
        const auto is_read_for = [&](const catalog::Publication* one) {
          return (is_shown && one->sends(table, *column)) ||
                 std::ranges::count(one->restriction_of(table).row_filter_columns, number) > 0;
        };
        return senders.empty() ? is_shown : std::ranges::any_of(senders, is_read_for);
      });
}

}  // namespace

Findings examine_rights(Connection& connection, const Survey& survey, const Copying& copying) {
  if (connection.server_version() < since::slot_copies) return {};  // Too old for any copy.
  const catalog::Publications& publications = survey.publications();
  const Result rows = connection.query(obstacles_query, "check the rights");
  const auto [of_policies, by_policies] =
      copying.row_security
          ? std::pair<const char*, Obstacle>{"lacks_rights_for_policies", Obstacle::policy_objects}
          : std::pair<const char*, Obstacle>{"has_policies", Obstacle::policies};
  std::map<Obstacle, TableList> obstacles;
  for (int row = 0; row < rows.rows(); ++row) {
    const auto found = survey.catalog().table(rows.oid("oid", row));
    if (!found || !found->is_publishable() || !survey.is_wanted(*found)) continue;
    const catalog::Relation& table = *found;
    if (publications.empty() ? table.is_partitioned() : survey.senders(table).empty()) continue;
    if (rows.is_true("lacks_usage", row)) obstacles[Obstacle::schema].push_back(&table);
    if (rows.is_true("lacks_all_columns", row) ||
        reads_any(rows.value("barred_columns", row), table, survey))
      obstacles[Obstacle::columns].push_back(&table);
    if (rows.is_true(of_policies, row)) obstacles[by_policies].push_back(&table);
    if (rows.is_true("lacks_key_operators", row) && !publications.empty())
      obstacles[Obstacle::key_operators].push_back(&table);
  }

  Findings findings;
  for (const auto& [obstacle, those] : obstacles)
    findings.push_back(finding_for(obstacle, survey.names(those), copying));
  if (!publications.empty() &&
      connection.query(sessions_query, "check the rights").is_true("lacks_stats")) {
    findings.push_back({Finding::Level::advice, "copying",
                        "--backfill has to wait for other users' idle transactions: the role "
                        "cannot tell them from commits that wait for a synchronous standby",
                        "Grant the role pg_read_all_stats."});
  }
  return findings;
}

}  // namespace walcat::pg
