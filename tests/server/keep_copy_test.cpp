// --to, and the other actions on its command line or its options file.
#include "support/backfilling.hpp"

namespace walcat::test {
namespace {

class KeepCopy : public BackfillTest {
 protected:
  KeepCopy() { insert(3); }

  static Words copy_to(const std::string& path, const Words& extra = {}) {
    return walcat({"--publication=everything", "--to=file:" + path}) + extra;
  }
  Words copy(const Words& extra = {}) const { return copy_to(file, extra); }

  std::string other = folder / "other";
};

TEST_F(KeepCopy, MakesItsSlotOnceAndFollowsChangesAndDdl) {
  EXPECT_THAT(run(copy({"--drain"})), exits(0, R"(created replication slot "s")", "--drop-slot"));
  EXPECT_EQ(lines_of("read"), 3U);
  insert(2);
  db.sql("ALTER TABLE t ALTER v TYPE int USING length(v)");
  EXPECT_THAT(run(copy({"--drain"})), AllOf(exits(0), Not(exits(0, "created"))));
  EXPECT_EQ(faults(), "");
  EXPECT_THAT(drain({"--reload-stale"}), exits(0)) << "the long spelling is the same feed";
  EXPECT_EQ(run(copy({"--drain", "--create-publication", "--drop-slot"})), silent_success);
  EXPECT_EQ(slots(), "");
}

TEST_F(KeepCopy, DoesNotReplaceALostSlotInSilence) {
  ASSERT_THAT(run(copy({"--drain"})), exits(0));
  db.sql("SELECT pg_drop_replication_slot('s')");
  db.sql("DELETE FROM t WHERE id = 1");
  const Outcome refusal = run(copy({"--drain"}));
  EXPECT_THAT(refusal, exits(3, "the slot is gone"));
  EXPECT_EQ(slots(), "");
  EXPECT_THAT(run(copy({"--drain", accepting(refusal)})), exits(0, "created replication slot"));
  EXPECT_EQ(faults(), "");
}

TEST_F(KeepCopy, TakesASlotThatIsThereOnlyIfNobodyReadsIt) {
  db.create_slot("s", "pgoutput");
  insert(1);
  auto first = start(copy());
  await_lines("insert");
  EXPECT_THAT(run(copy_to(other)), exits(1, "has another reader"));
  EXPECT_THAT(first->stop(), AllOf(exits(0), Not(exits(0, "created"))));
  await([&] { return db.sql("SELECT total_txns > 0 FROM pg_stat_replication_slots") == "t"; });
  EXPECT_THAT(run(copy_to(other)), exits(1, "has another reader", "--if-not-exists"));
  EXPECT_FALSE(std::filesystem::exists(other));
  EXPECT_THAT(run(copy_to(other, {"--drain", "--if-not-exists"})), exits(0));
  EXPECT_EQ(faults_of(read_file(other)), "");
}

TEST_F(KeepCopy, HasItsCheckpointBeforeTheServerSendsAnything) {
  db.create_slot("s", "pgoutput");
  insert(1);
  ASSERT_THAT(run_traced({"-s200", "-etrace=sendto,rename"}, copy({"--drain"})), exits(0));
  const std::string trace = read_file(folder / "trace");
  ASSERT_THAT(trace, HasSubstr("START_REPLICATION"));
  EXPECT_LT(trace.find("out.walcat.tmp"), trace.find("START_REPLICATION"));
}

TEST_F(KeepCopy, LeavesNoSlotIfItCannotWork) {
  EXPECT_THAT(run(copy_to(folder / "no/out")), exits(1, "No such file"));
  EXPECT_THAT(run(copy({"--publication=missing"})), exits(1, "missing"));
  EXPECT_EQ(slots(), "");
}

TEST_F(KeepCopy, ItsOptionsServeEveryActionWithoutTouchingTheOutput) {
  write_file(folder / "conf", fmt::format("dbname = postgres\nslot = s\npublication = everything\n"
                                          "to = file:{}\nrotate-size = 1GB\njobs = 2\n",
                                          file));
  for (const Words& feed : {Words{walcat_program(), "--config=" + folder / "conf"},
                            copy({"--rotate-size=1GB", "--jobs=2"})}) {
    db.sql("DELETE FROM t WHERE id > 3");
    ASSERT_THAT(run(feed + Words{"--drain"}), exits(0));
    insert(1);
    const std::string before = output();
    EXPECT_THAT(run(feed + Words{"--check"}).out, StartsWith("OK"));
    EXPECT_THAT(run(feed + Words{"--list-slots"}).out, HasSubstr("pgoutput"));
    EXPECT_EQ(jq(".op", run(feed + Words{"--peek"}).out), "insert");
    EXPECT_THAT(run(feed + Words{"--reload=t"}), exits(0));
    EXPECT_EQ(output(), before);
    ASSERT_THAT(run(feed + Words{"--drain"}), exits(0));
    EXPECT_EQ(count(output().substr(before.size()), R"({"op":"read")"), 4U);
    EXPECT_EQ(run(feed + Words{"--drop-slot"}), silent_success);
    EXPECT_EQ(slots(), "");
    std::filesystem::remove(file);
    std::filesystem::remove(file + ".walcat");
  }
}

TEST_F(KeepCopy, SlotCareNeverSetsAFeedsStateFileAside) {
  const std::string state = folder / "state";
  ASSERT_THAT(run(without_destination({"--drain", "-f", file, "--state-file=" + state})), exits(0));
  const std::string before = read_file(state);
  EXPECT_THAT(run(walcat({"--prune-slots", "--inactive-for=1d", "--state-file=" + state})),
              exits(1, "holds the position of a feed"));
  EXPECT_EQ(read_file(state), before);
}

}  // namespace
}  // namespace walcat::test
