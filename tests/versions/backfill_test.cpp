#include "support/changing_tables.hpp"
#include "support/stale_cases.hpp"

namespace walcat::test {
namespace {

class BackfillOn13 : public BackfillTest {
 protected:
  BackfillOn13() : BackfillTest({.bin = server_of_version(13)}) {}
};

TEST_F(BackfillOn13, IsRefusedBeforeASlotIsCreated) {
  EXPECT_THAT(drain(), exits(1, "--backfill needs PostgreSQL 14 or later"));
  EXPECT_THAT(run(walcat({"--reload=t"})), exits(1, "--reload needs PostgreSQL 14 or later"));
  EXPECT_EQ(slots(), "");
}

class BackfillOnStandby : public StaleTest {
 protected:
  BackfillOnStandby()
      : StaleTest({.bin = server_of_version(19)}),
        standby({.bin = server_of_version(19),
                 .settings = "hot_standby_feedback = on",
                 .primary = &db}) {
    const std::jthread logger = log_running_transactions();
    standby.create_slot("s", "pgoutput");
  }

  /// A standby creates a slot only after that, which an idle primary does every 15 seconds at most.
  std::jthread log_running_transactions() {
    return std::jthread{[this](const std::stop_token& stop) {
      for (Sql sql{db.conninfo()}; !stop.stop_requested(); std::this_thread::sleep_for(100ms))
        sql("SELECT pg_log_standby_snapshot()");
    }};
  }
  Outcome drain_standby(const Words& extra = {}) {
    const Lsn end = db.wal_end();
    await([&] { return standby.lsn("SELECT pg_last_wal_replay_lsn()") >= end; });
    return drain(on_standby + extra);
  }

  Cluster standby;
  Words on_standby{"-h", standby.host()};
};

TEST_F(BackfillOnStandby, CopiesFromAnIdleServerAndKnowsWhatIsStale) {
  ASSERT_EQ(drain_standby(), silent_success);
  run_cases();
  EXPECT_THAT(drain_standby({"--reload-stale"}), exits(0));
  expect_stale_lines();
  EXPECT_EQ(faults(), "");
}

TEST_F(BackfillOnStandby, WaitsForATransactionThatWasOpenWhenThePublicationTookATable) {
  db.sql("CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)");
  ASSERT_EQ(drain_standby(), silent_success);
  Sql other{db.conninfo()};
  db.sql("BEGIN; ALTER PUBLICATION p ADD TABLE late");
  other("BEGIN; UPDATE late SET id = 2");
  db.sql("COMMIT");
  Process reader{feed(on_standby), hurried()};
  await([&] { return contains(reader.err(), "has to wait") || contains(output(), "late"); });
  other("COMMIT");
  await([&] { return contains(output(), "late"); });
  ASSERT_THAT(reader.stop(), exits(0));
  ASSERT_THAT(drain_standby(), exits(0));
  EXPECT_EQ(faults(), "");
}

TEST_F(BackfillOnStandby, CopiesChangingTablesAndObeysAReloadFromThePrimary) {
  publication = "changing";
  ChangingTables tables{db, 1};
  tables.fill();
  const std::jthread logger = log_running_transactions();
  must_run(walcat({"--drop-slot"}) + on_standby, launch());
  Process reader{feed(on_standby + Words{"--reload-stale", "--backfill-rate=2000"}), hurried()};
  await_lines("backfill_begin");
  EXPECT_THAT(run(walcat({"--reload=*"}) + on_standby), exits(1, "Connect to the primary"));
  {
    const auto writers = tables.change();
    await_lines("backfill_end", 8);
    EXPECT_THAT(run(walcat({"--reload=*"})), exits(0, "in case a standby has it"));
    await([&] { return count(output(), R"("reason":"reload","rows")") >= 5; });
  }
  ASSERT_THAT(reader.stop(), exits(0));
  ASSERT_THAT(drain_standby({"--reload-stale"}), exits(0));
  EXPECT_EQ(faults(), "");
}

}  // namespace
}  // namespace walcat::test
