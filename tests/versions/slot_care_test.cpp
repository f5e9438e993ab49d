// --list-slots and --prune-slots, for a role with only REPLICATION.
#include <fcntl.h>

#include "support/proxy.hpp"
#include "versions/cron_test.hpp"

namespace walcat::test {
namespace {

using ::testing::ContainsRegex;

class Care : public CronTest {
 protected:
  static Words pruning(const Words& words) {
    return Words{"--prune-slots", "--slot=*", "--inactive-for=1ms"} + words;
  }
  Outcome prune(const Words& words = {}) const { return care(pruning(words)); }
  /// Gives the slots something to read, and older servers their first look.
  void let_stand() {
    insert(1);
    ASSERT_THAT(prune({"--dry-run"}), exits(0));
  }
};

INSTANTIATE_TEST_SUITE_P(, Care, ::testing::ValuesIn(versions()),
                         ::testing::PrintToStringParamName());

TEST_P(Care, ListsSlotsAsATableAndAsJson) {
  EXPECT_EQ(care({"--list-slots"}), silent_success);
  db.sql("CREATE DATABASE \"日本\t\"");
  Sql{db.conninfo() +
      " dbname='日本\t'"}("SELECT pg_create_logical_replication_slot('idle', 'pgoutput')");
  db.sql("SELECT pg_create_physical_replication_slot('physical')");
  db.create_slot("s");
  const auto holder = start(stream());
  insert(20'000);

  const std::string table = out_of(care({"--list-slots"}));
  EXPECT_THAT(table,
              ContainsRegex("^SLOT      TYPE      PLUGIN         DATABASE  HOLDER +LAG  RETAINED  "
                            "WAL STATUS  INACTIVE\n"
                            "idle      logical   pgoutput       日本      - +2\\.[0-9] MB "
                            "+2\\.[0-9] MB  [-a-z]+ +(unknown|[0-9]+s)\n"
                            "physical  physical  - .*\n"
                            "s         logical   test_decoding  postgres  [0-9]+ walcat .* -\n$"));
  const std::string objects = out_of(care({"--list-slots", "--format=json", "--slot=[is]*"}));
  EXPECT_EQ(
      jq("[.slot, .active, .database, .inactive_seconds != null]", objects),
      fmt::format(R"(["idle",false,"日本\t",{}] ["s",true,"postgres",false])", !counts_itself()));
  EXPECT_EQ(
      jq("select(.active | not) | .lag_bytes > 2e6 and .retained_bytes >= .lag_bytes", objects),
      "true");
}

TEST_P(Care, PrunesOnlyInactiveLogicalSlotsThatMatch) {
  for (const char* name : {"s", "old_a", "old_b", "kept"}) db.create_slot(name);
  db.sql("SELECT pg_create_physical_replication_slot('old_physical', true)");
  db.sql("SELECT pg_create_logical_replication_slot('old_temporary', 'test_decoding', true)");
  const auto holder = start(stream());
  let_stand();
  EXPECT_EQ(prune({"--inactive-for=1h"}), silent_success);
  EXPECT_EQ(prune({"--retaining=1GB"}), silent_success);
  EXPECT_EQ(prune({"--invalidated"}), silent_success);
  EXPECT_THAT(prune({"--invalidated", "--dry-run"}), exits(0, "no slot would be dropped"));

  const Words some{"--slot= [OSos]*", "--retaining=1", "--format=json"};
  const Outcome dry = prune(some + Words{"--dry-run"});
  EXPECT_EQ(slots(), "kept old_a old_b old_physical old_temporary s");
  const Outcome real = prune(some);
  EXPECT_EQ(real.err, "");
  EXPECT_EQ(jq(".slot", out_of(dry)), "old_a old_b");
  EXPECT_EQ(jq(".slot", out_of(real)), "old_a old_b");
  EXPECT_EQ(slots(), "kept old_physical old_temporary s");
}

TEST_P(Care, NeitherListsNorPrunesAnExcludedSlot) {
  for (const char* name : {"prod_a", "prod_b", "paused", "scratch"}) db.create_slot(name);
  let_stand();
  EXPECT_EQ(jq(".slot", care({"--list-slots", "--format=json", "--exclude-slot=p*"}).out),
            "scratch");
  EXPECT_THAT(prune({"--exclude-slot= PROD_[a] , paused", "--exclude-slot=*_b"}), exits(0));
  EXPECT_EQ(slots(), "paused prod_a prod_b");
  EXPECT_THAT(prune({"--exclude-slot=prd*", "--dry-run"}), exits(0, "=prd* matches no slot"));
  EXPECT_EQ(prune({"--exclude-slot=p*,later"}), silent_success);
}

TEST_P(Care, SaysHowMuchWalEachDropReleases) {
  db.create_slot("older");
  insert(20'000);
  db.create_slot("newer");
  insert(10'000);
  let_stand();
  EXPECT_THAT(
      out_of(prune()),
      ContainsRegex("^drop slot \"older\": inactive for [0-9]+s; releases 2\\.[0-9] MB of WAL "
                    "\\(other slots keep the rest of its [34]\\.[0-9] MB\\)\n"
                    "drop slot \"newer\": inactive for [0-9]+s; releases 1\\.[0-9] MB of WAL\n$"));
}

TEST_P(Care, CountsAnewForASlotThatMovedWasActiveOrWasRecreated) {
  for (const char* name : {"moved", "recreated", "s", "untouched"}) db.create_slot(name);
  insert(1);
  const Outcome first = prune({"--inactive-for=0", "--dry-run"});
  EXPECT_EQ(contains(first.err, "nothing can be dropped yet"), counts_itself());
  EXPECT_EQ(out_of(first).empty(), counts_itself());
  if (!counts_itself()) {
    EXPECT_FALSE(std::filesystem::exists(state_file));
    return;
  }
  const auto holder = start(stream({"-s0"}));
  ASSERT_THAT(prune({"--slot=none"}), exits(0));
  holder->stop(SIGKILL);
  await([&] { return !db.active("s"); });
  db.sql(
      "SELECT pg_logical_slot_get_changes('moved', NULL, NULL); SELECT "
      "pg_drop_replication_slot('recreated')");
  db.create_slot("recreated");
  insert(1);
  EXPECT_EQ(jq(".inactive_seconds != null", care({"--list-slots", "--format=json"}).out),
            "false false false true");
  EXPECT_EQ(jq(".slot", out_of(prune({"--format=json"}))), "untouched");
}

TEST_P(Care, CountsAnewAfterARestart) {
  db.create_slot("s");
  let_stand();
  std::this_thread::sleep_for(3s);
  db.stop(SIGQUIT);
  db.start();
  EXPECT_EQ(out_of(prune({"--inactive-for=3s"})), "");
  EXPECT_EQ(slots(), "s");
}

TEST_P(Care, WarnsOfAPatternThatCanMatchNothing) {
  EXPECT_THAT(care({"--list-slots", "--slot=old_%"}), exits(0, "can match no slot"));
}

TEST_P(Care, NeverDropsOnMissingOrDamagedStateOrWithNothingToRead) {
  db.create_slot("s");
  if (!counts_itself()) {
    EXPECT_THAT(prune({"--state-file=/proc/none"}), exits(0));
    return;
  }
  db.sql("SELECT pg_logical_slot_get_changes('s', NULL, NULL)");
  EXPECT_EQ(out_of(prune()), "");
  EXPECT_EQ(out_of(prune()), "");
  let_stand();
  const std::string good = read_file(state_file);
  std::string backdated = good;
  backdated.at(backdated.find("\"seen\": 1") + 9) = '0';
  for (const std::string& damaged :
       {backdated, good.substr(0, good.size() / 2), std::string{}, std::string{"[1]"}}) {
    write_file(state_file, damaged);
    EXPECT_THAT(prune(), exits(0, "is damaged"));
    EXPECT_EQ(read_file(state_file + ".damaged"), damaged);
  }
  write_file(state_file, R"({"version": 2})");
  EXPECT_THAT(prune(), exits(1, "newer than this walcat's"));
  EXPECT_THAT(prune({"--state-file=/proc/none"}), exits(1, "could not use state file"));
  std::filesystem::remove(state_file);
  EXPECT_THAT(prune(), exits(0, "nothing can be dropped yet"));
  EXPECT_EQ(slots(), "s");
}

TEST_P(Care, LeavesASlotThatIsUsedOrVanishesBetweenListingAndDropping) {
  for (const char* name : {"s", "read", "vanishing", "doomed"}) db.create_slot(name);
  let_stand();
  // The answer with the list is let through byte by byte until the server has given it.
  Proxy proxy{db.host()};
  proxy.hold_after(0);
  // The name tells its session from that of the run before, which may not have ended yet.
  Launch how = from_cron();
  how.environment["PGAPPNAME"] = "held";
  Process pruner{Words{walcat_program(), "-h", proxy.host()} + pruning({"--format=json"}), how};
  while (db.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'held' AND "
                "state = 'idle' AND query LIKE '%ORDER BY s.slot_name'") == "0") {
    await([&] { return proxy.holding(); });
    proxy.hold_after(200);
  }
  const auto consumer = start(stream());
  db.sql(
      "SELECT pg_logical_slot_get_changes('read', NULL, NULL); SELECT "
      "pg_drop_replication_slot('vanishing')");
  proxy.release();
  const Outcome outcome = pruner.wait();
  EXPECT_THAT(outcome, exits(0));
  EXPECT_EQ(jq(".slot", outcome.out) + outcome.err, "doomed");
  EXPECT_EQ(slots(), "read s");
}

TEST_P(Care, TwoRunsAtOnceDropEachSlotOnceOverOneConnectionEach) {
  db.configure("max_replication_slots = 100\nlog_connections = on");
  db.sql(
      "SELECT pg_create_logical_replication_slot('s' || n, 'pgoutput') FROM generate_series(1, "
      "100) n");
  let_stand();
  const std::size_t before = count(db.log(), "authorized: user=cron");
  Process first{Words{walcat_program()} + pruning({}), from_cron()};
  const Outcome second = prune();
  const Outcome other = first.wait();
  EXPECT_EQ(second.err + other.err, "");
  EXPECT_EQ(count(out_of(second) + out_of(other), "\n"), 100U);
  EXPECT_EQ(slots(), "");
  EXPECT_EQ(count(db.log(), "authorized: user=cron") - before, 2U);
}

TEST_P(Care, OneFailureDoesNotStopTheRest) {
  for (const char* name : {"a", "b"}) db.create_slot(name);
  let_stand();
  db.sql("ALTER ROLE cron NOREPLICATION");
  EXPECT_THAT(prune(), exits(1, "could not drop replication slot \"a\"",
                             "could not drop replication slot \"b\""));
}

TEST_P(Care, PrunesAndReportsAnInvalidatedSlot) {
  db.create_slot("s");
  if (GetParam() >= 13) {
    db.configure("max_slot_wal_keep_size = 0");
    for (int segment = 0; segment < 3; ++segment)
      db.sql("SELECT txid_current(); SELECT pg_switch_wal(); CHECKPOINT");
    EXPECT_THAT(care({"--check", "-Ss"}).out,
                StartsWith("CRITICAL: replication slot \"s\" is invalidated |"));
    EXPECT_THAT(care({"--list-slots"}).out, HasSubstr("0 B  lost"));
  }
  db.create_slot("valid");
  EXPECT_EQ(
      out_of(care({"--prune-slots", "-S*", "--invalidated"})),
      GetParam() >= 13 ? "drop slot \"s\": invalidated (wal_removed); releases 0 B of WAL\n" : "");
}

TEST_P(Care, WorksOnAStandbyAndSparesSynchronisedSlots) {
  db.sql("SELECT pg_create_physical_replication_slot('link', true)");
  Cluster standby{
      {.bin = server_of_version(GetParam()),
       .settings = GetParam() >= 17 ? "hot_standby_feedback = on\nprimary_slot_name = link" : "",
       .primary = &db}};
  standby.sql("SELECT pg_create_physical_replication_slot('onward', true)");
  if (GetParam() >= 17) {
    db.sql("SELECT pg_create_logical_replication_slot('copied', 'pgoutput', false, false, true)");
    await([&] {
      db.sql("SELECT pg_replication_slot_advance('copied', pg_log_standby_snapshot())");
      const Lsn position = db.confirmed("copied");
      await([&] { return standby.lsn("SELECT pg_last_wal_replay_lsn()") >= position; });
      standby.sql("SELECT pg_sync_replication_slots()");
      return standby.slot("copied", "NOT temporary") == "t";
    });
  }
  const Words there{"-h", standby.host()};
  EXPECT_EQ(prune(there), silent_success);
  EXPECT_EQ(jq("[.slot, .synced]", care(there + Words{"--list-slots", "--format=json"}).out),
            GetParam() >= 17 ? R"(["copied",true] ["onward",false])" : R"(["onward",false])");
  EXPECT_EQ(care(there + Words{"--check"}).status, GetParam() >= 16 ? 0 : 2);
}

TEST_P(Care, NamesADroppedSlotOnStandardErrorIfTheOutputIsFull) {
  for (const char* name : {"a", "b"}) db.create_slot(name);
  let_stand();
  Launch how = from_cron();
  const Descriptor full{::open("/dev/full", O_WRONLY | O_CLOEXEC)};
  how.output = full.get();
  EXPECT_THAT(test::run(Words{walcat_program()} + pruning({}), how),
              exits(1, "dropped replication slot \"a\": inactive for", "could not write"));
  EXPECT_EQ(slots(), "b");
}

}  // namespace
}  // namespace walcat::test
