// The server is put back to a copy of its data folder, and writes other WAL up to walcat's
// position.
#include "support/backfilling.hpp"
#include "support/jobs.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

class Restore : public BackfillTest {
 protected:
  struct Feed {
    std::string slot;
    std::string plugin;
    Words words;
    /// Whether the plugin tells the time of a commit.
    bool has_times = true;
  };

  Restore() {
    db.sql("CREATE TABLE other (v text)");
    for (const Feed& one : feeds) db.create_slot(one.slot, one.plugin);
  }

  void take_copy() {
    db.stop();
    must_run({"cp", "-a", db.data_dir(), copy_});
    db.start();
  }
  void restore() {
    db.stop(SIGQUIT);
    fs::remove_all(db.data_dir());
    must_run({"cp", "-a", copy_, db.data_dir()});
    db.start();
  }
  void add(const std::string& value) {
    db.sql(fmt::format("INSERT INTO t (v) VALUES ('{}')", value));
  }
  /// Moves the end of WAL a long way without a commit.
  void write_in_vain() {
    db.sql("BEGIN; INSERT INTO other SELECT 'x' FROM generate_series(1, 3000); ROLLBACK");
  }

  Outcome catch_up(const Feed& one, const Words& extra = {}) {
    return test::run(
        stream_to(folder / one.slot, Words{"-S", one.slot, "--exactly-once", "--drain"}) +
            one.words + extra,
        with_ranges(launch(), 50'000));
  }
  void catch_all_up() {
    for (const Feed& one : feeds) ASSERT_EQ(catch_up(one), silent_success) << one.slot;
  }
  /// Each feed must refuse without writing, and then have the fresh row once the gap is accepted.
  void expect_gaps(const std::string& reason) {
    for (const Feed& one : feeds) {
      SCOPED_TRACE(one.slot);
      const std::string before = read_file(folder / one.slot);
      const Outcome refusal = catch_up(one);
      ASSERT_THAT(refusal, exits(3, "without a gap", "as after a restore", reason));
      EXPECT_EQ(read_file(folder / one.slot), before);
      EXPECT_THAT(catch_up(one, {accepting(refusal)}), exits(0, "going on from"));
      EXPECT_EQ(count(read_file(folder / one.slot), "fresh"), 1U);
      EXPECT_EQ(catch_up(one), silent_success);
    }
  }

  std::vector<Feed> feeds{
      {"raw", "test_decoding", {}},
      {"filtered", "test_decoding", {"--table=t", "--jobs=2"}},
      {"json", "pgoutput", {"--publication=everything", "--format=json", "--table=t"}},
      {"format_1", "wal2json", {"--jobs=2"}, false},
      {"format_2", "wal2json", {"-oformat-version=2", "--table=t"}, false}};

 private:
  std::string copy_ = db.data_dir() + ".copy";
};

TEST_F(Restore, IsAGapWhenAnotherCommitTakesThePlaceOfTheLast) {
  take_copy();
  add("stale");
  catch_all_up();
  restore();
  add("fresh");
  insert(500);
  expect_gaps("commit at");
}

TEST_F(Restore, IsAGapWhenOnlyTheTimeOfAHiddenLastCommitDiffers) {
  std::erase_if(feeds, [](const Feed& one) { return !one.has_times; });
  take_copy();
  add("stale");
  db.sql("INSERT INTO other VALUES ('same')");
  catch_all_up();
  restore();
  add("fresh");
  db.sql("INSERT INTO other VALUES ('same')");
  insert(500);
  expect_gaps("commit at");
}

TEST_F(Restore, IsAGapWhenTheLastCommitIsGone) {
  take_copy();
  add("stale");
  catch_all_up();
  restore();
  write_in_vain();
  add("fresh");
  expect_gaps("is gone");
}

TEST_F(Restore, IsAGapWhenOnlyKeepalivesHadMovedTheCheckpoint) {
  add("shared");
  catch_all_up();
  take_copy();
  write_in_vain();
  catch_all_up();
  restore();
  add("fresh");
  write_in_vain();
  insert(500);
  expect_gaps("that was not there before");
}

TEST_F(Restore, IsNoGapIfOnlyTheSlotHasGoneBack) {
  feeds.push_back({"loose", "test_decoding", {"-oskip-empty-xacts"}});
  db.create_slot("loose");
  for (const Feed& one : feeds) db.copy_slot(one.slot, one.slot + "_early");
  const auto put_slots_back = [&] {
    for (const Feed& one : feeds) {
      db.sql(fmt::format("SELECT pg_drop_replication_slot('{}')", one.slot));
      db.copy_slot(one.slot + "_early", one.slot);
    }
  };
  for (const char* last : {"INSERT INTO t (v) VALUES ('first'); INSERT INTO other VALUES ('x')",
                           "INSERT INTO other VALUES ('hidden')", "CREATE TABLE empty ()",
                           "SELECT pg_logical_emit_message(false, 'p', 'alone'); CHECKPOINT",
                           "SELECT pg_logical_emit_message(true, 'p', 'inside')"}) {
    SCOPED_TRACE(last);
    db.sql(last);
    catch_all_up();
    put_slots_back();
  }
  db.stop(SIGQUIT);
  db.start();
  add("second");
  catch_all_up();
  for (const Feed& one : feeds) {
    const std::string text = read_file(folder / one.slot);
    EXPECT_EQ(count(text, "first") + count(text, "second"), 2U) << text;
    EXPECT_LE(count(text, "inside"), 1U) << text;
  }
}

TEST_F(Restore, IsNoticedByARunningClient) {
  db.create_slot("s");
  take_copy();
  const auto client = start(stream());
  add("stale");
  await([&] { return contains(output(), "COMMIT"); });
  client->signal(SIGSTOP);
  restore();
  add("fresh");
  insert(500);
  client->signal(SIGCONT);
  await([&] { return count(output(), "xxxxxxxxxx") == 500; });
  EXPECT_THAT(client->stop(), exits(0, "as after a restore", "going on from"));
  EXPECT_EQ(count(output(), "fresh"), 1U);
}

TEST_F(Restore, HasABackfillWithAStateFileCopyAgain) {
  const Words command =
      without_destination({"-f", file, "--state-file", folder / "state", "--drain", "--table=t"});
  ASSERT_THAT(run(command), exits(0));
  take_copy();
  add("stale");
  ASSERT_THAT(run(command), exits(0));
  restore();
  add("fresh");
  insert(500);
  EXPECT_THAT(run(command), exits(0, "as after a restore", "copying all tables again"));
  EXPECT_EQ(lines_of("read"), 501U);
}

TEST_F(Restore, IsNotSuspectedBecauseOtherOptionsBringOtherCommits) {
  db.create_slot("s", "pgoutput");
  db.copy_slot("s", "early");
  const Words command = walcat({"--start", "--drain", "--format=json", "--publication=p", "-f",
                                file, "--state-file", folder / "state"});
  add("once");
  db.sql("INSERT INTO other VALUES ('not in p')");
  ASSERT_EQ(run(command), silent_success);
  db.sql("SELECT pg_drop_replication_slot('s')");
  db.copy_slot("early", "s");
  EXPECT_EQ(run(command + Words{"--publication=everything"}), silent_success);
  EXPECT_EQ(count(output(), "once"), 1U);
}

}  // namespace
}  // namespace walcat::test
