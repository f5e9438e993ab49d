// A refused run changes nothing, and its hint leads out.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class Refusals : public DecodingTest {
 protected:
  Words feed(const Words& extra = {}) const {
    return stream(
               {"--create-slot", "--if-not-exists", "--exactly-once", "--drain", "--format=json"}) +
           extra;
  }
  void drop() { db.sql("SELECT pg_drop_replication_slot('s')"); }
};

TEST_F(Refusals, ADroppedSlotIsMadeAgainOnlyOnceTheGapIsAccepted) {
  ASSERT_EQ(run(feed()), silent_success);
  drop();
  insert(1);
  const Outcome refusal = run(feed());
  ASSERT_THAT(refusal, exits(3, "without a gap: the slot is gone"));
  EXPECT_THAT(run(feed({"-Ppgoutput"})), exits(1, "was written by plugin"));
  EXPECT_EQ(slots(), "");

  const Words accepted = feed({accepting(refusal)});
  EXPECT_THAT(run(accepted), exits(0, "going on from"));
  insert(1);
  EXPECT_EQ(run(accepted), silent_success);
  EXPECT_EQ(jq(".new.id", output()), "2");

  drop();
  EXPECT_THAT(run(accepted), exits(3, "the slot is gone"));
  EXPECT_EQ(slots(), "");
}

TEST_F(Refusals, LeaveNoPublication) {
  const Words creating{"--publication=new", "--create-publication"};
  db.sql(
      "CREATE TABLE root (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE leaf "
      "PARTITION OF root DEFAULT");
  EXPECT_THAT(run(feed(creating + Words{"--exclude-column=leaf.v"})),
              exits(1, "is published under the name of"));
  EXPECT_THAT(run(feed(creating + Words{"--snapshot", "-SBad"})), exits(1, "is no name"));
  EXPECT_THAT(run(feed(creating + Words{"-SBad"})), exits(1, "is no name"));
  EXPECT_EQ(db.sql("SELECT count(*) FROM pg_publication WHERE pubname = 'new'") + slots(), "0");
}

TEST_F(Refusals, TheHintForAnInvalidatedSlotGetsASnapshotFeedGoingAgain) {
  ASSERT_EQ(run(feed({"--snapshot"})), silent_success);
  insert(1);
  invalidate_slots();
  EXPECT_THAT(run(feed({"--snapshot"})),
              exits(3, "Drop it", "With --snapshot and --exactly-once, do that in a new file"));
  ASSERT_EQ(run(walcat({"--drop-slot"})), silent_success);
  file = folder / "new";
  EXPECT_EQ(run(feed({"--snapshot"})), silent_success);
  EXPECT_EQ(jq(".op", output()), "snapshot_begin read snapshot_end");
}

TEST_F(Refusals, TheirHintsServeManagedServersToo) {
  db.sql("CREATE ROLE plain LOGIN");
  EXPECT_THAT(run(walcat({"--create-slot", "-Uplain"})), exits(1, "GRANT rds_replication"));
  db.configure("wal_level = replica");
  EXPECT_THAT(run(walcat({"--create-slot"})), exits(1, "rds.logical_replication"));
}

TEST_F(Refusals, OfAFileThatCannotBeMadeLeaveNoSlot) {
  for (const Words& mode : {Words{}, Words{"--snapshot"}}) {
    for (const std::string& path : {folder / "absent/out", folder.path()}) {
      EXPECT_THAT(run(stream_to(path, Words{"--create-slot", "--format=json"} + mode)),
                  exits(1, "could not open log file"));
      EXPECT_EQ(slots(), "");
    }
  }
}

}  // namespace
}  // namespace walcat::test
