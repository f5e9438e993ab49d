#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "support/fixture.hpp"

namespace walcat::test {
namespace {

class Pipes : public ServerTest {
 protected:
  Pipes() { create_slots(); }

  std::unique_ptr<Process> start_piped(const Words& extra = {}) {
    auto client = start(stream_to("-", extra), pipe.write_end.get());
    pipe.write_end = {};
    return client;
  }

  void await_unread(std::size_t size) const {
    await([&] { return pipe.unread() >= size; });
  }

  Pipe pipe;
};

TEST_F(Pipes, AreConfirmedOnlyAsFarAsTheyWereRead) {
  insert(1);
  const Lsn first_end = db.wal_end();
  insert(1);
  const Lsn second_end = db.wal_end();
  const auto client = start_piped({"-s", "1"});
  await([&] { return db.lsn("SELECT write_lsn FROM pg_stat_replication") >= second_end; });
  EXPECT_LT(db.confirmed("s"), first_end);

  pipe.read(expected().size() - 1);
  await([&] { return db.confirmed("s") >= first_end; });
  EXPECT_LT(db.confirmed("s"), second_end);
  pipe.read(1);
  await([&] { return db.confirmed("s") >= second_end; });
}

TEST_F(Pipes, StayBlockingForOthersWhoShareThem) {
  insert(5000);
  const auto client = start(stream_to("-"), pipe.write_end.get());
  await_unread(40'000);
  EXPECT_EQ(::fcntl(pipe.write_end.get(), F_GETFL) & O_NONBLOCK, 0);
}

TEST_F(Pipes, AReaderThatIsGoneMeansSigpipeAndNoConfirmation) {
  insert(3);
  const auto client = start_piped({"-s", "0"});
  pipe.read(expected().size());
  pipe.read_end = {};
  EXPECT_EQ(client->wait(), (Outcome{.status = 128 + SIGPIPE}));
  EXPECT_EQ(unconfirmed(), expected());
}

TEST_F(Pipes, AReaderThatDiesOfTheSameCtrlCGetsItsChangesAgain) {
  insert(3);
  const auto client = start_piped({"-s", "0"});
  pipe.read(expected().size());
  client->signal(SIGSTOP);
  client->signal(SIGINT);
  pipe.read_end = {};
  client->signal(SIGCONT);
  EXPECT_THAT(client->wait(), exits(0, "warning: stopped before all output was confirmed"));
  EXPECT_EQ(unconfirmed(), expected());
}

TEST_F(Pipes, AReaderGetsTimeToDieBeforeAStopConfirms) {
  insert(3);
  const auto client = start_piped({"-s", "0"});
  pipe.read(expected().size());
  const Lsn before = db.confirmed("s");
  const Instant signalled = Clock::now();
  client->signal(SIGINT);
  await([&] { return db.confirmed("s") > before || !client->running(); });
  EXPECT_GE(Clock::now() - signalled, 250ms);
  EXPECT_EQ(client->wait(), silent_success);
}

TEST_F(Pipes, WithSigpipeIgnoredAGoneReaderIsAnError) {
  insert(3);
  pipe.read_end = {};
  Launch ignoring = launch(pipe.write_end.get());
  ignoring.prepare = [] { static_cast<void>(std::signal(SIGPIPE, SIG_IGN)); };
  EXPECT_THAT(test::run(stream_to("-", until_now()), ignoring), exits(1, "Broken pipe"));
  EXPECT_EQ(unconfirmed(), expected());
}

TEST_F(Pipes, AtEndposASlowReaderIsWaitedFor) {
  insert(3);
  const std::string all = expected();
  const auto client = start_piped(until_now());
  await_unread(all.size());
  for (int step = 0; step < 16; ++step) {
    pipe.read(1);
    ASSERT_TRUE(holds_for(200ms, [&] { return client->running(); }));
  }
  EXPECT_EQ(pipe.read(), all.substr(16));
  EXPECT_EQ(client->wait(), silent_success);
  EXPECT_EQ(unconfirmed(), "");
}

TEST_F(Pipes, AtEndposAReaderThatWaitsForOurExitGetsIt) {
  insert(3);
  EXPECT_EQ(start_piped(until_now())->wait(), silent_success);
  EXPECT_EQ(unconfirmed(), "");
  EXPECT_EQ(pipe.read(), expected());
}

TEST_F(Pipes, AfterASignalUnreadBytesStayUnconfirmed) {
  insert(1);
  const std::string first = expected();
  insert(1);
  const auto client = start_piped();
  await_unread(expected().size());
  pipe.read(first.size() + 1);
  EXPECT_THAT(client->stop(), exits(0, "warning: stopped before all output was confirmed"));
  EXPECT_EQ(first + unconfirmed(), expected());
}

TEST_F(Pipes, AfterASignalAReaderThatReadsGetsEverythingOnce) {
  for (int transaction = 0; transaction < 100; ++transaction) insert(100);
  const auto client = start_piped();
  await_unread(40'000);
  client->signal(SIGINT);
  const std::string delivered = pipe.read();
  EXPECT_EQ(client->wait(), silent_success);
  EXPECT_EQ(difference(delivered + unconfirmed(), expected()), "");
}

TEST_F(Pipes, AStopLeavesNoTornLineInAStalledPipe) {
  insert(10, 100'000);
  const auto client = start_piped();
  await_unread(40'000);
  client->signal(SIGTERM);
  EXPECT_THAT(client->wait(10s), exits(0, "warning: stopped inside a transaction"));
  const std::string delivered = pipe.read();
  EXPECT_TRUE(delivered.ends_with(tested().end_of_row));
  EXPECT_TRUE(expected().starts_with(delivered));
  EXPECT_EQ(difference(unconfirmed(), expected()), "");
}

TEST_F(Pipes, AStalledReaderCostsNoConnectionAndNoMemory) {
  db.configure("wal_sender_timeout = 2s");
  insert(100, 1'000'000);
  const auto client = start_piped({"-n", "-s", "0", "--stall-timeout=0"});
  await_unread(40'000);
  const std::string walsender = db.slot("s", "active_pid");
  EXPECT_TRUE(holds_for(5s, [&] { return db.slot("s", "active_pid") == walsender; }));
  // The server still holds the most of its 100 MB, so the client cannot.
  EXPECT_EQ(db.sql("SELECT wait_event FROM pg_stat_activity WHERE pid = " + walsender),
            "WalSenderWriteData");
  const std::string all = expected();
  EXPECT_EQ(difference(pipe.read(all.size()), all), "");
  EXPECT_EQ(client->stop(), silent_success);
}

TEST_F(Pipes, ALongStallLetsGoOfTheServerAndResumesWithoutRepeats) {
  insert(20'000);
  const auto client = start_piped(Words{"-n", "--stall-timeout=500ms"} + until_now());
  client->await_message("warning: the output has stalled");
  await([&] { return !db.active("s"); });
  db.stop();
  db.start();
  EXPECT_EQ(difference(pipe.read(), expected()), "");
  EXPECT_THAT(client->wait(), exits(0, "the output moves again"));
  EXPECT_EQ(unconfirmed(), "");
}

TEST_F(Pipes, UnreadBytesHoldUpAShutdownOnlyUntilTheStallTimeout) {
  const auto client = start_piped({"-s", "1", "--stall-timeout=3s"});
  await([&] { return db.lsn("SELECT flush_lsn FROM pg_stat_replication") != Lsn{}; });
  insert(1);
  await_unread(1);
  db.stop();
  client->await_message("the output has stalled");
}

TEST_F(Pipes, ANamedPipeWithoutAReaderHoldsUpNoShutdownAndStillGetsItsEnd) {
  ASSERT_EQ(::mkfifo(file.c_str(), 0600), 0);
  const auto client = start(stream({"-n", "-v"}));
  client->await_message("streaming initiated");
  db.stop();
  EXPECT_EQ(output(), "");
  EXPECT_THAT(client->wait(), exits(1, "error: disconnected"));
}

TEST_F(Pipes, ANamedPipeIsWrittenOnceItHasAReader) {
  ASSERT_EQ(::mkfifo(file.c_str(), 0600), 0);
  insert(3);
  const auto client = start(stream(until_now()));
  EXPECT_TRUE(holds_for(500ms, [&] { return client->running(); }));
  EXPECT_EQ(output(), expected());
  EXPECT_EQ(client->wait(), silent_success);
  EXPECT_EQ(unconfirmed(), "");
}

TEST_F(Pipes, ALineThatAForcedStopHasToTearIsWarnedOf) {
  db.create_slot("wide");
  insert(1, 3'000'000);
  const Pipe unread;
  Launch how = launch(unread.write_end.get());
  // So that the pipe cannot grow beyond fs.pipe-max-size, even for root.
  how.prepare = [] { ::prctl(PR_CAPBSET_DROP, CAP_SYS_RESOURCE); };
  Process client{walcat({"--start", "-Swide", "-f-"}), how};
  await([&] { return unread.unread() > 1000; });
  EXPECT_THAT(client.stop(), exits(0, "its last line, which stays incomplete"));
}

/// Runs to an end position, with a slot for each case.
class PipeReaders : public ServerTest {
 protected:
  PipeReaders() {
    db.create_slot("reference");
    insert(50);
    end = db.wal_end();
  }

  Words to_end(const std::string& slot) {
    db.copy_slot("reference", slot);
    return walcat({"--start", "-S", slot, "-E", end.text(), "-f-"});
  }
  std::string left_in(const std::string& slot) {
    await([&] { return !db.active(slot); });
    return peek(slot);
  }

  Lsn end;
};

TEST_F(PipeReaders, OnlyAProcessThatStartedWalcatHasUnreadLinesConfirmed) {
  struct Case {
    std::string script;  ///< "$@" is walcat.
    bool is_delivered = false;
  };
  const std::vector<Case> cases{
      {R"("$@" | (sleep 4; exit 1))", false},
      {R"(timeout 60 env "$@" | (sleep 4; exit 1))", false},
      {R"("$@" > >(sleep 4; exit 1); true)", false},
      {R"(mkfifo "$0"; (sleep 4; exit 1) <"$0" & "$@" -f "$0"; true)", false},
      {R"("$@" | (sleep 4; cat))", true},
      {R"sh(echo "$("$@")")sh", true},
      {R"(exec 3< <(timeout 60 "$@"); wait $!; cat <&3)", true},
      {R"(mkfifo "$0"; exec 3<>"$0" 4<"$0" 3>&-; "$@" -f "$0" 4<&-; cat <&4)", true}};
  std::map<std::string, std::pair<Case, std::unique_ptr<Process>>> runs;
  for (const Case& one : cases) {
    const std::string slot = fmt::format("s{}", runs.size());
    const Words shell{"bash", "-c", one.script, folder / slot};
    runs[slot] = {one, std::make_unique<Process>(shell + to_end(slot), launch())};
  }
  const std::string all = expected();
  for (const auto& [slot, running] : runs) {
    const auto& [one, shell] = running;
    const Outcome outcome = shell->wait();
    EXPECT_EQ(outcome.out + outcome.err, one.is_delivered ? all : "") << one.script;
    EXPECT_EQ(left_in(slot), one.is_delivered ? "" : all) << one.script;
  }
}

TEST_F(PipeReaders, ASocketIsWaitedForLikeAPipeAndAHiddenReaderGetsItsLinesAgain) {
  const auto sockets = [] {
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    return std::pair{Descriptor{ends[0]}, Descriptor{ends[1]}};
  };
  const auto [ours, to_us] = sockets();
  Process waited_for{to_end("ours"), launch(to_us.get())};

  auto [theirs, to_them] = sockets();
  Process reader{{"sleep", "600"}, launch(theirs.get())};
  theirs = {};
  Process waiting{to_end("theirs") + Words{"--stall-timeout=1s"}, hurried(to_them.get())};

  // No process but walcat itself can be seen to hold this pipe.
  Process leaving{Words{"sh", "-c", R"(mkfifo "$0"; exec "$@" 1<>"$0")", file} + to_end("hidden"),
                  hurried()};

  const std::string all = expected();
  EXPECT_EQ(waited_for.wait(), silent_success);
  EXPECT_EQ(read_from(ours.get(), all.size()), all);
  EXPECT_EQ(left_in("ours"), "");

  waiting.await_message("the output has stalled");
  reader.stop(SIGKILL);
  EXPECT_THAT(waiting.wait(), exits(128 + SIGPIPE));
  EXPECT_EQ(left_in("theirs"), all);

  EXPECT_THAT(leaving.wait(), exits(0, "unread and unconfirmed; the next run repeats it"));
  EXPECT_EQ(left_in("hidden"), all);
}

}  // namespace
}  // namespace walcat::test
