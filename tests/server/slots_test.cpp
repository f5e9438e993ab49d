#include "support/fixture.hpp"

namespace walcat::test {
namespace {

using Slots = ServerTest;

TEST_F(Slots, AreCreatedAndDroppedInSilence) {
  EXPECT_EQ(run(walcat({"--create-slot", "--plugin=wal2json"})), silent_success);
  EXPECT_EQ(db.slot("s", "plugin"), "wal2json");
  EXPECT_EQ(run({walcat_program(), "--slot=s", "--drop-slot", "-v"}),
            (Outcome{.err = "walcat: dropping replication slot \"s\"\n"}));
  EXPECT_EQ(db.slot("s", "plugin"), "");
}

TEST_F(Slots, ThatExistAreAnErrorUnlessAllowed) {
  db.create_slot("s");
  EXPECT_THAT(
      run(walcat({"--create-slot"})),
      exits(1, "walcat: error: could not send replication command \"CREATE_REPLICATION_SLOT",
            "ERROR:  replication slot \"s\" already exists\n"
            "walcat: hint: To accept a slot that is already there, add --if-not-exists.\n"));
  EXPECT_EQ(run(walcat({"--create-slot", "--if-not-exists"})), silent_success);
  EXPECT_EQ(run(walcat({"--create-slot", "--if-not-exists", "-P", "test_decoding"})),
            silent_success);
  EXPECT_EQ(run(walcat({"--create-slot", "--if-not-exists", "-P", "pgoutput"})),
            (Outcome{.err = "walcat: warning: replication slot \"s\" already exists with plugin "
                            "\"test_decoding\", not \"pgoutput\"\n"}));
}

TEST_F(Slots, ThatAreMissingCannotBeDropped) {
  EXPECT_EQ(run(walcat({"--drop-slot"})),
            (Outcome{.status = 1,
                     .err = "walcat: error: could not send replication command "
                            "\"DROP_REPLICATION_SLOT \"s\"\": ERROR:  replication slot \"s\" does "
                            "not exist\n"}));
}

TEST_F(Slots, CanBeCreatedAndStreamedInOneCommand) {
  const auto client = start(stream({"--create-slot"}));
  await([&] { return std::filesystem::exists(file); });
  insert(1);
  await([&] { return contains(output(), "COMMIT"); });
  EXPECT_EQ(client->stop(), silent_success);
}

TEST_F(Slots, NamesStayText) {
  for (const char* name : {"a\"; DROP_REPLICATION_SLOT \"s", "a'; DROP TABLE t; --", "\xff"}) {
    db.slot("s", "pg_drop_replication_slot('s')");
    db.create_slot("s");
    EXPECT_THAT(run(stream({"-n", "-S", name})), exits(1, "START_REPLICATION SLOT"));
    EXPECT_THAT(run(walcat({"--create-slot", "-S", "new", "-P", name})), exits(1, "ERROR"));
    EXPECT_EQ(db.slot("s", "count(*) + (SELECT count(*) FROM t)"), "1");
  }
}

TEST_F(Slots, ABlockedCreationIsCancelledAndLeavesNoSlot) {
  Sql blocker{db.conninfo()};
  blocker("BEGIN; INSERT INTO t (v) VALUES ('open')");
  const auto client = start(walcat({"--create-slot"}));
  EXPECT_THAT(client->stop(SIGINT), exits(1, "canceled the creation of replication slot \"s\""));
  EXPECT_EQ(db.slot("s", "1"), "");
  blocker("COMMIT");
  EXPECT_EQ(db.slot("s", "1"), "");
}

using Hints = ServerTest;

TEST_F(Hints, WalLevel) {
  db.configure("wal_level = replica");
  EXPECT_THAT(run(walcat({"--create-slot"})),
              exits(1,
                    "\nwalcat: hint: Run ALTER SYSTEM SET wal_level = logical, then restart the "
                    "server. On a managed server, "));
  db.configure("wal_level = minimal\nmax_wal_senders = 0");
  EXPECT_THAT(run(walcat({"--create-slot"})), exits(1, "hint: Set wal_level = logical and"));
}

TEST_F(Hints, NoReplicationRight) {
  db.sql("CREATE ROLE plain LOGIN");
  EXPECT_THAT(run(walcat({"--create-slot", "-U", "plain"})),
              exits(1, "hint: Have a superuser run ALTER ROLE ... REPLICATION"));
}

TEST_F(Hints, NoFreeSlotOrWalsender) {
  db.configure("max_replication_slots = 1\nmax_wal_senders = 1");
  db.create_slot("s");
  EXPECT_THAT(run(walcat({"--create-slot", "-S", "more"})), exits(1, "hint: Drop a slot that"));
  await([&] { return db.sql("SELECT count(*) FROM pg_stat_replication") == "0"; });
  const auto holder = start(stream());
  EXPECT_THAT(run(walcat({"--drop-slot"})), exits(1, "hint: Stop a client listed in"));
}

TEST_F(Hints, PluginNotAllowedOrNotInstalled) {
  const Words create = walcat({"--create-slot", "-P", "absent"});
  if (db.sql("SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'") == "1") {
    EXPECT_THAT(run(create), exits(1,
                                   "hint: Install \"absent\" on the server if it is not, add it "
                                   "to output_plugin_libraries"));
    db.configure("output_plugin_libraries = 'absent'");
  }
  EXPECT_THAT(run(create), exits(1, "hint: Install \"absent\" on the server, or use a built-in"));
}

TEST_F(Hints, ABusySlotNamesItsHolder) {
  db.create_slot("s");
  const auto holder = start(stream({"-d", "dbname=postgres application_name=nightly"}));
  const std::string held = "hint: The slot is held by process " + db.slot("s", "active_pid");
  EXPECT_THAT(run(stream({"-n"})),
              exits(1, held + ", application \"nightly\", user \"postgres\", from 127."));
  EXPECT_THAT(run({walcat_program(), "-S", "s", "--drop-slot"}), exits(1, held + ". Stop"));
}

TEST_F(Hints, ASlotInAnotherDatabase) {
  db.create_slot("s");
  EXPECT_THAT(
      run(stream({"-n", "-d", "template1"})),
      exits(1, "hint: The slot belongs to database \"postgres\". Name that one in --dbname."));
}

TEST_F(Hints, Wal2jsonOverOneGigabyte) {
  db.create_slot("s", "wal2json");
  insert(1100, 1'000'000);
  Process client{stream(Words{"-n"} + until_now()), launch()};
  EXPECT_THAT(client.wait(200s), exits(1, "Use -o format-version=2."));
}

}  // namespace
}  // namespace walcat::test
