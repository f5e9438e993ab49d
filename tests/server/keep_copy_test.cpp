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

TEST_F(KeepCopy, TakesAnotherDestinationsSlotOnlyIfItIsToldTo) {
  ASSERT_THAT(run(copy({"--drain"})), exits(0));
  EXPECT_THAT(run(copy_to(other)), exits(1, "was not made for", "--if-not-exists"));
  EXPECT_FALSE(std::filesystem::exists(other));
  EXPECT_THAT(run(copy_to(other, {"--drain", "--if-not-exists"})),
              AllOf(exits(0), Not(exits(0, "created"))));
  EXPECT_EQ(faults_of(read_file(other)), "");
}

TEST_F(KeepCopy, GoesOnAfterAKillWhileItsSlotIsCreatedWhetherOrNotTheSlotIsLeft) {
  for (const bool is_left : {true, false}) {
    const std::string path = is_left ? file : other;
    Sql open{db.conninfo()};
    open("BEGIN; SELECT txid_current()");
    const auto first = start(copy_to(path));
    await([&] { return db.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"; });
    first->signal(SIGSTOP);
    if (!is_left) db.sql("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots");
    await([&] { return is_left || slots().empty(); });
    open("COMMIT");
    await([&] { return !db.active("s"); });
    first->stop(SIGKILL);
    ASSERT_EQ(slots(), is_left ? "s" : "");
    EXPECT_THAT(run(copy_to(path, {"--drain"})), exits(0, "created replication slot"));
    EXPECT_EQ(faults_of(read_file(path)), "");
    db.sql("SELECT pg_drop_replication_slot('s')");
  }
}

TEST_F(KeepCopy, APeekOrAWatchStopsRatherThanShowWhatTheFeedHidesSinceARename) {
  db.sql("ALTER TABLE t ADD secret text");
  const Words feed = copy({"--exclude-column=secret"});
  ASSERT_THAT(run(feed + Words{"--drain"}), exits(0));
  db.sql("INSERT INTO t (secret) VALUES ('hidden')");
  EXPECT_THAT(run(feed + Words{"--peek"}).out,
              AllOf(HasSubstr("insert"), Not(HasSubstr("hidden"))));
  db.sql("ALTER TABLE t RENAME secret TO renamed; INSERT INTO t (renamed) VALUES ('hidden')");
  for (const char* action : {"--peek", "--watch"})
    EXPECT_THAT(run(feed + Words{action}), exits(1, "matches no column", "still hides"));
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
