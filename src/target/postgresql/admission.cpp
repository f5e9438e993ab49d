#include "walcat/target/postgresql/admission.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/server_version.hpp"

namespace walcat::target::postgresql {
namespace {

using Level = pg::Finding::Level;

// A restored backup has the cluster's identifier too, so the time of the start tells them apart.
constexpr const char* identity_query = R"(
SELECT (SELECT system_identifier FROM pg_control_system()) || '/' || oid AS database,
  floor(extract(epoch FROM pg_postmaster_start_time())::float8 * 1000)::int8 AS started,
  pg_is_in_recovery() AS on_standby
FROM pg_database WHERE datname = current_database())";

// The trigger of a deferrable unique index belongs to no foreign key, and does no harm.
constexpr const char* triggers_query = R"(
WITH RECURSIVE written (oid) AS (
  SELECT unnest($1::oid[]) UNION ALL
  SELECT inhrelid FROM written JOIN pg_inherits ON inhparent = written.oid)
SELECT oid::regclass AS name FROM written
WHERE (SELECT true FROM pg_trigger WHERE tgrelid = written.oid AND tgenabled = 'O'
       AND tgfoid <> 'unique_key_recheck'::regproc LIMIT 1)
   OR (SELECT true FROM pg_rewrite WHERE ev_class = written.oid AND ev_enabled = 'O' LIMIT 1) LIMIT 1)";

pg::Findings find_unfitness(const Definition& table, const Layout& layout) {
  const auto problem = [&](std::string_view what, const char* hint) {
    return pg::Findings{{Level::critical, "target",
                         fmt::format("in the target, {} {}", quoted(table.name), what), hint}};
  };
  if (layout.kind != 'r' && layout.kind != 'p')
    return problem("is not a table",
                   "Rename it there, or leave the table out with --exclude-table.");
  if (layout.is_unlogged)
    return problem("is unlogged, so a crash would empty it",
                   "Run ALTER TABLE ... SET LOGGED there.");
  if (!layout.is_writable) {
    return problem("may not be written by the role",
                   "Make the role its owner, or grant it SELECT, INSERT, UPDATE and DELETE.");
  }
  for (const Layout::Column& own : layout.columns) {
    if (own.not_null && !own.has_default && !own.is_domain && table.column(own.name) == nullptr) {
      return problem(
          fmt::format("has column \"{}\", which needs a value that the feed does not have",
                      printable(own.name)),
          "Give the column a default there, or drop its NOT NULL.");
    }
  }
  return find_misfits(table, layout);
}

}  // namespace

void require_usable_target(Session& session, SourceConnection& source) {
  if (session.server_version() < since::sql_on_replication)
    throw Error{ErrorKind::refused, "the target has to be PostgreSQL 10 or later"};
  const Rows ours = source.query(identity_query, "identify the database");
  const Rows theirs = session.query(identity_query);
  if (ours.text("database") == theirs.text("database") &&
      (ours.text("started") == theirs.text("started") || ours->is_true("on_standby"))) {
    throw Error{ErrorKind::refused, "the target is the source database",
                "Name another database in --to."};
  }
  if (theirs->is_true("on_standby"))
    throw Error{ErrorKind::server, "the target is a standby, which cannot be written"};
}

pg::Findings find_misfits(const Definition& table, const Layout& layout) {
  pg::Findings findings;
  for (const Column& column : table.sent_columns()) {
    const Layout::Column* const present = layout.column(column.name);
    if (present == nullptr || column.type.empty()) continue;
    const bool is_generated = !present->generation.empty() && !column.is_generated &&
                              table.basis == Definition::Basis::catalog;
    if (!is_generated &&
        (present->type == column.type || holds_values_of(present->type, column.type)))
      continue;
    findings.push_back(
        {Level::critical, "target",
         printable(fmt::format("column \"{}\" of table {} is {} in the target, which could change "
                               "the source's values of type {}",
                               column.name, quoted(table.name),
                               is_generated ? "generated" : present->type, column.type)),
         "Give the column the source's type, or leave it out with --exclude-column."});
  }
  return findings;
}

std::map<Name, Admission> admit(Session& session, Store& store, Layouts& layouts,
                                const std::vector<const Definition*>& tables, bool replaces_rows) {
  std::map<Name, Admission> admissions;
  if (tables.empty()) return admissions;
  std::vector<Name> names;
  for (const Definition* table : tables) {
    const Layout& layout = *layouts.find(table->name);
    Admission& admission = admissions[names.emplace_back(table->name)];
    admission.findings = find_unfitness(*table, layout);
    if (!admission.findings.empty()) continue;
    // The savepoint gives the lock back, of which the server has room for only a few thousand.
    session.send("SAVEPOINT admission");
    session.send(fmt::format("SELECT FROM {} LIMIT 1", layout.only()), {},
                 [&](const Rows& rows) { admission.has_rows = rows.size() > 0; });
    session.send("ROLLBACK TO admission");
    session.send("RELEASE admission");
    if (!table->has_key() || layout.is_indexed_by(table->key())) continue;
    admission.findings.push_back(
        {Level::warning, "target",
         fmt::format("in the target, table {} has no index on its key", quoted(table->name)),
         "Until it has one, each batch of updates and deletes reads the whole table."});
  }
  const std::map<Name, Owner> owners = store.other_owners(names);
  session.wait();
  for (auto& [name, admission] : admissions) {
    const auto owner = owners.find(name);
    std::ranges::copy(
        find_prior_claims(name, owner != owners.end() ? std::optional{owner->second} : std::nullopt,
                          admission.has_rows, replaces_rows),
        std::back_inserter(admission.findings));
  }
  return admissions;
}

std::string find_triggers(Session& session, const std::set<Oid>& tables) {
  if (tables.empty()) return {};
  return session.query(triggers_query, {fmt::format("{{{}}}", fmt::join(tables, ","))})
      .text("name");
}

pg::Findings silence_triggers(Session& session, const std::string& table) {
  const std::string role = session.query("SELECT quote_ident(current_user) AS role").text("role");
  try {
    session.query(as_replica);
    return {};
  } catch (const Refusal& refusal) {
    if (refusal.kind != Refusal::Kind::right) throw;
  }
  constexpr int grants_on_settings = 150000;
  return {
      {Level::critical, "target",
       printable(fmt::format("in the target, table {} has triggers or foreign keys, and role {} "
                             "may not set session_replication_role to keep them from firing",
                             table, role)),
       session.server_version() >= grants_on_settings
           ? printable(
                 "Have a superuser run there: GRANT SET ON PARAMETER session_replication_role TO " +
                 role)
           : "Before PostgreSQL 15, that takes a superuser."}};
}

}  // namespace walcat::target::postgresql
