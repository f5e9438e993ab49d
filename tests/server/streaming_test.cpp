#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "support/fixture.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

class Streaming : public ServerTest {
 protected:
  Streaming() { create_slots(); }
};

TEST_F(Streaming, AppendsToTheFileAndFreesTheSlotAtEndpos) {
  write_file(file, "earlier\n");
  insert(3);
  EXPECT_EQ(run(stream(until_now())), silent_success);
  EXPECT_FALSE(db.active("s"));
  EXPECT_EQ(output(), "earlier\n" + expected());
  EXPECT_EQ(std::distance(fs::directory_iterator{folder.path()}, {}), 1);
}

TEST_F(Streaming, FreesTheSlotAtAnEndposInsideALargeTransaction) {
  insert(1);
  const Lsn first = db.wal_end();
  insert(100'000);
  EXPECT_EQ(run(stream({"-E", Lsn{first.value() + 1000}.text()})), silent_success);
  EXPECT_FALSE(db.active("s"));
  EXPECT_GE(db.confirmed("s"), first);
  EXPECT_EQ(count(peek("s"), "INSERT"), 100'000U);
}

TEST_F(Streaming, CreatesTheFileOnlyOnceStreamingHasBegun) {
  EXPECT_THAT(run(stream({"-n", "-S", "absent"})), exits(1, "\nwalcat: error: disconnected\n"));
  EXPECT_FALSE(fs::exists(file));
  EXPECT_EQ(run(stream({"-E", "0/1"})), silent_success);
  EXPECT_EQ(fs::status(file).permissions(), fs::perms{0600});
}

TEST_F(Streaming, LetsTheGroupReadIfTheServerDoes) {
  db.stop();
  fs::permissions(db.data_dir(), fs::perms{0750});
  db.start();
  Launch strict = launch();
  strict.prepare = [] { ::umask(0077); };
  EXPECT_EQ(test::run(stream({"-E", "0/1"}), strict), silent_success);
  EXPECT_EQ(fs::status(file).permissions(), fs::perms{0640});
}

TEST_F(Streaming, SaysWhatTheOriginalSaysWhenVerbose) {
  insert(1);
  const std::string end = db.wal_end().text();
  EXPECT_THAT(
      run(stream({"-v", "-E", end})).err,
      AllOf(StartsWith("walcat: starting log streaming at 0/0 (slot s)\n"
                       "walcat: streaming initiated\n"),
            EndsWith(fmt::format("walcat: confirming write up to {0}, flush to {0} (slot s)\n"
                                 "walcat: end position {0} reached by WAL record at {0}\n",
                                 end))));
  EXPECT_THAT(run(stream({"-v", "-E", "0/1"})).err,
              EndsWith("walcat: end position 0/1 reached by keepalive\n"));
}

TEST_F(Streaming, DeliversALoneCommitWithoutAnyTimer) {
  const auto client = start(stream({"-s", "0", "-F", "0"}));
  for (const int rows : {1, 5000, 1}) {
    insert(rows);
    await_output(expected());
  }
}

TEST_F(Streaming, ConfirmsPeriodicallyWithOrWithoutSyncs) {
  for (const auto& [path, fsync] : {std::pair{file, "1"}, {file, "0"}, {"/dev/null", "3600"}}) {
    const auto client = start(stream_to(path, {"-s", "1", "-F", fsync}));
    insert(1);
    const Lsn end = db.wal_end();
    await([&] { return db.confirmed("s") >= end; });
    EXPECT_EQ(client->stop(), silent_success);
  }
}

TEST_F(Streaming, ReportsAsWrittenButNotAsFlushedWhatIsNotSynced) {
  // Standard output is a regular file here.
  const auto client = start(stream_to("-", {"-s", "1", "-F", "3600"}));
  insert(1);
  const Lsn end = db.wal_end();
  await([&] { return db.lsn("SELECT write_lsn FROM pg_stat_replication") >= end; });
  EXPECT_LT(db.confirmed("s"), end);
}

TEST_F(Streaming, WithoutPeriodicStatusAnswersOnlyWhenAsked) {
  const auto client = start(stream({"-s", "0", "-F", "1"}));
  insert(1);
  const Lsn end = db.wal_end();
  EXPECT_TRUE(holds_for(2s, [&] { return db.confirmed("s") < end; }));
  db.sql("ALTER SYSTEM SET wal_sender_timeout = '10s'");
  db.sql("SELECT pg_reload_conf()");
  await([&] { return db.confirmed("s") >= end; });
  EXPECT_EQ(client->stop(), silent_success);
}

TEST_F(Streaming, SyncsTheFileAndItsDirectoryBeforeItConfirms) {
  insert(1);
  ASSERT_EQ(run_traced({"-e", "trace=fsync,sendto"}, stream(until_now())), silent_success);
  const std::string calls = read_file(folder / "trace");
  const auto confirmation = calls.rfind(R"("d\0\0\0&r)");
  ASSERT_NE(confirmation, std::string::npos) << calls;
  EXPECT_LT(calls.find(fmt::format("<{}>", file)), confirmation) << calls;
  EXPECT_LT(calls.find(fmt::format("<{}>", folder.path())), confirmation) << calls;
}

TEST_F(Streaming, AnIdleSlotAdvancesWhileOtherDatabasesWrite) {
  const auto client = start(stream({"-s", "1", "-F", "1"}));
  Sql{db.conninfo() + " dbname=template1"}("CREATE TABLE elsewhere AS SELECT 1");
  const Lsn end = db.wal_end();
  await([&] { return db.confirmed("s") >= end; });
  EXPECT_EQ(output(), "");
}

TEST_F(Streaming, AMessageWithoutBeginOrCommitDoesNotHoldTheSlotBack) {
  const auto client = start(stream({"-s", "1", "-F", "1", "-o", "skip-empty-xacts=1"}));
  db.sql("INSERT INTO t (v) VALUES (''); DELETE FROM t");
  db.sql("SELECT pg_logical_emit_message(true, 'p', 'alone')");
  await([&] { return contains(output(), "alone"); });
  const Lsn end = db.wal_end();
  await([&] { return db.confirmed("s") >= end; });
}

TEST_F(Streaming, AFastShutdownIsNotHeldUp) {
  const Pipe pipe;
  for (const Words& how : {Words{"-s", "0", "-F", "0"}, Words{"-s", "3600", "-F", "3600"},
                           Words{"-s", "0", "-F", "3600", "--exactly-once"},
                           Words{"-s", "0", "-F", "3600", "-f", "-"}}) {
    const auto client = start(stream(how + Words{"-n", "-v"}), pipe.write_end.get());
    client->await_message("streaming initiated");
    insert(1);
    Process& server = db.begin_stop(SIGINT);
    await([&] { return pipe.read(std::string::npos, 0s), !server.running(); }, 20s);
    EXPECT_THAT(client->wait(), exits(1, "walcat: error: disconnected\n"));
    db.start();
  }
}

TEST_F(Streaming, QuotesInOptionsReachThePluginAsTyped) {
  EXPECT_THAT(run(stream({"-n", "-o", R"(a'b=c='d"\)"})),
              exits(1, R"(option "a'b" = "c='d"\" is unknown)"));
  EXPECT_THAT(run(stream({"-n", "-o", "bare"})), exits(1, R"-("bare" = "(null)")-"));
  EXPECT_THAT(run(stream({"-n", "-o", "empty="})), exits(1, R"("empty" = "")"));
}

TEST_F(Streaming, ServerNoticesPassThrough) {
  db.create_slot("json", "wal2json");
  db.sql("CREATE TABLE keyless AS SELECT 1 AS n");
  db.sql("DELETE FROM keyless");
  EXPECT_THAT(run(stream(Words{"-S", "json"} + until_now())).err,
              StartsWith("WARNING:  table \"keyless\" without primary key"));
}

TEST_F(Streaming, SighupReopensARenamedFile) {
  const auto client = start(stream());
  insert(1);
  await_output(expected());
  fs::rename(file, file + ".1");
  client->signal(SIGHUP);
  await([&] { return fs::exists(file); });
  insert(2);
  await([&] { return read_generations(file) == expected(); });
  EXPECT_EQ(count(output(), "INSERT"), 2U);
  EXPECT_EQ(client->stop(), silent_success);
}

TEST_F(Streaming, ClosedStandardOutputIsAClearError) {
  insert(1);
  Launch closed = launch();
  closed.prepare = [] { ::close(STDOUT_FILENO); };
  EXPECT_THAT(test::run(stream_to("-"), closed), exits(1, "error: standard output is closed"));
  closed.prepare = [] { ::close_range(0, 2, 0); };
  EXPECT_EQ(test::run(stream(Words{"-v"} + until_now()), closed).status, 0);
  EXPECT_EQ(output(), expected());
}

TEST_F(Streaming, WaitsForANonBlockingPipeOrSocket) {
  insert(20'000);
  const std::string all = expected();
  std::array<int, 2> ends{};
  for (const bool is_socket : {false, true}) {
    ASSERT_EQ(is_socket ? ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) : ::pipe(ends.data()),
              0);
    const Descriptor reader{ends[0]};
    const Descriptor writer{ends[1]};
    ::fcntl(writer.get(), F_SETFL, O_NONBLOCK);
    db.copy_slot("s", "copy");
    Process client{stream_to("-", Words{"-S", "copy"} + until_now()), launch(writer.get())};
    EXPECT_TRUE(holds_for(1s, [&] { return client.running(); }));
    EXPECT_EQ(difference(read_from(reader.get(), all.size()), all), "");
    EXPECT_EQ(client.wait(), silent_success);
    db.sql("SELECT pg_drop_replication_slot('copy')");
  }
}

}  // namespace
}  // namespace walcat::test
