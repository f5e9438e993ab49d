#include "support/metrics.hpp"
#include "support/stale_cases.hpp"

namespace walcat::test {
namespace {

using Stale = StaleTest;

TEST_F(Stale, IsSaidWithItsReasonAndIsMendedOnRequest) {
  ASSERT_EQ(drain(), silent_success);
  run_cases();
  EXPECT_THAT(drain(),
              exits(0, R"(warning: the output's copy of table "s0.a" is stale: column_added)",
                    "--reload-stale"));
  expect_stale_lines();
  EXPECT_NE(faults(), "");
  const std::size_t lines = lines_of("stale");
  EXPECT_THAT(drain(), exits(0, R"("s0.a" is stale)"));
  EXPECT_EQ(lines_of("stale"), lines);
  EXPECT_EQ(drain({"--reload-stale"}), silent_success);
  EXPECT_EQ(faults(), "");
}

TEST_F(Stale, TablesAreCopiedAgainByARunningWalcat) {
  const Scraper metrics;
  const auto reader = follow({"--reload-stale", metrics.option()});
  await_lines("backfill_end", (2 * cases().size()) + 1);
  run_cases();
  await([&] { return faults().empty() && metrics["stale_total"] > 10; });
  EXPECT_THAT(reader->stop(), exits(0));
}

TEST_F(Stale, NothingIsForACrashOrARestart) {
  db.sql("CHECKPOINT");
  db.sql("CREATE TABLE fresh (LIKE s0.a INCLUDING ALL); ALTER PUBLICATION p ADD TABLE fresh");
  ASSERT_EQ(drain(), silent_success);
  db.sql("TRUNCATE fresh; INSERT INTO fresh VALUES (1)");
  db.stop(SIGQUIT);
  db.start();
  EXPECT_EQ(drain(), silent_success);
}

using StaleCopy = BackfillTest;

TEST_F(StaleCopy, OfADroppedTableIsEmptiedByReloadStale) {
  insert(2);
  ASSERT_EQ(drain({"--reload-stale"}), silent_success);
  db.sql("DROP TABLE t");
  EXPECT_THAT(drain({"--reload-stale"}), exits(0, "is stale: dropped"));
  EXPECT_EQ(jq(".op", output()),
            "backfill_begin read read backfill_end stale backfill_begin backfill_end");
}

TEST_F(StaleCopy, OfATableInARenamedSchemaIsMendedWhileItIsWritten) {
  db.sql("CREATE SCHEMA a; ALTER TABLE t SET SCHEMA a");
  const auto reader = follow({"--reload-stale"});
  await_lines("backfill_end");
  db.sql("INSERT INTO a.t (v) VALUES ('old')");
  await_lines("insert");
  db.sql("ALTER SCHEMA a RENAME TO b");
  await([&] {
    db.sql("INSERT INTO b.t (v) VALUES ('new')");
    return contains(jq(R"(select(.op == "insert") | .schema)", output()), "b");
  });
  await([&] { return faults().empty(); });
  EXPECT_THAT(reader->stop(), exits(0, R"("a.t" is stale: renamed)"));
}

TEST_F(StaleCopy, ComesOfALoadWhileTheTableWasUnlogged) {
  db.sql("DROP PUBLICATION p");
  ASSERT_EQ(drain(), silent_success);
  db.sql("ALTER TABLE t SET UNLOGGED");
  insert(2);
  db.sql("ALTER TABLE t SET LOGGED");
  EXPECT_THAT(drain({"--reload-stale"}), exits(0, "is stale: rewritten"));
  EXPECT_EQ(faults(), "");
}

TEST_F(StaleCopy, IsForetoldIfSomeOperationsAreLeftOut) {
  db.sql("ALTER PUBLICATION everything SET (publish = 'insert, update, delete')");
  EXPECT_THAT(drain({"--op=insert"}),
              exits(0, "--op leaves out some changes",
                    R"(publication "everything" leaves out some operations)"));
}

TEST_F(StaleCopy, LacksALargeValueOfARowThatHasEnteredARowFilter) {
  publication = "few";
  db.sql(
      "ALTER TABLE t ALTER v SET STORAGE EXTERNAL; CREATE PUBLICATION few FOR TABLE t WHERE (id < "
      "0)");
  insert(1, 3000);
  ASSERT_EQ(drain(), silent_success);
  db.sql("UPDATE t SET id = -1");
  EXPECT_THAT(drain({"--reload-stale"}), exits(0, "is stale: values_missing"));
  EXPECT_EQ(faults(), "");
}

}  // namespace
}  // namespace walcat::test
