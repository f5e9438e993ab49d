#include "support/decoding.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class Drain : public ServerTest {
 protected:
  Drain() { create_slots(); }

  std::unique_ptr<Process> start_piped(const Words& extra) {
    auto client = start(stream_to("-", extra), pipe.write_end.get());
    pipe.write_end = {};
    await([&] { return pipe.unread() > 0; });
    return client;
  }

  Pipe pipe;
};

TEST_F(Drain, GetsCommitsThatAreAcknowledgedButNotFlushed) {
  db.configure(
      "wal_writer_delay = 1s\nsynchronous_commit = off\nsynchronous_standby_names = absent");
  for (std::size_t round = 1; round <= 3; ++round) {
    insert(1);
    EXPECT_EQ(run(stream({"--drain", "--exactly-once", "-d",
                          "options=-csynchronous_commit=on dbname=postgres"})),
              silent_success);
    EXPECT_EQ(count(output(), tested().insert), round);
  }
}

TEST_F(Drain, EndsBetweenTransactionsUnderConstantWritesAndIgnoresOpenOnes) {
  Sql open{db.conninfo()};
  open("BEGIN; INSERT INTO t (v) VALUES ('open')");
  {
    const std::jthread writer{[&](const std::stop_token& stop) {
      for (Sql sql{db.conninfo()}; !stop.stop_requested();) {
        sql("INSERT INTO t (v) SELECT 'x' FROM generate_series(1, 20); SELECT pg_sleep(0.001)");
      }
    }};
    for (int round = 0; round < 5; ++round) {
      const auto rows = std::stoul(db.sql("SELECT count(*) FROM t"));
      ASSERT_EQ(run(stream({"--drain"})), silent_success);
      EXPECT_GE(count(output(), tested().insert), rows);
      EXPECT_EQ(count(output(), tested().begin), count(output(), tested().commit));
    }
  }
  open("COMMIT");
  EXPECT_EQ(run(stream({"--drain"})), silent_success);
  EXPECT_EQ(difference(output(), expected()), "");
}

TEST_F(Drain, WaitsForAReaderHoweverLongItPauses) {
  insert(3);
  const auto client = start_piped({"--drain", "--stall-timeout=3s"});
  client->await_message("the output has stalled");
  EXPECT_EQ(unconfirmed(), expected());
  EXPECT_EQ(pipe.read(), expected());
  EXPECT_THAT(client->wait(), exits(0));
  EXPECT_EQ(unconfirmed(), "");
}

TEST_F(Drain, FailsIfTheReaderDiesFirst) {
  insert(3);
  const auto client = start_piped({"--drain"});
  pipe.read(1);
  pipe.read_end = {};
  EXPECT_EQ(client->wait().status, 128 + SIGPIPE);
  EXPECT_EQ(unconfirmed(), expected());
}

TEST_F(Drain, FailsIfASignalStopsItEarly) {
  for (int transaction = 0; transaction < 10; ++transaction) insert(20'000);
  const auto client = start_piped({"--drain"});
  client->signal(SIGTERM);
  pipe.read();
  EXPECT_THAT(client->wait(), exits(1, "stopped before the end of the backlog"));
}

TEST_F(Drain, NeitherLoopsNorPrompts) {
  EXPECT_THAT(run(stream({"--drain", "-Sabsent"})), exits(1, "error: disconnected"));
  db.authenticate_by("host all all all scram-sha-256");
  for (const Words& command : {stream({"--drain"}), stream({"--peek"}), walcat({"--list-slots"}),
                               walcat({"--drop-slot", "--if-exists"})}) {
    EXPECT_THAT(run(command), AllOf(exits(1, "no password supplied"), Not(exits(1, "Password:"))));
  }
}

TEST_F(Drain, APeekLeavesTheSlotAndHoldsUpNoShutdownEvenInAPager) {
  insert(50'000);
  const Lsn before = db.confirmed("s");
  EXPECT_EQ(run(stream({"--peek", "-s1", "-F1"})), silent_success);
  EXPECT_EQ(difference(output(), expected()), "");
  const auto client = start_piped({"--peek"});
  db.begin_stop(SIGINT).wait(20s);
  db.start();
  EXPECT_EQ(difference(pipe.read(), expected()), "");
  EXPECT_THAT(client->wait(), exits(0));
  EXPECT_EQ(db.confirmed("s"), before);
}

TEST_F(Drain, APeekAtASlotInUseReadsACopyAndLeavesTheReaderAlone) {
  insert(5'000);
  // Nothing is confirmed while the pipe is not read.
  const auto reader = start_piped({});
  const std::string holder = db.slot("s", "active_pid");
  const Outcome peeked = run(walcat({"--peek"}) + tested().words);
  EXPECT_THAT(peeked, exits(0));
  EXPECT_EQ(difference(peeked.out, expected()), "");
  EXPECT_EQ(slots(), "reference s");
  EXPECT_EQ(db.slot("s", "active_pid"), holder);
  EXPECT_THAT(run(walcat({"--watch"})), exits(1, "already exists", "--peek"));
  EXPECT_EQ(difference(pipe.read(peeked.out.size()), expected()), "");
  EXPECT_EQ(reader->stop(), silent_success);
}

TEST_F(Drain, APeekSaysSoIfTheReaderHasTakenWhatItHadYetToShow) {
  insert(50'000);
  insert(1);
  const Lsn end = db.wal_end();
  const auto reader = start_piped({"-s1"});
  Pipe pager;
  Process peek{walcat({"--peek", "--stall-timeout=100ms"}) + tested().words,
               launch(pager.write_end.get())};
  pager.write_end = {};
  peek.await_message("the output has stalled");
  pipe.read(expected().size());
  await([&] { return db.confirmed("s") >= end; });
  pager.read();
  EXPECT_THAT(peek.wait(), exits(1, "has taken the rest"));
}

using Unattended = ServerTest;

TEST_F(Unattended, ATemporarySlotIsGoneAtOnceAndEndsWithItsConnection) {
  const Words command = stream({"--create-slot", "--temporary", "-v"});
  auto client = start(command);
  client->await_message("streaming initiated");
  EXPECT_EQ(db.slot("s", "temporary"), "t");
  insert(1);
  EXPECT_THAT(client->stop(), AllOf(exits(0), Not(exits(0, "warning"))));
  EXPECT_EQ(db.slot("s", "1"), "");

  client = start(command);
  client->await_message("streaming initiated");
  db.terminate_walsender("s");
  EXPECT_THAT(client->wait(), exits(1, "error: disconnected"));
}

TEST_F(Unattended, AServerThatSaysNothingIsGivenUpOn) {
  Proxy proxy{db.host()};
  proxy.hold_after(0);
  EXPECT_THAT(run({walcat_program(), "--list-slots", "-h", proxy.host()}),
              exits(1, "timeout expired"));
}

TEST_F(Unattended, TheCrontabInTheManualWorksAndIsSilent) {
  db.sql("CREATE DATABASE app");
  Sql app{db.conninfo() + " dbname=app"};
  app("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION app FOR TABLE t");
  app("SELECT pg_create_logical_replication_slot('export', 'pgoutput')");
  const std::string manual = read_file(source_dir() + "/docs/guides/slot-care.md");
  const auto begin = manual.find("```crontab\n") + 11;
  const std::string crontab = manual.substr(begin, manual.find("```", begin) - begin);
  std::filesystem::create_symlink(walcat_program(), folder / "walcat");
  Launch cron = launch();
  cron.environment["HOME"] = folder.path();
  cron.environment["XDG_STATE_HOME"] = "";
  cron.environment["PATH"] = folder.path() + ":/usr/bin:/bin";

  for (const int hour : {1, 2}) {
    app(fmt::format("INSERT INTO t VALUES ({})", hour));
    std::string said;
    for (const std::string_view line : split(trim(crontab), '\n')) {
      if (line.starts_with('#')) continue;
      const std::string_view command = line.substr(line.find("* * * * ") + 8);
      const Outcome outcome = test::run({"sh", "-c", fmt::format("cd && {}", command)}, cron);
      EXPECT_EQ(outcome.status, 0) << line;
      said += outcome.out + outcome.err;
    }
    EXPECT_EQ(count(said, "\n"), hour == 1 && db.major_version() < 17 ? 1U : 0U) << said;
  }
  EXPECT_EQ(jq(".new.id", read_file(folder / "changes.jsonl")), "1 2");
}

}  // namespace
}  // namespace walcat::test
