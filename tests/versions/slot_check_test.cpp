// --check, for a role with only REPLICATION.
#include <fcntl.h>

#include "versions/cron_test.hpp"

namespace walcat::test {
namespace {

using ::testing::ContainsRegex;

class SlotCheck : public CronTest {};

INSTANTIATE_TEST_SUITE_P(, SlotCheck, ::testing::ValuesIn(versions()),
                         ::testing::PrintToStringParamName());

TEST_P(SlotCheck, ACheckFailsOnceTheConsumerHasBeenGoneForTooLong) {
  db.create_slot("s");
  insert(1);
  const auto check = [&](const Words& words) { return care(Words{"--check"} + words); };
  EXPECT_THAT(check({"-Ss", "--warn-inactive=1h"}).out,
              AllOf(StartsWith("OK: "), ContainsRegex(" inactive_seconds=[0-9]+s;3600;;0")));
  const Outcome warned = check({"-Ss", "--warn-inactive=1ms", "--crit-inactive=1h"});
  EXPECT_EQ(warned.status, 1);
  EXPECT_THAT(warned.out, StartsWith("WARNING: replication slot \"s\" is inactive, and has been"));
  EXPECT_EQ(check({"--crit-inactive=1ms"}).status, 2);
  EXPECT_EQ(check({"--crit-inactive=1ms", "--exclude-slot=s"}).status, 0);
  EXPECT_EQ(std::filesystem::exists(state_file), counts_itself());

  const auto consumer = start(stream());
  EXPECT_EQ(check({"-Ss", "--crit-inactive=0"}).status, 0);
  consumer->stop();
  await([&] { return !db.active("s"); });
  EXPECT_EQ(check({"-Ss", "--crit-inactive=0"}).status, 2);
}

TEST_P(SlotCheck, ChecksLikeAMonitoringPlugin) {
  const auto findings = [&](const Words& words, int status) {
    const Outcome outcome = care(Words{"--check", "--format=json"} + words);
    EXPECT_EQ(outcome.status, status) << outcome;
    return jq(R"(.findings[] | select(.level | test("warning|critical")) | .check)", outcome.out);
  };
  db.create_slot("s", "pgoutput");
  insert(1000);
  const Outcome fit = care({"--check", "-Ss", "--publication=p", "--warn-retaining=1GB"});
  EXPECT_THAT(
      fit.out,
      ContainsRegex(
          "^OK: replication slot \"s\" is fit to stream \\| retained_bytes=[0-9]+B;1073741824;;0 "
          "lag_bytes=[0-9]+B;;;0 active=0;;;0 free_slots=19;;;0 free_walsenders=20;;;0\n"));
  EXPECT_EQ(contains(fit.out, "\nadvice: max_slot_wal_keep_size is unlimited"), GetParam() >= 13);
  EXPECT_EQ(findings({"-Ss", "--warn-retaining=1kB", "--crit-retaining=1GB"}, 1), "retained");
  EXPECT_EQ(findings({"--crit-retaining=1kB"}, 2), "retained");
  EXPECT_EQ(findings({"-Sabsent"}, 2), "slot");
  EXPECT_EQ(findings({"-Ss", "-d", "template1"}, 2), "slot");
  EXPECT_EQ(findings({"-Ss", "--publication=typo"}, 2), "publication");
  EXPECT_EQ(findings({"-Pabsent", "-Upostgres"}, 2), "plugin");
  EXPECT_EQ(findings({"-Pabsent"}, 2), "plugin");
  EXPECT_EQ(findings({"-Pplpgsql"}, 2), "plugin");
  EXPECT_EQ(findings({"-Ptest_decoding"}, 0), "");
  EXPECT_EQ(slots(), "s");
  EXPECT_EQ(findings({"-p1"}, 2), "connection");
  EXPECT_EQ(findings({"--warn-retaining=lots"}, 3), "");

  db.sql("CREATE TABLE bare (id int)");
  EXPECT_EQ(findings({"-Ss", "--publication=p"}, 0), "");
  EXPECT_EQ(findings({}, 1), "replica_identity");
  EXPECT_EQ(findings({"--exclude-table=bare"}, 0), "");
  db.sql("ALTER PUBLICATION p ADD TABLE bare");
  EXPECT_THAT(care({"--check", "-Ss", "--publication=p"}).out,
              HasSubstr("\nwarning: UPDATE and DELETE fail on public.bare (no replica identity)\n  "
                        "Add a primary key"));

  db.sql("DROP TABLE bare; SELECT pg_drop_replication_slot('s'); ALTER ROLE cron NOREPLICATION");
  EXPECT_EQ(findings({}, 2), "rights");
  db.configure("wal_level = replica\nmax_replication_slots = 0\nmax_wal_senders = 0");
  EXPECT_EQ(findings({}, 2), GetParam() >= 19 ? "free_slots free_walsenders"
                                              : "wal_level free_slots free_walsenders");
}

TEST_P(SlotCheck, ACheckIsNotFailedByAMigrationsLock) {
  db.create_slot("s", "pgoutput");
  db.sql("BEGIN; LOCK TABLE t");
  EXPECT_THAT(care({"--check", "-Ss", "--publication=p"}).out, StartsWith("OK: "));
}

TEST_P(SlotCheck, TryingAPluginDoesNotWaitForOpenTransactions) {
  Sql blocker{db.conninfo()};
  blocker("BEGIN; SELECT txid_current()");
  EXPECT_THAT(care({"--check", "-Ptest_decoding"}).out, StartsWith("OK: "));
  EXPECT_EQ(slots(), "");
}

TEST_P(SlotCheck, ACheckThatCannotBePrintedIsUnknown) {
  Launch how = from_cron();
  const Descriptor full{::open("/dev/full", O_WRONLY | O_CLOEXEC)};
  how.output = full.get();
  EXPECT_EQ(test::run({walcat_program(), "--check"}, how).status, 3);
}

TEST_P(SlotCheck, ChecksASlotInItsOwnDatabaseIfNoneIsNamed) {
  db.sql("CREATE DATABASE \"a=b\"");
  Sql other{db.conninfo() + " dbname='a=b'"};
  other("CREATE PUBLICATION there FOR ALL TABLES");
  other("SELECT pg_create_logical_replication_slot('s', 'pgoutput')");
  EXPECT_THAT(care({"--check", "-Ss", "--publication=there"}).out, StartsWith("OK: "));
}

}  // namespace
}  // namespace walcat::test
