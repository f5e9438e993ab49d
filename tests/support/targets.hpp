#pragma once

#include <string>

#include <fmt/format.h>

#include "support/fixture.hpp"

namespace walcat::test {

/// Compares the tables of two databases. Returns a line for each of the source's tables whose
/// columns or rows differ in the target, or nothing. The target may have further columns.
inline std::string differences(Sql& source, Sql& target) {
  const std::string styles =
      "SET TimeZone = 'GMT'; SET DateStyle = ISO; SET IntervalStyle = postgres; "
      "SET extra_float_digits = 3; SET client_encoding = 'UTF8'; ";
  source(styles);
  target(styles);
  std::string found;
  for (const std::string& query : source.column(R"(
      SELECT format('SELECT %1$L || '': '' || count(*) || '' rows, '' || coalesce(md5(string_agg('
                    'md5(convert_to(r, ''UTF8'')), '''' ORDER BY md5(convert_to(r, ''UTF8'')))), '''')'
                    ' || '' '' || (SELECT coalesce(string_agg(format_type(atttypid, atttypmod), '','' '
                    'ORDER BY attname::text COLLATE "C"), '''') FROM pg_attribute '
                    'WHERE attrelid = %1$L::regclass AND attname = ANY (%3$L)) '
                    'FROM (SELECT ROW(%2$s)::text AS r FROM %1$s) rows', c.oid::regclass,
                    string_agg(quote_ident(attname), ', ') FILTER (WHERE attname IS NOT NULL),
                    array_agg(attname))
      FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
      WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND c.oid >= 16384 GROUP BY c.oid)")) {
    const std::string expected = source(query);
    std::string got;
    try {
      got = target(query);
    } catch (const std::exception& error) {
      got = error.what();
    }
    if (got != expected) found += fmt::format("{} in the source, but {}\n", expected, got);
  }
  return found;
}

/// A source with the table t and the publication "everything", and an empty target. The target's
/// role "feed" only owns its database "app", and has the settings of an impatient application.
class TargetTest : public ServerTest {
 protected:
  explicit TargetTest(const Cluster::Options& of_source = {},
                      const Cluster::Options& of_target = {})
      : ServerTest(of_source), other(of_target) {
    db.sql("CREATE PUBLICATION everything FOR ALL TABLES");
    other.sql(
        "CREATE ROLE feed LOGIN; ALTER ROLE feed SET statement_timeout = '1s'; "
        "ALTER ROLE feed SET lock_timeout = '1s'; ALTER ROLE feed SET synchronous_commit = off; "
        "ALTER ROLE feed SET idle_in_transaction_session_timeout = '1s'; "
        "ALTER ROLE feed SET DateStyle = 'SQL, DMY'; ALTER ROLE feed SET array_nulls = off");
    other.sql("CREATE DATABASE app OWNER feed");
  }

  static std::string url_of(const std::string& host) {
    return fmt::format("postgresql://feed@{}:{}/app", host, test_port);
  }
  Words feed(const Words& extra = {}) const {
    return walcat({"--publication=" + publication, "--to=" + url}) + extra;
  }
  Outcome drain(const Words& extra = {}) const { return run(feed({"--drain"}) + extra); }
  Outcome verify(const Words& extra = {}) const { return run(feed({"--verify"}) + extra); }

  /// Drains, and expects the target to be equal. Returns how many tables were copied.
  std::size_t catch_up(const Words& extra = {}) {
    const Outcome outcome = drain(Words{"--verbose"} + extra);
    EXPECT_THAT(outcome, exits(0));
    EXPECT_EQ(differences(), "") << outcome.err;
    return count(outcome.err, "copying table");
  }

  /// A superuser's session in the target.
  Sql target_session() const { return Sql{other.conninfo() + " dbname=app"}; }
  /// Runs statements in the target as its role.
  std::string target(const std::string& statements) const {
    return target_session()("SET ROLE feed; " + statements);
  }
  std::string differences() {
    Sql source{db.conninfo()};
    Sql copy = target_session();
    return test::differences(source, copy);
  }
  void await_equal() {
    await([&] { return differences().empty(); });
  }

  /// Gives the target the source's schema. It needs a source with pg_dump.
  void prepare_target(const std::string& bin = system_server()) {
    const std::string schema = folder / "schema.sql";
    must_run(
        {bin + "/pg_dump", "-Ox", "--schema-only", "--no-publications", "-f", schema, "postgres"},
        launch());
    must_run({bin + "/psql", "-Xq", "-vON_ERROR_STOP=1", "-f", schema, url_of(other.host())});
  }
  void grant_replica_role() {
    other.sql("GRANT SET ON PARAMETER session_replication_role TO feed");
  }

  Cluster other;
  std::string url = url_of(other.host());
  std::string publication = "everything";
};

}  // namespace walcat::test
