// Copies by a role that has few rights, as on a managed service.
#include "support/backfilling.hpp"

namespace walcat::test {
namespace {

class BackfillRights : public BackfillTest {
 protected:
  BackfillRights() { db.sql("CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON t TO reader"); }

  Outcome check(const Words& extra = {}) const {
    return run(Words{walcat_program(), "-dpostgres", "--check", "--publication=" + publication} +
               as_reader + extra);
  }

  const Words as_reader{"-Ureader"};
};

TEST_F(BackfillRights, NeedNotCoverTheSchemaOfAKeysTypeNorAStandbysFunctions) {
  db.sql(R"(CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions;
    CREATE TYPE extensions.mood AS ENUM ('z', 'a'); CREATE COLLATION extensions.bytes FROM "C";
    CREATE TABLE mails (k extensions.citext PRIMARY KEY);
    CREATE TABLE moods (k extensions.mood, n int, PRIMARY KEY (k, n));
    CREATE TABLE words (k text COLLATE extensions.bytes PRIMARY KEY);
    INSERT INTO mails SELECT chr(65 + n % 2 * 33) || n FROM generate_series(1, 1500) n;
    INSERT INTO moods SELECT k, generate_series(1, 750) FROM unnest(enum_range(NULL::extensions.mood)) k;
    INSERT INTO words SELECT generate_series(1, 1500); GRANT SELECT ON mails, moods, words TO reader;
    REVOKE EXECUTE ON FUNCTION pg_last_wal_receive_lsn, pg_get_wal_replay_pause_state FROM PUBLIC)");
  EXPECT_THAT(check({"--backfill"}).out,
              StartsWith("WARNING: --backfill cannot read public.mails in chunks"));
  EXPECT_THAT(drain(as_reader),
              AllOf(exits(0, R"("public.mails" has no usable key)"), Not(exits(0, "moods"))));
  EXPECT_EQ(faults(), "");
}

TEST_F(BackfillRights, NeedNotShowOtherUsersIdleTransactions) {
  insert(1);
  db.create_slot("s", "pgoutput");
  ASSERT_EQ(drain(as_reader), silent_success);
  must_run(walcat({"--reload=t"}), launch());
  Sql other{db.conninfo()};
  other("BEGIN; UPDATE t SET v = 'later'");
  EXPECT_EQ(drain(as_reader), silent_success);
  EXPECT_EQ(reasons("backfill_end"), "t:new t:reload");
  other("COMMIT");
  EXPECT_EQ(drain(as_reader), silent_success);
  EXPECT_EQ(faults(), "");

  db.configure("synchronous_standby_names = 'absent'\nsynchronous_commit = local");
  EXPECT_THAT(check().out, HasSubstr("Grant the role pg_read_all_stats"));
}

TEST_F(BackfillRights, AreWhatPoliciesAllowOnlyIfTheUserSaysSo) {
  insert(1200);
  db.sql("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY most ON t USING (id <> 7)");
  const Words allowed = as_reader + Words{"--enable-row-security"};
  const Words snapshot = walcat({"-Sonce", "--create-slot", "--temporary", "--snapshot", "--start",
                                 "--drain", "--format=json", "--publication=p"});
  EXPECT_THAT(run(snapshot + as_reader), exits(1, "--enable-row-security"));
  EXPECT_EQ(count(must_run(snapshot + allowed, launch()), R"("op":"read")"), 1199U);
  EXPECT_THAT(drain(as_reader), exits(1, "--enable-row-security"));
  EXPECT_EQ(drain(allowed), silent_success);
  EXPECT_EQ(lines_of("read"), 1199U);
}

TEST_F(BackfillRights, ThatAreMissingAreAllFoundBeforehand) {
  db.sql(R"(CREATE SCHEMA closed; CREATE TABLE closed.a (id int PRIMARY KEY);
    CREATE TABLE barred (id int PRIMARY KEY); CREATE TABLE partly (id int PRIMARY KEY, secret text);
    CREATE TABLE policed (id int PRIMARY KEY); ALTER TABLE policed ENABLE ROW LEVEL SECURITY;
    GRANT SELECT ON closed.a, policed TO reader; GRANT SELECT (id) ON partly TO reader)");
  const auto all_found = AllOf(HasSubstr("closed.a: the role lacks USAGE"),
                               HasSubstr("public.barred, public.partly: the role lacks SELECT"),
                               HasSubstr("public.policed: row security applies"));
  EXPECT_THAT(check().out, AllOf(StartsWith("OK"), all_found));
  EXPECT_THAT(check({"--snapshot"}).out, AllOf(StartsWith("CRITICAL"), all_found));

  const Words cures{"--exclude-table=a,barred", "--exclude-column=secret", "--enable-row-security"};
  EXPECT_THAT(check(cures + Words{"--backfill"}).out, StartsWith("OK"));
  EXPECT_EQ(drain(as_reader + cures), silent_success);

  db.sql("CREATE POLICY indirect ON policed USING (id IN (TABLE barred))");
  EXPECT_THAT(check(cures + Words{"--backfill"}).out, HasSubstr("public.policed: a policy uses"));
}

}  // namespace
}  // namespace walcat::test
