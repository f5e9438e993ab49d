#include "walcat/target/postgresql/store.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "walcat/base/stored_json.hpp"

namespace walcat::target::postgresql {
namespace {

/// The first half of the key of each advisory lock: "walc".
constexpr int lock_class = 0x77616C63;

// The tables' JSON is in ASCII, which a database of any encoding can store.
constexpr const char* tables_sql = R"(CREATE TABLE IF NOT EXISTS walcat.feeds (
  slot text PRIMARY KEY, version integer NOT NULL, commits bigint NOT NULL,
  committed_at timestamptz NOT NULL, lsn pg_lsn NOT NULL, point text NOT NULL);
CREATE TABLE IF NOT EXISTS walcat.states (
  slot text, name text, state text NOT NULL, PRIMARY KEY (slot, name));
CREATE TABLE IF NOT EXISTS walcat.tables (
  schema_name text, table_name text, slot text NOT NULL, state text NOT NULL, reason text,
  record text NOT NULL, PRIMARY KEY (schema_name, table_name));
CREATE OR REPLACE FUNCTION walcat.run(ways text[], is_optional boolean) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  failure text;
BEGIN
  FOR way IN 1 .. cardinality(ways) LOOP
    BEGIN
      EXECUTE ways[way];
      RETURN NULL;
    EXCEPTION
      WHEN transaction_rollback OR insufficient_resources THEN RAISE;
      WHEN OTHERS THEN
        IF way = cardinality(ways) AND NOT is_optional THEN RAISE; END IF;
        failure := coalesce(failure, SQLERRM);
    END;
  END LOOP;
  RETURN failure;
END $$)";

constexpr const char* save_table_sql = R"(
INSERT INTO walcat.tables VALUES ($1, $2, $3, $4, nullif($5, ''), $6)
ON CONFLICT (schema_name, table_name) DO UPDATE
SET slot = $3, state = $4, reason = excluded.reason, record = $6)";

constexpr const char* other_owners_query = R"(
SELECT schema_name AS nspname, table_name AS name, slot,
  NOT pg_try_advisory_xact_lock_shared({}, hashtext(slot)) AS is_running
FROM walcat.tables JOIN unnest($1, $2) asked (schema_name, table_name) USING (schema_name, table_name)
WHERE slot <> $3)";

}  // namespace

// A session's lock, so that a second walcat is refused before it does anything. Behind a pooler the
// slot has to do for that, and `begin` still keeps two writers apart.
void Store::lock() {
  if (!session_.is_own()) return;
  session_.begin();
  // The session of a walcat that has just died may still be there.
  session_.send("SET LOCAL lock_timeout = '3s'");
  session_.send(fmt::format("SELECT pg_advisory_lock({}, hashtext($1))", lock_class), {slot_});
  session_.send("COMMIT");
  try {
    session_.wait();
  } catch (const Refusal& refusal) {
    if (refusal.kind != Refusal::Kind::passing) throw;
    throw Error{ErrorKind::slot_busy,
                fmt::format("another walcat is writing slot \"{}\" to the target", slot_),
                Subject{"that walcat"}};
  }
}

Database::Contents Store::read() {
  const Rows found = session_.query(
      "SELECT to_regnamespace('walcat') IS NOT NULL AS has_schema, "
      "to_regclass('walcat.feeds') IS NOT NULL AS is_installed");
  has_schema_ = found->is_true("has_schema");
  is_installed_ = found->is_true("is_installed");
  if (!is_installed_) return {};
  // Another walcat may be committing, so the three tables are read in one statement.
  const Rows rows = session_.query(
      "SELECT 1 AS part, commits::text AS name, point AS value, version FROM walcat.feeds "
      "WHERE slot = $1 UNION ALL SELECT 2, name, state, NULL FROM walcat.states WHERE slot = $1 "
      "UNION ALL SELECT 3, NULL, record, NULL FROM walcat.tables WHERE slot = $1 ORDER BY part",
      {slot_});
  if (rows.text("part") != "1") return {};
  commits_ = rows->number<std::uint64_t>("name").value_or(0);
  StoredTexts texts{rows->number<int>("version").value_or(0), rows.text("value")};
  for (int row = 1; row < rows.size(); ++row) {
    if (rows.text("part", row) == "2") {
      texts.states.emplace_back(rows.text("name", row), rows.text("value", row));
    } else {
      texts.records.push_back(rows.text("value", row));
    }
  }
  return decode_contents(texts, slot_);
}

std::string Store::installation() const {
  // IF NOT EXISTS would need the right to create a schema even if it is there.
  return fmt::format("{}{}", has_schema_ ? "" : "CREATE SCHEMA IF NOT EXISTS walcat;\n",
                     tables_sql);
}

void Store::begin() {
  if (!std::exchange(is_installed_, true)) {
    session_.begin();
    session_.send(fmt::format("SELECT pg_advisory_xact_lock({}, 0)", lock_class));
    session_.send(fmt::format("DO $do$ BEGIN {}; END $do$", installation()));
    session_.send("COMMIT");
  }
  session_.begin();
  // The row stays locked, so a commit whose answer was lost is over before the next one begins.
  session_.send("SELECT commits FROM walcat.feeds WHERE slot = $1 FOR UPDATE", {slot_},
                [this](const Rows& rows) {
                  if (rows->number<std::uint64_t>("commits").value_or(0) == commits_) return;
                  throw Error{ErrorKind::rolled_back,
                              "the target's position is not the one that this walcat left there"};
                });
}

void Store::save(const Name& name, const TableRecord* record) {
  if (record == nullptr) {
    session_.send("DELETE FROM walcat.tables WHERE (schema_name, table_name, slot) = ($1, $2, $3)",
                  {name.schema, name.name, slot_});
    return;
  }
  session_.send(save_table_sql, {name.schema, name.name, slot_, std::string{name_of(record->state)},
                                 record->reason, encode(*record)});
}

// Only a write gives a subtransaction an ID.
std::uint64_t Store::new_transaction_id() {
  session_.send("SAVEPOINT probe");
  const Rows rows = session_.query(
      "INSERT INTO walcat.states VALUES ($1, '', '') RETURNING txid_current() - age(xmin) AS id",
      {slot_});
  session_.send("ROLLBACK TO probe");
  session_.send("RELEASE probe");
  return rows->number<std::uint64_t>("id").value_or(1);
}

void Store::commit(const ResumePoint& point, const SourceStates& changes) {
  std::vector<std::string> removed;
  std::vector<std::string> names;
  std::vector<std::string> states;
  for (const auto& [name, state] : changes) {
    (state.empty() ? removed : names).push_back(in_ascii(name));
    if (!state.empty()) states.push_back(in_ascii(state));
  }
  if (!removed.empty())
    session_.send("DELETE FROM walcat.states WHERE slot = $1 AND name = ANY ($2)",
                  {slot_, removed});
  if (!names.empty()) {
    session_.send(
        "INSERT INTO walcat.states SELECT $1, * FROM unnest($2, $3) "
        "ON CONFLICT (slot, name) DO UPDATE SET state = excluded.state",
        {slot_, names, states});
  }
  session_.send(
      commits_ == 0
          ? fmt::format("INSERT INTO walcat.feeds VALUES ($1, {}, 1, now(), $2::pg_lsn, $3)",
                        store_version)
          : "UPDATE walcat.feeds SET commits = commits + 1, committed_at = clock_timestamp(), "
            "lsn = $2::pg_lsn, point = $3 WHERE slot = $1",
      {slot_, point.position().text(), in_ascii(encode(point))});
  session_.send("COMMIT");
  session_.wait();
  ++commits_;
}

std::map<Name, Owner> Store::other_owners(const std::vector<Name>& tables) {
  std::map<Name, Owner> owners;
  if (!is_installed_) return owners;
  std::vector<Parameter> parameters = as_parameters(tables);
  parameters.emplace_back(slot_);
  const Rows rows =
      session_.query(fmt::format(other_owners_query, lock_class), std::move(parameters));
  for (int row = 0; row < rows.size(); ++row)
    owners[rows.name(row)] = {rows.text("slot", row), rows->is_true("is_running", row)};
  return owners;
}

std::vector<Parameter> as_parameters(const std::vector<Name>& names) {
  std::vector<std::string> schemas;
  std::vector<std::string> own_names;
  for (const auto& [schema, name] : names) {
    schemas.push_back(schema);
    own_names.push_back(name);
  }
  return {schemas, own_names};
}

}  // namespace walcat::target::postgresql
