#include <fcntl.h>

#include "support/fixture.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

class ExactlyOnce : public ServerTest {
 protected:
  ExactlyOnce() { create_slots(); }

  Words once(const Words& extra = {}) const { return stream({"--exactly-once"}) + extra; }
  Outcome catch_up(const Words& extra = {}) { return run(once(until_now() + extra)); }

  /// Leaves rows in the file that the checkpoint does not cover.
  void write_and_get_killed(int rows) {
    const auto client = start(once());
    insert(rows);
    await([&] { return output().ends_with(expected()); });
    client->stop(SIGKILL);
    await([&] { return !db.active("s"); });
  }

  /// Expects exit status 1 with the message, and that nothing was touched.
  void expect_refusal(const Words& command, const std::string& message) {
    const auto everything = [&] {
      return std::tuple{fs::exists(file), output(), read_file(checkpoint), db.confirmed("s")};
    };
    const auto before = everything();
    EXPECT_THAT(run(command), exits(1, message));
    EXPECT_EQ(everything(), before);
  }

  /// Expects exit status 3, and returns the option that the hint suggests.
  std::string expect_gap(const Words& command, const std::string& reason) {
    const std::string before = output();
    const Outcome outcome = run(command);
    EXPECT_THAT(outcome, exits(3, "without a gap", reason, "--accept-gap="));
    EXPECT_EQ(output(), before);
    return accepting(outcome);
  }

  std::string checkpoint = file + ".walcat";
};

TEST_F(ExactlyOnce, AFollowerSeesNoLineTwiceAfterAKill) {
  write_and_get_killed(100);
  Process follower{{"tail", "-F", "-s", "0.01", "-c", "+1", file}};
  await([&] { return follower.out() == output(); });
  insert(1);
  EXPECT_EQ(catch_up(), silent_success);
  await([&] { return follower.out().size() >= expected().size(); });
  EXPECT_EQ(follower.out(), expected());
  EXPECT_EQ(follower.err(), "");
  EXPECT_EQ(output(), expected());
}

TEST_F(ExactlyOnce, KeepsWhatTheFileHeldBefore) {
  write_file(file, "older content\n");
  write_and_get_killed(3);
  EXPECT_EQ(catch_up(), silent_success);
  EXPECT_EQ(output(), "older content\n" + expected());
}

TEST_F(ExactlyOnce, CutsTheFileWhereItDiffersAndKeepsTheRestBesideIt) {
  write_and_get_killed(100);
  const std::string differing = output().substr(0, 1000) + std::string(9000, '\0');
  write_file(file, differing);
  const Outcome outcome = catch_up();
  ASSERT_THAT(outcome,
              exits(0, "warning: cutting file", "from 10000 to 1000 bytes", "it is kept in"));
  EXPECT_EQ(read_file(std::string{split(outcome.err, '"').at(3)}), differing);
  EXPECT_EQ(output(), expected());
}

TEST_F(ExactlyOnce, CutsDebrisBeyondTheEndOfTheStream) {
  write_and_get_killed(3);
  append_file(file, std::string(50, '\0'));
  const auto client = start(once());
  client->await_message("warning: cutting file");
  await([&] { return output() == expected(); });
}

TEST_F(ExactlyOnce, WinsOverASlotThatACrashMovedBack) {
  insert(10);
  ASSERT_EQ(catch_up(), silent_success);
  const Lsn confirmed = db.confirmed("s");
  db.stop(SIGQUIT);
  db.start();
  ASSERT_LT(db.confirmed("s"), confirmed);
  insert(1);
  EXPECT_EQ(catch_up(), silent_success);
  EXPECT_EQ(output(), expected());
}

TEST_F(ExactlyOnce, HoldsForAnEndposAtEveryMessage) {
  db.create_slot("positions");
  insert(3);
  db.sql("SELECT pg_logical_emit_message(false, 'p', 'by itself')");
  db.sql(
      "BEGIN; INSERT INTO t (v) VALUES ('a'); SELECT pg_logical_emit_message(false, 'p', 'amid');"
      "SELECT pg_logical_emit_message(true, 'p', 'inside'); COMMIT");
  const auto positions =
      db.session().column("SELECT lsn FROM pg_logical_slot_peek_changes('positions', NULL, NULL)");
  ASSERT_EQ(positions.size(), 11U);
  for (const std::string& position : positions) {
    ASSERT_EQ(run(once({"-E", position})), silent_success);
    ASSERT_TRUE(expected().starts_with(output())) << output();
  }
  EXPECT_EQ(output(), expected());
}

TEST_F(ExactlyOnce, StartposAppliesToTheFirstRunAndIsHarmlessLater) {
  insert(1);
  const Words from{"-I", db.wal_end().text()};
  const std::size_t skipped = expected().size();
  expect_refusal(once({"-I", "FF/0"}), "beyond the end of the server's WAL");
  for (int round = 0; round < 2; ++round) {
    insert(1);
    EXPECT_EQ(catch_up(from), silent_success);
  }
  EXPECT_EQ(output(), expected().substr(skipped));
  insert(1);
  expect_gap(once({"-I", db.wal_end().text()}), "--startpos");
}

TEST_F(ExactlyOnce, ASlotReadBySomeoneElseIsAGapUntilAccepted) {
  insert(1);
  ASSERT_EQ(catch_up(), silent_success);
  const std::string ours = db.confirmed("s").text();
  const auto steal = [&] {
    db.sql("INSERT INTO t (v) VALUES ('stolen')");
    db.sql("SELECT pg_replication_slot_advance('s', pg_current_wal_flush_lsn())");
    return db.confirmed("s").text();
  };
  const std::string theirs = steal();
  const std::string accept =
      expect_gap(once(), fmt::format("the slot is at {}, beyond position {}", theirs, ours));
  ASSERT_EQ(accept, "--accept-gap=" + theirs);

  insert(1);
  EXPECT_THAT(catch_up({accept}), exits(0, "warning: the slot is at"));
  insert(1);
  EXPECT_EQ(catch_up({accept}), silent_success);
  EXPECT_EQ(count(output(), tested().insert), 3U);
  expect_gap(once({accept}), "the slot is at " + steal());
}

TEST_F(ExactlyOnce, AcceptingAGapDestroysNothingThatOnlyTheFileHolds) {
  write_and_get_killed(3);
  const std::string only_here = output();
  db.sql("SELECT pg_drop_replication_slot('s')");
  db.create_slot("s", tested().plugin);
  insert(1);
  const std::string later = peek("s");
  const Outcome outcome = catch_up({expect_gap(once(), "the slot is at")});
  ASSERT_THAT(outcome, exits(0, "warning: moving the "));
  const auto name = outcome.err.rfind(checkpoint);
  EXPECT_EQ(read_file(outcome.err.substr(name, outcome.err.rfind('"') - name)), only_here);
  EXPECT_EQ(output(), later);
}

TEST_F(ExactlyOnce, ARunWithoutItIsWarnedOfTheCheckpoint) {
  ASSERT_EQ(catch_up(), silent_success);
  EXPECT_THAT(run(stream(until_now())), exits(0, "warning: ", "has a checkpoint"));
}

TEST_F(ExactlyOnce, ASlotThatMovesJustBeforeWeHoldItIsAGap) {
  ASSERT_EQ(catch_up(), silent_success);
  insert(1);
  // The answer about the slot is let through byte by byte until the server has given it.
  Proxy proxy{db.host()};
  proxy.hold_after(0);
  Process client{once({"-h", proxy.host()}), launch()};
  await([&] {
    if (db.sql("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'walsender' AND "
               "state = 'idle' AND query LIKE '%pg_replication_slots%'") == "1") {
      return true;
    }
    if (proxy.holding()) proxy.hold_after(20);
    return false;
  });
  db.sql("SELECT pg_replication_slot_advance('s', pg_current_wal_flush_lsn())");
  proxy.release();
  EXPECT_THAT(client.wait(), exits(3, "the slot is at"));
}

TEST_F(ExactlyOnce, AnotherClusterIsAGap) {
  ASSERT_EQ(catch_up(), silent_success);
  Cluster stranger{{.initdb = Words{}}};
  EXPECT_THAT(run(once({"-h", stranger.host()})), exits(3, "different cluster"));
  stranger.sql("CREATE PUBLICATION p");
  stranger.create_slot("s", tested().plugin);
  const std::string accept = expect_gap(once({"-h", stranger.host()}), "different cluster");
  EXPECT_THAT(run(once({"-h", stranger.host(), accept, "-E", "0/1"})), exits(0, "warning"));
  expect_gap(once(), "different cluster");
}

TEST_F(ExactlyOnce, ARestoredDiskIsAGap) {
  const std::string backup = db.data_dir() + ".backup";
  db.stop();
  must_run({"cp", "-a", db.data_dir(), backup});
  db.start();
  insert(1000);
  ASSERT_EQ(catch_up(), silent_success);
  db.stop();
  fs::remove_all(db.data_dir());
  fs::rename(backup, db.data_dir());
  db.start();
  const std::string accept = expect_gap(once(), "is beyond the end of the server's WAL");
  db.sql("INSERT INTO t (v) VALUES ('restored')");
  EXPECT_EQ(catch_up({accept}).status, 0);
  EXPECT_EQ(count(output(), "restored"), 1U);
}

TEST_F(ExactlyOnce, RefusesASecondWalcat) {
  const auto first = start(once());
  await([&] { return fs::exists(checkpoint); });
  expect_refusal(once(), "is in use by another walcat");
}

TEST_F(ExactlyOnce, RefusesADamagedOrNewerCheckpoint) {
  ASSERT_EQ(catch_up(), silent_success);
  const std::string good = read_file(checkpoint);
  const auto with = [&](const std::string& from, const std::string& to) {
    return std::string{good}.replace(good.find(from), from.size(), to);
  };
  for (const std::string& bad : {std::string{}, good.substr(0, 60), with("\"0/", "\"1/")}) {
    write_file(checkpoint, bad);
    expect_refusal(once(), "is damaged");
  }
  write_file(checkpoint, with("\"version\": 2", "\"version\": 4"));
  expect_refusal(once(), "has format version 4, which is newer");
}

TEST_F(ExactlyOnce, RefusesAShortenedReplacedOrMissingFileButTakesACopy) {
  insert(500);
  ASSERT_EQ(catch_up(), silent_success);
  const std::string good = output();
  write_file(file, good.substr(1));
  expect_refusal(once(), "is shorter than its checkpoint says");
  write_file(file, std::string(good.size(), 'x'));
  expect_refusal(once(), "was replaced or changed");

  const auto replace_with = [&](const std::string& content) {
    write_file(folder / "new", content);
    fs::rename(folder / "new", file);
  };
  replace_with(std::string{good}.replace(0, 1, "b"));
  expect_refusal(once(), "was replaced or changed");
  fs::remove(file);
  expect_refusal(once(), "is missing");
  replace_with(good);
  insert(1);
  EXPECT_EQ(catch_up(), silent_success);
  EXPECT_EQ(output(), expected());
}

TEST_F(ExactlyOnce, StopsWhenTheFileIsTruncatedUnderIt) {
  const auto client = start(once());
  insert(1);
  await_output(expected());
  fs::resize_file(file, 0);
  insert(1);
  EXPECT_THAT(client->wait(), exits(1, "to 0 bytes by another program"));
  EXPECT_EQ(output(), "");
}

TEST_F(ExactlyOnce, RefusesAnotherSlotPluginOrOptions) {
  ASSERT_EQ(catch_up({"-o", "include-xids=1", "-o", "include-timestamp"}), silent_success);
  const Words same{"-o", "include-timestamp", "-o", "include-xids=1"};
  EXPECT_EQ(catch_up(same), silent_success);
  expect_refusal(once(), "the output options have changed");
  expect_refusal(once(same + Words{"-S", "reference"}), R"(holds slot "s", not "reference")");
  db.sql("SELECT pg_drop_replication_slot('s')");
  db.create_slot("s", "wal2json");
  expect_refusal(once(same), "was written by plugin \"test_decoding\"");
}

TEST_F(ExactlyOnce, RefusesWhatItCannotKeepItsPromiseFor) {
  expect_refusal(once({"-f", "-"}), "needs a file");
  expect_refusal(once({"-f", "/dev/null"}), "needs a regular file");
  expect_refusal(once({"-F", "0"}), "needs its syncs");
  expect_refusal(once({"-o", "stream-changes=on"}), "cannot tell where its transactions end");
  db.create_slot("binary", "pgoutput");
  expect_refusal(once({"-S", "binary"}), "sends different bytes after a reconnect");
  expect_refusal(once({"-S", "new", "--create-slot", "-P", "decoderbufs"}), "cannot tell where");
  EXPECT_EQ(db.slot("new", "1"), "");
}

}  // namespace
}  // namespace walcat::test
