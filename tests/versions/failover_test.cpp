#include "support/fixture.hpp"

namespace walcat::test {
namespace {

/// The slot s is a failover slot, of which the standby has a copy.
class Failover : public ServerTest {
 protected:
  Failover()
      : ServerTest({.bin = server_of_version(19)}),
        standby({.bin = server_of_version(19),
                 .settings =
                     "hot_standby_feedback = on\nprimary_slot_name = 'physical'\n"
                     "wal_retrieve_retry_interval = 100ms\nwal_receiver_status_interval = 1",
                 .primary = &db}) {
    db.sql("SELECT pg_create_physical_replication_slot('physical', true)");
    await([&] { return db.active("physical"); });
  }

  void create_failover_slot() {
    must_run(walcat({"--create-slot", "--enable-failover"}), launch());
    await([&] {
      // The copy is kept only once the slot has got as far as the standby's own horizon.
      db.sql("SELECT pg_log_standby_snapshot()");
      db.sql("SELECT pg_replication_slot_advance('s', pg_current_wal_flush_lsn())");
      catch_up();
      standby.sql("SELECT pg_sync_replication_slots()");
      return standby.slot("s", "synced AND NOT temporary") == "t";
    });
  }

  void synchronize_with(const std::string& slots) {
    db.configure(fmt::format("synchronized_standby_slots = '{}'", slots));
    // That was a restart, and walcat warns of a standby that has not come back yet.
    await([&] { return db.active("physical"); });
  }

  void catch_up() {
    const Lsn end = db.wal_end();
    await([&] { return standby.lsn("SELECT pg_last_wal_replay_lsn()") >= end; });
  }

  /// Leaves the standby behind from here on.
  void cut_standby_off() {
    catch_up();
    standby.sql("ALTER SYSTEM SET primary_conninfo = ''");
    standby.sql("SELECT pg_reload_conf()");
    await([&] { return !db.active("physical"); });
  }

  Words both_hosts() const { return {"-h", standby.host() + "," + db.host()}; }
  static void add(Cluster& server, const std::string& value) {
    server.sql(fmt::format("INSERT INTO t (v) VALUES ('{}')", value));
  }
  void await_row(const std::string& value) const {
    await([&] {
      return contains(output(), value) && count(output(), "BEGIN") == count(output(), "COMMIT");
    });
  }

  Cluster standby;
};

class FailoverModes : public Failover, public ::testing::WithParamInterface<Words> {};

TEST_P(FailoverModes, FollowsTheSlotThroughAListOfHosts) {
  create_failover_slot();
  synchronize_with("physical");
  // The standby is first in the list, and must be passed over while it is one.
  const auto client = start(stream(both_hosts() + GetParam()));
  add(db, "before");
  await_row("before");
  catch_up();
  db.stop(SIGQUIT);
  standby.promote();
  add(standby, "after");
  await_row("after");
  EXPECT_THAT(client->stop(), AllOf(exits(0), Not(exits(0, "warning"))));
  EXPECT_EQ(count(output(), "before"), 1U) << output();
}

INSTANTIATE_TEST_SUITE_P(, FailoverModes, ::testing::Values(Words{}, Words{"--exactly-once"}),
                         [](const auto& test) {
                           return test.param.empty() ? "Plain" : "ExactlyOnce";
                         });

class LossyFailover : public Failover {
 protected:
  /// Streams a row that the standby never gets, and writes one there at a lower position.
  std::unique_ptr<Process> diverge(const Words& mode) {
    create_failover_slot();
    auto client =
        start(stream(Words{"-s", "1", "-F", "1", "-h", db.host() + "," + standby.host()} + mode));
    add(db, "shared");
    cut_standby_off();
    insert(500);
    add(db, "doomed");
    await_row("doomed");
    db.stop(SIGQUIT);
    standby.promote();
    add(standby, "survivor");
    return client;
  }
};

TEST_F(LossyFailover, ResumesAtTheSwitchPointAndNotBeyond) {
  const auto client = diverge({});
  await_row("survivor");
  EXPECT_THAT(client->stop(), exits(0, "warning: position ", "where the server left timeline 1"));
  EXPECT_EQ(count(output(), "shared"), 1U);
  EXPECT_LE(standby.confirmed("s"), standby.wal_end());
}

TEST_F(LossyFailover, IsAGapForExactlyOnceUntilAccepted) {
  const Outcome refusal = diverge({"--exactly-once"})->wait();
  ASSERT_THAT(refusal, exits(3, "where the server left timeline 1", "--accept-gap="));
  EXPECT_THAT(run(stream({"--exactly-once", accepting(refusal), "-h", standby.host(), "-E",
                          standby.wal_end().text()})),
              exits(0, "warning: "));
  EXPECT_EQ(count(output(), "shared"), 1U);
  EXPECT_EQ(count(output(), "survivor"), 1U);
}

TEST_F(Failover, AStreamFromAStandbyOutlivesItsPromotion) {
  const Words there{"-h", standby.host(), "--exactly-once"};
  catch_up();
  Process client{stream(there + Words{"--create-slot"}), launch()};
  await([&] {
    db.sql("SELECT pg_log_standby_snapshot()");
    return std::filesystem::exists(file + ".walcat");
  });
  add(db, "before");
  await_row("before");
  standby.promote();
  add(standby, "after");
  await_row("after");
  ASSERT_EQ(client.stop(), silent_success);
  add(standby, "later");
  EXPECT_EQ(run(stream(there + Words{"-E", standby.wal_end().text()})), silent_success);
  EXPECT_EQ(count(output(), "INSERT"), 3U);
}

TEST_F(Failover, ASlotThatCanOvertakeItsStandbyIsWarnedOfByCheckAndRunAlike) {
  create_failover_slot();
  const std::string warning = "is for failover, but synchronized_standby_slots is empty";
  const Outcome check = run(walcat({"--check"}));
  EXPECT_EQ(check.status, 1);
  EXPECT_THAT(check.out, HasSubstr(warning));
  EXPECT_THAT(run(stream({"--drain"})), exits(0, warning, "hint: On the primary, set"));

  synchronize_with("physical");
  EXPECT_EQ(run(walcat({"--check"})).status, 0);
  EXPECT_EQ(run(stream({"--drain"})), silent_success);

  synchronize_with("Physical, gone");
  const Outcome stuck = run(walcat({"--check"}));
  EXPECT_EQ(stuck.status, 1);
  EXPECT_THAT(stuck.out, AllOf(HasSubstr(R"(no standby reads slot "gone")"),
                               Not(HasSubstr(R"(reads slot "physical")"))));
}

TEST_F(Failover, AnExistingSlotThatLacksAFeatureIsWarnedOf) {
  db.create_slot("s");
  EXPECT_THAT(run(walcat({"--create-slot", "--if-not-exists", "--enable-failover", "--two-phase"})),
              exits(0, "already exists without failover", "already exists without two-phase"));
}

TEST_F(Failover, AnAbandonedCopyIsPrunedOnceItsStandbyIsPromoted) {
  create_failover_slot();
  const Words prune{walcat_program(), "-h",  standby.host(),
                    "--prune-slots",  "-S*", "--inactive-for=0"};
  EXPECT_EQ(run(prune), silent_success);
  standby.promote();
  ASSERT_EQ(standby.slot("s", "synced"), "t");
  EXPECT_THAT(run(prune).out, StartsWith("drop slot \"s\""));
  EXPECT_EQ(standby.slot("s", "1"), "");
}

}  // namespace
}  // namespace walcat::test
