#include "support/backfilling.hpp"
#include "support/metrics.hpp"
#include "support/proxy.hpp"
#include "support/terminal.hpp"

namespace walcat::test {
namespace {

using Backfill = BackfillTest;

TEST_F(Backfill, CopiesEachTableOnceAndThenOnlyStreams) {
  insert(2, 1);
  ASSERT_EQ(drain(), silent_success);
  EXPECT_EQ(
      jq("del(.lsn)", output()),
      R"({"op":"backfill_begin","schema":"public","table":"t","xid":null,"seq":1,"time":null,"reason":"new"} )"
      R"({"op":"read","schema":"public","table":"t","xid":null,"seq":2,"time":null,"key":{"id":1},"new":{"id":1,"v":"x"},"old":null} )"
      R"({"op":"read","schema":"public","table":"t","xid":null,"seq":3,"time":null,"key":{"id":2},"new":{"id":2,"v":"x"},"old":null} )"
      R"({"op":"backfill_end","schema":"public","table":"t","xid":null,"seq":4,"time":null,"reason":"new","rows":2})");
  insert(1);

  ASSERT_EQ(drain(), silent_success);
  EXPECT_EQ(jq(".op", output()), "backfill_begin read read backfill_end insert");
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, FollowsTheBacklogOfAnOldSlot) {
  insert(3);
  db.create_slot("s", "pgoutput");
  db.sql(
      "UPDATE t SET v = 'new' WHERE id = 1; ALTER TABLE t ADD n int DEFAULT 7; DELETE FROM t WHERE "
      "id = 2");
  ASSERT_EQ(drain({"--transactions", "--schema-changes"}), silent_success);
  EXPECT_EQ(jq(".op", output()),
            "begin schema update schema delete commit backfill_begin read read backfill_end");
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, NoticesATableThatJoinsThePublicationWithoutAnyWrite) {
  publication = "p";
  db.sql(
      "CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late SELECT generate_series(1, 1000)");
  const auto reader = start(feed());
  await_lines("backfill_end");
  db.sql("ALTER PUBLICATION p ADD TABLE late");
  await_lines("backfill_end", 2);
  EXPECT_EQ(reader->stop(), silent_success);
  EXPECT_EQ(reasons("backfill_end"), "t:new late:new");
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, ResumesAfterKillsWithoutARepeat) {
  insert(150'000);
  for (std::size_t rows = 0; rows < 100'000; rows = lines_of("read")) {
    const auto reader = follow({"--backfill-rate=200000"});
    await_lines("read", rows + 25'000);
    kill(*reader);
  }
  const std::string before = output();
  EXPECT_THAT(drain(), AllOf(exits(0), Not(exits(0, "warning"))));
  EXPECT_EQ(lines_of("backfill_begin"), 1U);
  EXPECT_EQ(lines_of("read"), 150'000U);
  EXPECT_THAT(output(), EndsWith("\"rows\":150000}\n"));
  const std::string after = output();
  const std::string_view kept{before.begin(), std::ranges::mismatch(before, after).in1};
  EXPECT_LE(count(before, "\n") - count(kept, "\n"), 20'001U) << "more than a chunk was taken back";
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator{folder.path()}), 2)
      << "a cut was kept";
}

TEST_F(Backfill, KeepsItsProgressInAStateFileForAPipe) {
  insert(3000);
  const Words command = without_destination({"-f-", "--state-file", folder / "state"});
  const Words piped{"sh", "-c", R"("$@" | cat)", "sh"};
  const auto reader = start(command + Words{"--backfill-rate=2000"});
  await([&] { return count(reader->out(), "\n") > 300; });
  const Outcome first = reader->stop();
  const Outcome second = run(piped + command + Words{"--drain"});
  ASSERT_THAT(first, exits(0));
  ASSERT_THAT(second, exits(0));
  EXPECT_EQ(count(first.out + second.out, "\n"), 3002U);
  EXPECT_THAT(second.out, StartsWith(R"({"op":"read")"));
  EXPECT_EQ(faults_of(first.out + second.out), "");
  EXPECT_EQ(run(command + Words{"--drain"}), silent_success);

  EXPECT_THAT(run(command + Words{"-Sother"}), exits(1, R"(belongs to slot "s")"));
  write_file(folder / "state", R"({"version": 99})");
  EXPECT_THAT(run(command), exits(1, "99"));
  write_file(folder / "state", "{");
  EXPECT_THAT(run(command), exits(1, "is damaged"));
  EXPECT_THAT(run(command + Words{"--state-file", folder / "no/state"}),
              exits(1, "could not write state file"));
  EXPECT_EQ(slots(), "s");
}

TEST_F(Backfill, APeekOrATemporarySlotNeedsNoState) {
  insert(2);
  const Words once = walcat({"--start", "-f-", "--format=json", "--publication=p", "--backfill"});
  EXPECT_EQ(jq(".op", must_run(once + Words{"--create-slot", "--temporary", "--drain"}, launch())),
            "backfill_begin read read backfill_end");
  db.create_slot("s", "pgoutput");
  const Lsn confirmed = db.confirmed("s");
  EXPECT_EQ(jq(".op", must_run(once + Words{"--peek"}, launch())),
            "backfill_begin read read backfill_end");
  EXPECT_EQ(db.confirmed("s"), confirmed);
}

TEST_F(Backfill, ARunWithoutItMakesAnUnfinishedCopyBeginAgain) {
  insert(1000);
  const auto reader = follow({"--backfill-rate=500"});
  await_lines("read");
  ASSERT_THAT(reader->stop(), exits(0));
  Words plain = feed({"--drain"});
  std::erase(plain, "--backfill");
  EXPECT_THAT(run(plain), exits(0, R"(the copy of table "public.t" is unfinished)"));
  ASSERT_EQ(drain(), silent_success);
  EXPECT_EQ(reasons("backfill_begin"), "t:new t:new");
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, CopiesAllAgainAfterAnAcceptedGap) {
  insert(5);
  ASSERT_EQ(drain(), silent_success);
  db.sql("DELETE FROM t WHERE id = 1");
  invalidate_slots();
  Words only_streaming = feed();
  std::erase(only_streaming, "--create-slot");
  std::erase(only_streaming, "--if-not-exists");
  EXPECT_THAT(
      run(only_streaming),
      exits(3, "With --to or --backfill, walcat copies the tables again into the same file"));
  const Outcome refusal = drain();
  ASSERT_THAT(refusal, exits(3, "the slot is invalidated",
                             "With --to or --backfill, all tables are copied again"));
  EXPECT_EQ(db.slot("s", "wal_status"), "lost");
  EXPECT_THAT(drain({accepting(refusal)}), exits(0, "copying all tables again"));
  EXPECT_EQ(drain({accepting(refusal)}), silent_success);
  EXPECT_EQ(reasons("backfill_end"), "t:new t:gap");
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, RemembersAGapThatARunWithoutItHasAccepted) {
  insert(5);
  ASSERT_EQ(drain(), silent_success);
  db.sql("DELETE FROM t WHERE id = 1");
  db.sql("SELECT pg_replication_slot_advance('s', pg_current_wal_lsn())");
  Words plain = feed({"--drain"});
  std::erase(plain, "--backfill");
  ASSERT_THAT(run(plain + Words{accepting(run(plain))}), exits(0));
  ASSERT_EQ(drain(), silent_success);
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, CopiesTheTablesOfAnEarlierRunsSnapshotAgain) {
  publication = "p";
  db.sql(
      "CREATE TABLE late (LIKE t INCLUDING ALL); INSERT INTO late DEFAULT VALUES;"
      "CREATE TABLE altered (LIKE t INCLUDING ALL); INSERT INTO altered DEFAULT VALUES");
  db.sql("DROP PUBLICATION p; CREATE PUBLICATION p FOR TABLE t, altered");
  insert(2);
  Words snapshot = feed({"--drain"});
  std::ranges::replace(snapshot, std::string{"--backfill"}, std::string{"--snapshot"});
  ASSERT_EQ(run(snapshot), silent_success);
  db.sql("ALTER PUBLICATION p ADD TABLE late; ALTER TABLE altered ADD n int DEFAULT 1");
  EXPECT_EQ(drain({"--snapshot"}), silent_success);
  EXPECT_EQ(reasons("backfill_end"), "altered:new late:new t:new");
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, TrustsNoSnapshotThatItCannotBeSureOf) {
  publication = "p";
  insert(2);
  Words snapshot = feed({"--drain", "--snapshot"});
  std::erase(snapshot, "--backfill");
  ASSERT_EQ(run(snapshot), silent_success);
  db.sql("CREATE TABLE late AS TABLE t; ALTER PUBLICATION p ADD TABLE late");
  db.sql("ALTER PUBLICATION p SET (publish_via_partition_root)");
  EXPECT_THAT(drain(), exits(0));
  EXPECT_EQ(faults(), "");
  EXPECT_EQ(faults_of(must_run(
                without_destination({"--snapshot", "--drain", "--state-file", folder / "state"}),
                launch())),
            "");
}

TEST_F(Backfill, IsNotHeldUpByALockOnAnUnpublishedPartition) {
  publication = "p";
  db.sql(
      "CREATE TABLE r (id int) PARTITION BY LIST (id); CREATE UNLOGGED TABLE r1 PARTITION OF r FOR "
      "VALUES IN (1)");
  db.create_slot("s", "pgoutput");
  Sql other{db.conninfo()};
  other("BEGIN; LOCK r1");
  EXPECT_EQ(drain(), silent_success);
}

TEST_F(Backfill, CopiesNothingThatASnapshotOfTheSameRunHas) {
  insert(2);
  db.sql("ALTER TABLE t ADD n int DEFAULT 1");
  EXPECT_THAT(drain({"--snapshot"}), exits(0));
  EXPECT_EQ(jq(".op", output()), "snapshot_begin read read snapshot_end");
}

TEST_F(Backfill, NeedsOnlySelectAndSaysWhenItLacksThat) {
  insert(2);
  db.sql(
      "CREATE ROLE reader LOGIN REPLICATION; ALTER ROLE reader SET default_transaction_read_only = "
      "on;"
      "CREATE TABLE barred (id int PRIMARY KEY); INSERT INTO barred VALUES (1);"
      "CREATE TABLE policed (id int PRIMARY KEY); INSERT INTO policed VALUES (1);"
      "ALTER TABLE policed ENABLE ROW LEVEL SECURITY; GRANT SELECT ON t, policed TO reader");
  EXPECT_THAT(
      drain({"-Ureader"}),
      exits(1, R"(could not copy table "public.barred": permission denied)", "row-level security"));
  EXPECT_EQ(reasons("backfill_begin"), "t:new");
  const auto reader = follow({"-Ureader"});
  reader->await_message("could not copy table", 2);
  insert(1);
  await_lines("insert");
  db.sql("GRANT SELECT ON barred TO reader; ALTER ROLE reader BYPASSRLS");
  await_lines("backfill_end", 3);
  EXPECT_THAT(reader->stop(), exits(0));
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, LetsTheStreamAndOtherTablesPassALockedTable) {
  db.sql("CREATE TABLE busy (id int PRIMARY KEY); INSERT INTO busy VALUES (1)");
  db.create_slot("s", "pgoutput");
  Sql other{db.conninfo()};
  other("BEGIN; LOCK busy");
  const auto reader = follow();
  await_lines("backfill_end");
  insert(1);
  await_lines("insert");
  reader->await_message(R"("public.busy" has to wait: another session has locked it)");
  other("COMMIT");
  await_lines("backfill_end", 2);
  EXPECT_THAT(reader->stop(), exits(0));
  EXPECT_EQ(reasons("backfill_end"), "t:new busy:new");
}

TEST_F(Backfill, ShowsEachTableInMetricsAndProgressAndHoldsNoSnapshot) {
  insert(2000);
  db.sql("ANALYZE t");
  const Scraper metrics;
  const auto reader = follow({"--backfill-rate=100", metrics.option()});
  await([&] { return metrics["backfill_rows"] > 0; });
  EXPECT_THAT(metrics.page(),
              HasSubstr(R"(walcat_table_copied{slot="s",schema="public",table="t"} 0)"));
  EXPECT_EQ(metrics["backfill_estimated_rows"], 2000);
  db.sql("VACUUM FULL t");
  ASSERT_THAT(reader->stop(), exits(0));
  EXPECT_LT(lines_of("read"), 2000U);

  const Terminal terminal;
  EXPECT_EQ(
      test::run(feed({"--drain", "--backfill-rate=1000"}), terminal.as_stderr(launch())).status, 0);
  EXPECT_THAT(terminal.shown(std::string::npos, 200ms), HasSubstr("copying public.t"));
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, CopiesManyTablesOverASlowLink) {
  db.sql(R"(DO $$ BEGIN FOR n IN 1..60 LOOP
    EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY); INSERT INTO t%1$s VALUES (%1$s)', n); END LOOP; END $$)");
  Proxy proxy{db.host()};
  proxy.delay(50ms);
  EXPECT_EQ(drain({"-h", proxy.host()}), silent_success);
  EXPECT_EQ(faults(), "");
}

TEST_F(Backfill, IsRefusedWithTestDecoding) {
  const Words command =
      walcat({"--start", "-f", file, "--format=json", "--backfill", "--exactly-once"});
  EXPECT_THAT(run(command + Words{"--create-slot"}),
              exits(1, "--backfill cannot be used with", "--publication=NAME"));
  EXPECT_EQ(slots(), "");
}

using Reload = BackfillTest;

TEST_F(Reload, WaitsInTheStreamForItsOwnSlotsReader) {
  db.sql(
      R"(CREATE SCHEMA sales; CREATE TABLE sales."Coupons é" (id int PRIMARY KEY); CREATE TABLE sales.hidden (id int PRIMARY KEY))");
  const Words filter{"--exclude-table=hidden"};
  db.create_slot("other", "pgoutput");
  ASSERT_EQ(drain(filter), silent_success);
  EXPECT_EQ(run(walcat({"--reload=sales.C*, t"})), silent_success);
  EXPECT_EQ(run(walcat({"--reload=hidden"})), silent_success);
  EXPECT_THAT(drain(filter), exits(0, "--reload=hidden matches no table that this run copies"));
  EXPECT_EQ(reasons("backfill_end"), "t:new Coupons é:new t:reload Coupons é:reload");
  EXPECT_EQ(lines_of("message"), 0U);

  EXPECT_EQ(run(walcat({"-Sother", "--reload=t"})), silent_success);
  db.sql("SELECT pg_logical_emit_message(true, 'walcat.reload', 'nonsense')");
  EXPECT_THAT(drain(filter), exits(0, "is no valid request"));
  EXPECT_EQ(lines_of("backfill_begin"), 4U);
  EXPECT_EQ(lines_of("message"), 2U);
  EXPECT_EQ(jq(".op", peek_with_walcat("other", {"--format=json", "--publication=p"})),
            "message message message message");
}

TEST_F(Reload, MakesAReaderWithoutABackfillWarn) {
  db.create_slot("s", "pgoutput");
  db.create_slot("other", "pgoutput");
  must_run(walcat({"--reload=t"}), launch());
  const Words plain =
      walcat({"--start", "--drain", "--format=json", "--publication=p", "--op=insert"});
  EXPECT_THAT(run(plain),
              exits(0, "warning: ignoring --reload=t, because this run has no --backfill"));
  EXPECT_EQ(run(plain + Words{"-Sother"}), silent_success);
}

TEST_F(Reload, RestartsACopyThatIsUnderWay) {
  insert(1000);
  const auto reader = follow({"--backfill-rate=30", "--op=insert"});
  await_lines("read");
  must_run(walcat({"--reload=t"}), launch());
  await_lines("backfill_begin", 2);
  // A kill takes back the chunk in hand, which must not be the one with that line. Each has 3 rows.
  await_lines("read", lines_of("read") + 6);
  kill(*reader);
  EXPECT_EQ(lines_of("backfill_end"), 0U);
  ASSERT_THAT(drain({"--op=insert"}), exits(0));
  EXPECT_EQ(reasons("backfill_end"), "t:reload");
  EXPECT_EQ(faults(), "");
}

TEST_F(Reload, IsRefusedIfNobodyCouldObey) {
  EXPECT_THAT(run(walcat({"--reload=t"})), exits(1, R"(replication slot "s" does not exist)"));
  db.create_slot("text");
  EXPECT_THAT(run(walcat({"-Stext", "--reload=t"})), exits(1, "does not use pgoutput"));
  db.create_slot("s", "pgoutput");
  EXPECT_THAT(run(walcat({"--reload=t'); --"})), exits(1, "matches no table"));
  EXPECT_THAT(run(walcat({"--reload=t", "-dtemplate1"})),
              exits(1, "was not created in this database"));
}

}  // namespace
}  // namespace walcat::test
