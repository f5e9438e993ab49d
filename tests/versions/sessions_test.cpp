// Whatever defaults a role has been given, walcat's own work is the same.
#include "support/backfilling.hpp"
#include "support/jobs.hpp"

namespace walcat::test {
namespace {

/// The role "feed" may replicate. It has the rights on the tables only through its default role.
class Sessions : public BackfillTest {
 protected:
  Sessions() : BackfillTest({.bin = server_of_version(19)}) {
    db.sql(R"(CREATE ROLE app; CREATE ROLE feed LOGIN REPLICATION NOINHERIT IN ROLE app;
      GRANT SET ON PARAMETER deadlock_timeout TO feed, app; GRANT CREATE ON DATABASE postgres TO app;
      CREATE TABLE tags (k text[] PRIMARY KEY); CREATE TABLE keyless (v int);
      INSERT INTO tags SELECT ARRAY['a', CASE WHEN n > 5 THEN NULL ELSE 'b' END, n::text]
        FROM generate_series(1, 1500) n;
      INSERT INTO keyless SELECT generate_series(1, 21000);
      GRANT SELECT ON tags, keyless TO app; ALTER TABLE t OWNER TO app)");
    for (const char* setting :
         {"role = app", "statement_timeout = 300", "lock_timeout = 1", "transaction_timeout = 300",
          "idle_session_timeout = 300", "idle_in_transaction_session_timeout = 300",
          "array_nulls = off", "transform_null_equals = on", "quote_all_identifiers = on",
          "exit_on_error = on", "enable_indexscan = off",
          "default_transaction_isolation = serializable", "default_transaction_deferrable = on",
          "DateStyle = German", "search_path = nowhere", "client_encoding = LATIN1"}) {
      db.sql(fmt::format("ALTER ROLE feed SET {}", setting));
    }
  }

  static Words as_feed(const Words& arguments) { return walcat({"-Ufeed"}) + arguments; }

  /// Runs the command while an open transaction keeps it waiting for longer than any timeout.
  Outcome run_behind_a_transaction(const Words& command) {
    Sql other{db.conninfo()};
    other("BEGIN; SELECT txid_current()");
    Process client{command, launch()};
    await([&] {
      return !client.running() ||
             !db.sql("SELECT 1 FROM pg_locks WHERE waitstart < now() - interval '0.7s'").empty();
    });
    other("COMMIT");
    return client.wait();
  }

  /// Runs the command into a reader that keeps it waiting for longer than any timeout.
  static Outcome run_into_slow_reader(const Words& command, const Launch& how) {
    return test::run(
        Words{"bash", "-c", R"(set -o pipefail; "$@" | { read -r; sleep 1; cat; })", "-"} + command,
        how);
  }
};

TEST_F(Sessions, StreamAndCareForSlotsUnderAnyDefaults) {
  db.set_autovacuum(false);  // An ANALYZE could begin at the end position of only the second run.
  ASSERT_THAT(run_behind_a_transaction(as_feed(
                  {"--create-slot", "-d", "dbname=postgres options=--deadlock_timeout=1s"})),
              exits(0));
  EXPECT_EQ(run(as_feed({"--create-slot", "--if-not-exists"})), silent_success);
  db.copy_slot("s", "jobs");
  insert(20'000, 1000);

  const Words plain = as_feed({"--start", "-n", "-f-"}) + until_now();
  const Outcome streamed = run_into_slow_reader(plain, launch());
  EXPECT_THAT(streamed, exits(0));
  EXPECT_EQ(count(streamed.out, "INSERT"), 20'000U);
  const Outcome by_jobs = run_into_slow_reader(plain + Words{"-Sjobs", "--jobs=2", "-v"},
                                               with_ranges(launch(), 8 << 20));
  EXPECT_THAT(by_jobs, AllOf(exits(0), Not(exits(0, "warning"))));
  EXPECT_GT(ranges_in(by_jobs.err), 0U);
  EXPECT_EQ(difference(by_jobs.out, streamed.out), "");

  EXPECT_EQ(run({walcat_program(), "-dpostgres", "-Ufeed", "--create-publication",
                 "--publication=own", "--table=t"}),
            silent_success);
  EXPECT_THAT(run(as_feed({"--check", "--table=t"})).out, StartsWith("OK"));
  EXPECT_THAT(run(as_feed({"--list-slots"})).out, HasSubstr("test_decoding"));
  EXPECT_THAT(run(as_feed({"--prune-slots", "-Sjobs", "--inactive-for=0s"})), exits(0));
  EXPECT_EQ(run(as_feed({"--drop-slot", "--force"})), silent_success);
  EXPECT_EQ(slots(), "");
}

TEST_F(Sessions, CopyTablesUnderAnyDefaults) {
  db.sql("ALTER ROLE feed SET default_transaction_read_only = on");
  const Outcome snapshot =
      run_into_slow_reader(as_feed({"-Ssnapshot", "--create-slot", "--snapshot", "--start",
                                    "--drain", "--format=json", "--publication=everything"}),
                           launch());
  EXPECT_THAT(snapshot, AllOf(exits(0), Not(exits(0, "warning"))));
  EXPECT_EQ(count(snapshot.out, R"("op":"read")"), 22'500U);

  const auto reader = follow({"-Ufeed", "--progress", "--backfill-rate=20000"});
  await_lines("backfill_end", 3);
  EXPECT_EQ(run(as_feed({"--reload=tags"})), silent_success);
  await_lines("backfill_end", 4);
  EXPECT_THAT(reader->stop(), AllOf(exits(0), Not(exits(0, "warning")), Not(exits(0, "error"))));
  EXPECT_EQ(lines_of("read"), 24'000U);
}

TEST_F(Sessions, KeepALockTimeoutThatTheCommandItselfAsksFor) {
  EXPECT_THAT(run_behind_a_transaction(
                  walcat({"--create-slot", "-d", "dbname=postgres options=-clock_timeout=10"})),
              exits(1, "lock timeout"));
}

}  // namespace
}  // namespace walcat::test
