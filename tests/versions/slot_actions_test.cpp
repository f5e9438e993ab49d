// Creating, reading and dropping a slot, for a role with only REPLICATION.
#include "versions/cron_test.hpp"

namespace walcat::test {
namespace {

class SlotActions : public CronTest {};

INSTANTIATE_TEST_SUITE_P(, SlotActions, ::testing::ValuesIn(versions()),
                         ::testing::PrintToStringParamName());

TEST_P(SlotActions, DropsIfExistsAndByForce) {
  for (const Words& how : {Words{}, Words{"--force"}}) {
    EXPECT_EQ(care(Words{"--drop-slot", "-Ss", "--if-exists"} + how), silent_success);
    EXPECT_THAT(care(Words{"--drop-slot", "-Ss"} + how), exits(1, "does not exist"));
  }
  db.create_slot("s");
  auto holder = start(stream());
  EXPECT_THAT(care({"--drop-slot", "-Ss", "--if-exists"}), exits(1, "is active"));
  EXPECT_THAT(care({"--drop-slot", "-Ss", "--force"}),
              exits(1, "hint: The slot is held by process", "pg_signal_backend"));
  holder->stop();
  holder = start(stream({"-U", "cron"}));
  EXPECT_EQ(care({"--drop-slot", "-Ss", "--force"}), silent_success);
  EXPECT_EQ(slots(), "");
}

TEST_P(SlotActions, DrainsPeeksAndWatches) {
  db.create_slot("s");
  db.sql("SET synchronous_commit = off");
  insert(3);
  const Lsn before = db.confirmed("s");
  const Words reading{"-d", "postgres", "-Ss", "--start", "-f-"};
  const Outcome peeked = care(reading + Words{"--peek"});
  EXPECT_EQ(count(peeked.out, "INSERT"), 3U);
  EXPECT_EQ(db.confirmed("s"), before);
  EXPECT_EQ(care(reading + Words{"--drain"}), peeked);
  EXPECT_EQ(care(reading + Words{"--drain"}), silent_success);

  Process watcher{{walcat_program(), "-dpostgres", "--create-slot", "--start", "--temporary",
                   "--format=json", "-v"},
                  from_cron()};
  watcher.await_message("streaming initiated");
  insert(1);
  await([&] { return contains(watcher.out(), "insert"); });
  watcher.stop(SIGKILL);
  await([&] { return slots() == "s"; });
}

TEST_P(SlotActions, ACreationThatWaitsSaysForWhat) {
  Sql blocker{db.conninfo() + " application_name=report"};
  const std::string xid = blocker("BEGIN; SELECT txid_current()");
  const std::string prepared = db.sql("BEGIN; SELECT txid_current()");
  db.sql("PREPARE TRANSACTION 'limbo'");
  Process creator{{walcat_program(), "-dpostgres", "-Ss", "--create-slot"}, from_cron()};
  creator.await_message("creating the slot waits for transaction");
  const bool blocker_first = contains(creator.err(), "transaction " + xid);
  blocker_first ? blocker("COMMIT") : db.sql("COMMIT PREPARED 'limbo'");
  creator.await_message("creating the slot waits for transaction", 2);
  blocker_first ? db.sql("COMMIT PREPARED 'limbo'") : blocker("COMMIT");
  EXPECT_THAT(creator.wait(), exits(0, xid + " to end: process ", "application \"report\"",
                                    prepared + " to end: prepared as \"limbo\""));
}

}  // namespace
}  // namespace walcat::test
