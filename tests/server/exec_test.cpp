#include <sys/stat.h>

#include <sstream>

#include "support/batches.hpp"
#include "support/decoding.hpp"
#include "support/replica.hpp"

namespace walcat::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::MatchesRegex;

class Exec : public ServerTest {
 protected:
  Exec() { create_slots("pgoutput"); }

  /// The command runs in the test's folder.
  Words exec(const std::string& command, const Words& extra = {}) const {
    return walcat({"--start", "--exec", fmt::format("cd {}; {}", folder.path(), command)}) + json +
           extra;
  }
  std::string all_lines() { return peek_with_walcat("reference", json); }
  std::string left_in_slot() {
    await([&] { return !db.active("s"); });
    return peek_with_walcat("s", json);
  }
  std::string noted(const std::string& name) const { return read_file(folder / name); }

  /// Starts processes that are hard to end, notes their numbers, and never finishes.
  static constexpr const char* stubborn = R"(
    trap '' TERM; echo $$ >>pids; sleep 100 & echo $! >>pids
    timeout 100 sh -c 'echo $$ >>pids; exec sleep 100' &
    setsid sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 100' & wait)";
  void await_stubborn() const {
    await([&] { return count(noted("pids"), "\n") >= 4; });
  }
  /// Of those in the file "pids". A zombie has no command line.
  std::size_t survivors() const {
    std::istringstream pids{noted("pids")};
    return static_cast<std::size_t>(std::count_if(
        std::istream_iterator<int>{pids}, {},
        [](int pid) { return !read_file(fmt::format("/proc/{}/cmdline", pid)).empty(); }));
  }

  const Words json{"--publication=p", "--format=json"};
  Batches batches;
};

TEST_F(Exec, ALoneChangeGoesAtOnceAndWhatArrivesMeanwhileIsTheNextBatch) {
  const auto client = start(
      exec("echo >>begun; until [ -e go ]; do sleep 0.01; done; " + batches.command(), {"-s1"}));
  insert(1);
  // The server may write WAL of its own just before this commit, and walcat may confirm that.
  const Lsn committed = db.lsn(
      "SELECT max(lsn) FROM pg_logical_slot_peek_binary_changes('reference', NULL, NULL, "
      "'proto_version', '1', 'publication_names', 'p')");
  await([&] { return !noted("begun").empty(); });
  for (const int rows : {2, 3}) insert(rows);
  const Lsn end = db.wal_end();
  await([&] { return db.lsn("SELECT sent_lsn FROM pg_stat_replication") >= end; });
  EXPECT_TRUE(
      holds_for(1500ms, [&] { return db.confirmed("s") < committed && noted("begun") == "\n"; }));

  write_file(folder / "go", "");
  await([&] { return db.confirmed("s") >= end; });
  EXPECT_EQ(client->stop(), silent_success);
  EXPECT_THAT(batches.line_counts(), ElementsAre(1, 5));
  EXPECT_EQ(batches.joined(), all_lines());
}

TEST_F(Exec, AScriptThatOftenCrashesLosesNothingAndGetsTheSameBatchAgain) {
  for (int transaction = 0; transaction < 50; ++transaction) insert(10);
  const std::string command = R"(echo $WALCAT_SLOT $WALCAT_BATCH_ID $WALCAT_ATTEMPT >>calls
    case $WALCAT_ATTEMPT in 1) read -r line; exit 3;; 2) kill -KILL $$;; esac; )";
  const Outcome outcome = test::run(
      exec(command + batches.command(), until_now() + Words{"--batch-size=100"}), hurried());
  EXPECT_THAT(outcome, exits(0, "exited with status 3 on batch ", "trying again in 0.25s",
                             "was ended by signal 9", "trying again in 0.5s", "at attempt 3"));
  EXPECT_EQ(batches.joined(), all_lines());
  EXPECT_EQ(left_in_slot(), "");
  const std::string calls = noted("calls");
  const std::string first = calls.substr(0, calls.find(" 1\n"));
  EXPECT_THAT(first, MatchesRegex("s [0-9]{16}-000000000001"));
  EXPECT_THAT(calls, StartsWith(fmt::format("{0} 1\n{0} 2\n{0} 3\n", first)));
  EXPECT_EQ(count(calls, first), 3U);
}

TEST_F(Exec, WithoutALoopAFailureIsFinalAndASplitTransactionComesAgainWhole) {
  insert(2);
  insert(7);
  const std::string fails = "case $WALCAT_BATCH_ID in *3) exit 5;; esac; cat # hunter2";
  const Outcome outcome = run(exec(fails, {"--drain", "--batch-size=3", "-v"}));
  EXPECT_THAT(outcome, exits(1, "error: the command of --exec exited with status 5"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("hunter2")));
  EXPECT_EQ(jq(".new.id", outcome.out), "1 2 3 4 5");
  EXPECT_EQ(jq(".new.id", left_in_slot()), "3 4 5 6 7 8 9");

  EXPECT_THAT(run(exec("./missing", {"--no-loop"})), exits(1, "not found", "status 127"));
  EXPECT_EQ(jq(".new.id", left_in_slot()), "3 4 5 6 7 8 9");
}

TEST_F(Exec, ABatchInBytesHasWholeLinesAndAtLeastOne) {
  insert(300, 100);
  insert(1, 3'000'000);
  insert(300, 100);
  ASSERT_EQ(run(exec(batches.command(), {"--drain", "--batch-size=20 kb"})), silent_success);
  EXPECT_EQ(difference(batches.joined(), all_lines()), "");
  for (const std::string& batch : batches.all()) {
    EXPECT_THAT(batch, EndsWith("}\n"));
    EXPECT_TRUE(batch.size() <= 20'480 || count(batch, "\n") == 1) << batch.size();
  }
}

TEST_F(Exec, AFailingCommandIsAStalledOutput) {
  insert(1);
  Process client{exec("[ -e mended ] && " + batches.command(), {"--stall-timeout=300ms"}),
                 hurried()};
  client.await_message("the output has stalled; disconnected");
  await([&] { return !db.active("s"); });
  insert(1);
  write_file(folder / "mended", "");
  await([&] { return count(batches.joined(), "\n") >= 2; });
  EXPECT_THAT(client.stop(), exits(0, "the output moves again"));
  EXPECT_EQ(batches.joined(), all_lines());
  EXPECT_EQ(left_in_slot(), "");
}

TEST_F(Exec, ATimeoutLeavesNoProcessAndIsNeverASuccess) {
  insert(1);
  EXPECT_THAT(run(exec(stubborn, {"--drain", "--exec-timeout=3s"})),
              exits(1, "timed out after 3s"));
  EXPECT_EQ(count(noted("pids"), "\n"), 4U);
  EXPECT_EQ(survivors(), 0U);

  const std::string slow_at_first =
      "trap 'exit 0' TERM; if [ $WALCAT_ATTEMPT = 1 ]; then sleep 100 & wait; fi; cat";
  const Outcome outcome = run(exec(slow_at_first, until_now() + Words{"--exec-timeout=1.5s"}));
  EXPECT_THAT(outcome, exits(0, "timed out after 1.5s"));
  EXPECT_EQ(outcome.out, all_lines());
}

TEST_F(Exec, ACtrlCLetsTheCommandFinishAndConfirmsIt) {
  insert(1);
  const auto client = start(exec("echo >begun; until [ -e go ]; do sleep 0.01; done; cat"));
  await([&] { return !noted("begun").empty(); });
  ::killpg(client->pid(), SIGINT);
  EXPECT_TRUE(holds_for(500ms, [&] { return client->running(); }));
  write_file(folder / "go", "");
  EXPECT_EQ(client->wait(), (Outcome{.out = all_lines()}));
  EXPECT_EQ(left_in_slot(), "");
}

TEST_F(Exec, AStopLetsTheCommandOfASnapshotFinish) {
  insert(1);
  Process client{exec("echo >begun; until [ -e go ]; do sleep 0.01; done; cat",
                      {"-Snew", "--create-slot", "--snapshot"}),
                 launch()};
  await([&] { return !noted("begun").empty(); });
  client.signal(SIGTERM);
  EXPECT_TRUE(holds_for(500ms, [&] { return client.running(); }));
  write_file(folder / "go", "");
  const Outcome outcome = client.wait();
  EXPECT_THAT(outcome, exits(1, "the snapshot is incomplete"));
  EXPECT_EQ(jq(".op", outcome.out), "snapshot_begin read snapshot_end");
  EXPECT_EQ(slots(), "reference s");
}

TEST_F(Exec, AStopThatRunsOutOfTimeLeavesNoProcessAndConfirmsNothing) {
  insert(1);
  const auto client = start(exec(stubborn));
  await_stubborn();
  EXPECT_THAT(client->stop(), exits(0, "ended the command of --exec", "may repeat"));
  EXPECT_EQ(survivors(), 0U);
  EXPECT_EQ(left_in_slot(), all_lines());
}

TEST_F(Exec, AStopInsideATransactionDoesNotTryAFailedBatchAgain) {
  insert(1);
  insert(20'000);
  Process client{exec(R"sh([ $WALCAT_ATTEMPT = 1 ] && case $WALCAT_BATCH_ID in *01) exit 0;; esac
                           echo >>attempts; until [ -e go ]; do sleep 0.01; done; exit 1)sh",
                      {"-v"}),
                 launch()};
  await([&] { return !noted("attempts").empty(); });
  client.signal(SIGTERM);
  write_file(folder / "go", "");
  EXPECT_THAT(client.wait(), exits(0, "exited with status 1", "stopped inside a transaction"));
  EXPECT_EQ(noted("attempts"), "\n");
}

TEST_F(Exec, EndsWhenNobodyReadsWhatTheCommandPrints) {
  insert(1);
  Pipe pipe;
  pipe.read_end = {};
  EXPECT_EQ(test::run(exec("cat"), launch(pipe.write_end.get())).status, 128 + SIGPIPE);
  EXPECT_EQ(left_in_slot(), all_lines());
}

TEST_F(Exec, AKilledWalcatTakesItsCommandWithIt) {
  insert(1);
  // walcat passes the message on only after it has told its guard of the command.
  const auto client = start(exec(
      "echo $$ >pids; timeout 100 sh -c 'echo $$ >>pids; echo ready >&2; exec sleep 100'; true",
      {"--log-format=json"}));
  client->await_message("ready");
  ASSERT_EQ(survivors(), 2U);
  client->stop(SIGKILL);
  await([&] { return survivors() == 0; });
  EXPECT_EQ(left_in_slot(), all_lines());
}

TEST_F(Exec, TheCommandInheritsNothingThatWalcatHasChanged) {
  db.sql("INSERT INTO t (v) VALUES ('$(touch pwned) a secret')");
  Launch how = launch();
  how.environment["WALCAT_SLOT"] = "outer";
  how.prepare = [] {
    ::umask(0022);
    ::dup2(STDIN_FILENO, 9);
    static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
  };
  const Outcome outcome = test::run(
      exec("umask; echo $WALCAT_SLOT; ls /proc/$$/fd; env >env; cat /proc/$$/cmdline >>env; "
           "exec grep -E '^Sig(Blk|Ign)' /proc/self/status",
           {"--drain"}),
      how);
  EXPECT_THAT(outcome, exits(0));
  EXPECT_THAT(outcome.out, MatchesRegex("0022\ns\n0\n1\n2\nSigBlk:\t0{16}\nSigIgn:\t0{16}\n"));
  EXPECT_THAT(noted("env"), AllOf(HasSubstr("WALCAT_ATTEMPT=1"), Not(HasSubstr("a secret"))));
}

TEST_F(Exec, WarnsOfACommandThatSucceedsWithoutReadingToTheEnd) {
  insert(3);
  EXPECT_THAT(run(exec("read -r line", {"--peek"})), exits(0, "succeeded, but read only"));
  EXPECT_EQ(run(exec("cat /dev/stdin", {"--peek"})), (Outcome{.out = all_lines()}));
}

TEST_F(Exec, ItsErrorsBecomeLinesOfAJsonLog) {
  insert(1);
  const Outcome outcome =
      run(exec("echo one >&2; printf two >&2; exit 1", {"--drain", "--log-format=json"}));
  EXPECT_THAT(jq("[.level, .message]", outcome.err),
              StartsWith(R"(["notice","one"] ["notice","two"] ["error","the command)"));
  // Three pipefuls, in lines that straddle the reads.
  const Outcome chatty = run(exec("seq -f %0199g 1000 >&2", {"--drain", "--log-format=json"}));
  EXPECT_EQ(count(chatty.err, "\n"), 1'000U);
  EXPECT_EQ(count(chatty.err, "\\n"), 0U);
}

TEST_F(Exec, GetsWhatAFileGetsInEveryFormatAndWithFilters) {
  db.create_slot("text");
  for (const int rows : {1, 30, 2}) insert(rows);
  db.sql("DELETE FROM t WHERE id < 3");
  for (const Words& output :
       {Words{"-Stext"}, Words{"-Stext", "--op=delete"}, Words{"-Stext", "--format=pretty"},
        Words{"--publication=p", "--format=wal2json", "-oinclude-lsn"},
        json + Words{"--transactions", "--exclude-column=v"}}) {
    const Batches some;
    ASSERT_EQ(
        run(walcat({"--start", "--peek", "--batch-size=7", "--exec", some.command()}) + output),
        silent_success);
    EXPECT_EQ(some.joined(), run(walcat({"--start", "--peek", "-f-"}) + output).out);
    EXPECT_THAT(some.line_counts(), AllOf(Each(::testing::Le(7U)), Not(::testing::IsEmpty())));
  }
}

TEST_F(Exec, ASnapshotNamesItsSlotOnlyOnceTheCommandHasTakenEveryRow) {
  insert(25);
  const Words snapshot{"-Snew", "--create-slot", "--snapshot", "--drain", "--batch-size=10"};
  EXPECT_THAT(run(exec("! grep -q snapshot_end", snapshot)), exits(1, "exited with status 1"));
  await([&] { return slots() == "reference s"; });
  EXPECT_EQ(run(exec(batches.command(), snapshot)), silent_success);
  EXPECT_THAT(batches.line_counts(), ElementsAre(10, 10, 7));
  EXPECT_EQ(slots(), "new reference s");
}

TEST_F(Exec, ABackfillGoesOnAfterAFailure) {
  insert(2500);
  const Words backfill{"-Snew",      "--create-slot", "--if-not-exists", "--drain",
                       "--backfill", "--state-file",  folder / "state"};
  EXPECT_THAT(run(exec(batches.unreliable_command(), backfill)), exits(1, "status 7"));
  db.sql("DELETE FROM t WHERE id % 100 = 0");
  EXPECT_THAT(run(exec(batches.command(), backfill)), exits(0));
  Replay replay;
  replay.read(without_repeats(batches.joined()));
  EXPECT_EQ(replay.compare(db.session(), "p"), "");
  EXPECT_EQ(run(exec("cat", backfill)), silent_success);
}

}  // namespace
}  // namespace walcat::test
