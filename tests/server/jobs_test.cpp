#include "support/jobs.hpp"

#include "support/metrics.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class Jobs : public ServerTest {
 protected:
  Jobs() { create_slots(); }

  /// Each has about 150 kB.
  void add_transactions(int count) {
    for (int n = 0; n < count; ++n) {
      insert(100, 1500);
      if (n % 5 == 4) db.sql("CHECKPOINT");
    }
  }
  /// Makes the WAL 16 MB longer each time, at little cost.
  void skip_segments(int count, bool with_commits = true) {
    for (int n = 0; n < count; ++n) {
      with_commits ? insert(1) : void(db.sql("CHECKPOINT"));
      db.sql("SELECT pg_switch_wal()");
    }
  }
  Outcome drain(const Words& extra = {}, std::size_t range = 100'000) {
    return test::run(stream(Words{"--drain", "--jobs=3", "-v"} + extra),
                     with_ranges(launch(), range));
  }
  void expect_all_delivered() {
    EXPECT_EQ(difference(output(), expected()), "");
    EXPECT_EQ(unconfirmed(), "");
    EXPECT_EQ(slots(), "reference s");
  }
};

TEST_F(Jobs, HandOverToTheWalsenderNearTheEnd) {
  skip_segments(6);
  Process client{stream({"--jobs=2", "--exactly-once", "-v", "-F1", "-s1"}), launch()};
  client.await_message("streaming initiated");
  EXPECT_GE(ranges_in(client.err()), 3U);
  EXPECT_EQ(slots(), "reference s");
  insert(1);
  await_output(expected());
  EXPECT_THAT(client.stop(), AllOf(exits(0), Not(exits(0, "warning"))));
  expect_all_delivered();
}

TEST_F(Jobs, AreSuggestedOnlyToARunThatStartsFarBehindAndIsNotPlain) {
  skip_segments(66);
  const std::string end = db.wal_end().text();
  EXPECT_THAT(run(walcat({"--start", "-Sreference", "-f-", "-E", end})).err,
              Not(HasSubstr("jobs")));
  EXPECT_EQ(count(run(stream({"--exactly-once", "--drain"})).err, "--jobs=2"), 1U);
  insert(1);
  EXPECT_THAT(run(stream({"--exactly-once", "--drain"})), AllOf(exits(0), Not(exits(0, "jobs"))));
}

TEST_F(Jobs, AreNotUsedForASmallBacklog) {
  add_transactions(2);
  EXPECT_THAT(run(stream({"--jobs=2", "--drain", "-v"})), exits(0, "needs no jobs"));
  expect_all_delivered();
}

TEST_F(Jobs, TakeOverWhenTheWalsenderFallsFarBehind) {
  const Pipe pipe;
  Process client{stream_to("-", {"--jobs=2", "-v", "--stall-timeout=0"}),
                 with_ranges(hurried(pipe.write_end.get()), 2'000'000)};
  client.await_message("streaming initiated");
  // This fills all buffers, so the walsender cannot catch up with what follows.
  insert(12'000, 1500);
  const std::size_t size_of_first = expected().size();
  add_transactions(60);
  skip_segments(2);
  const std::string all = expected();
  std::string read = pipe.read(size_of_first - 2'000'000);
  while (read.size() < all.size() && ranges_in(client.err()) == 0) {
    read += pipe.read(std::min<std::size_t>(100'000, all.size() - read.size()));
    std::this_thread::sleep_for(100ms);
  }
  read += pipe.read(all.size() - read.size());
  EXPECT_THAT(client.stop(), exits(0, "ending the stream, to decode the backlog with jobs"));
  EXPECT_GT(ranges_in(client.err()), 0U);
  EXPECT_EQ(difference(read, all), "");
}

TEST_F(Jobs, WorkOverTlsAndASlowLink) {
  db.use_tls(true);
  add_transactions(5);
  insert(3, 1'000'000);
  Proxy link{db.host()};
  link.delay(50ms);
  const Outcome outcome = drain({"-h", link.host(), "-dsslmode=require dbname=postgres"}, 500'000);
  EXPECT_GT(ranges_in(outcome.err), 1U) << outcome;
  EXPECT_THAT(outcome, AllOf(exits(0), Not(exits(0, "without --jobs"))));
  expect_all_delivered();
}

TEST_F(Jobs, ADrainStillWaitsForItsBackfill) {
  insert(100);
  db.create_slot("copying", "pgoutput");
  skip_segments(4);
  const Outcome outcome = run(stream({"-Scopying", "--drain", "--jobs=2", "-v", "--backfill",
                                      "--exactly-once", "--format=json", "--publication=p"}));
  EXPECT_GT(ranges_in(outcome.err), 0U) << outcome;
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(count(output(), R"({"op":"read")"), 104U);
}

TEST_F(Jobs, APeekLeavesTheSlotWhereItIs) {
  add_transactions(10);
  const Outcome outcome =
      test::run(stream({"--peek", "--jobs=2", "-v"}), with_ranges(launch(), 100'000));
  EXPECT_GT(ranges_in(outcome.err), 10U) << outcome;
  EXPECT_EQ(difference(output(), expected()), "");
  EXPECT_EQ(difference(unconfirmed(), expected()), "");
}

TEST_F(Jobs, WorkForARoleThatMayOnlyReplicateAndLeaveItSomeConnections) {
  db.sql("CREATE ROLE reader LOGIN REPLICATION CONNECTION LIMIT 9");
  db.sql("CREATE ROLE app ROLE reader; ALTER ROLE reader SET role = app");
  add_transactions(5);
  const Outcome outcome = drain({"-Ureader"});
  EXPECT_THAT(outcome, exits(0, "using 2 of 3 jobs: too few connections are free"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("without --jobs")));
  expect_all_delivered();
}

TEST_F(Jobs, AreLeftOutIfTheRoleMayNotCountConnections) {
  db.sql("CREATE ROLE reader LOGIN REPLICATION; REVOKE SELECT ON pg_stat_activity FROM PUBLIC");
  add_transactions(2);
  EXPECT_THAT(drain({"-Ureader"}), exits(0, "without --jobs", "permission denied"));
  expect_all_delivered();
}

TEST_F(Jobs, LeaveATransactionThatWasCutShortToTheWalsenderIfItEndsAfterThem) {
  Proxy link{db.host()};
  const Words end{"-E", Lsn{db.wal_end().value() + 800'000}.text()};
  Process client{stream(Words{"--jobs=2", "-v", "-h", link.host()} + end),
                 with_ranges(launch(), 200'000)};
  client.await_message("streaming initiated");
  link.hold_after(200'000);
  insert(1000, 1000);
  await([&] { return link.holding() && !output().empty(); });
  link.cut();
  const Outcome outcome = client.wait();
  EXPECT_GT(ranges_in(outcome.err), 1U) << outcome;
  EXPECT_EQ(difference(output(), out_of(run(stream_to("-", Words{"-Sreference"} + end)))), "");
}

TEST_F(Jobs, LeaveSomeSlotsFree) {
  db.sql("SELECT pg_create_physical_replication_slot('p' || n) FROM generate_series(1, 14) n");
  add_transactions(3);
  EXPECT_THAT(drain(), exits(0, "using 1 of 3 jobs: too few replication slots are free"));
  db.sql("SELECT pg_create_physical_replication_slot('p0')");
  add_transactions(3);
  EXPECT_THAT(drain(), exits(0, "without --jobs: too few replication slots are free"));
  EXPECT_EQ(difference(output(), expected()), "");
}

TEST_F(Jobs, SayWhyTheyCannotBeUsed) {
  db.create_slot("raw", "pgoutput");
  db.create_slot("unknown", "decoderbufs");
  db.sql("SELECT pg_create_logical_replication_slot('prepared', 'test_decoding', false, true)");
  add_transactions(2);
  const std::map<Words, std::string> cases{
      {{"-Sraw", "--publication=p", "--format=raw"}, "differs from connection to connection"},
      {{"-Sunknown"}, "cannot tell where the transactions of plugin \"decoderbufs\" end"},
      {{"-Sprepared"}, "would not decode prepared transactions"},
      {{"-Sreference", "-ostream-changes=on"}, "with option \"stream-changes\""},
      {{"-oinclude-rewrites"}, "option \"include-rewrites\" has no value"}};
  for (const auto& [words, reason] : cases) {
    std::filesystem::remove(file);
    EXPECT_THAT(drain(words), exits(0, "going on without --jobs: ", reason));
    EXPECT_GT(output().size(), 300'000U);
  }
}

TEST_F(Jobs, PassOnAPluginsWarnings) {
  db.create_slot("json", "wal2json");
  db.sql("CREATE TABLE keyless AS SELECT 1 AS n; DELETE FROM keyless");
  add_transactions(3);
  const Outcome outcome = drain({"-Sjson"});
  EXPECT_GT(ranges_in(outcome.err), 3U);
  EXPECT_EQ(count(outcome.err, "\"keyless\" without primary key"), 1U) << outcome;
}

TEST_F(Jobs, FallBackIfARangeOutgrowsTheTemporaryFiles) {
  db.sql("ALTER DATABASE postgres SET work_mem = '64kB'");
  db.sql("ALTER DATABASE postgres SET temp_file_limit = '600kB'");
  add_transactions(3);
  insert(1000, 1500);
  add_transactions(3);
  EXPECT_THAT(drain({"--exactly-once"}), exits(0, "without --jobs", "temp_file_limit"));
  expect_all_delivered();
}

TEST_F(Jobs, FallBackInAHugeTransaction) {
  Sql other{db.conninfo()};
  other("BEGIN; INSERT INTO t (v) VALUES ('first')");
  skip_segments(16, /*with_commits=*/false);
  other("COMMIT");
  EXPECT_THAT(run(stream({"--drain", "--jobs=2"})), exits(0, "as inside a huge transaction"));
  expect_all_delivered();
}

TEST_F(Jobs, AreNotUsedFarBehindAnOpenTransaction) {
  Sql other{db.conninfo()};
  other("BEGIN; INSERT INTO t (v) VALUES ('first')");
  skip_segments(5);
  EXPECT_EQ(run(stream({"--drain", "--jobs=2"})), silent_success);
  skip_segments(3);
  other("COMMIT");
  EXPECT_THAT(run(stream({"--drain", "--jobs=2"})), exits(0, "without --jobs", "restart_lsn is"));
  expect_all_delivered();
}

/// The jobs are at work, and wait for a reader that has taken the first 2 MB.
class WaitingJobs : public Jobs {
 protected:
  WaitingJobs() {
    add_transactions(20);
    insert(10'000, 1500);  // More than the buffers hold.
    add_transactions(20);
    all = expected();
  }

  void begin(const Words& extra = {}, const std::string& time_limit = {}) {
    Launch how = with_ranges(launch(pipe.write_end.get()), 2'000'000);
    how.environment["WALCAT_TEST_RANGE_TIME"] = time_limit;
    client = std::make_unique<Process>(
        stream_to("-", Words{"--jobs=2", "-v", "--stall-timeout=0"} + extra), how);
    read = pipe.read(4'000'000);
    await([&] { return !sending().empty(); });
  }
  std::string sending(const std::string& what = "pid") {
    return db.sql(fmt::format(
        "SELECT {} FROM pg_stat_activity WHERE wait_event = 'ClientWrite' AND query ~ 'COPY' "
        "ORDER BY query_start LIMIT 1",
        what));
  }
  void expect_the_rest() {
    read += pipe.read(all.size() - read.size());
    EXPECT_EQ(difference(read, all), "");
  }

  Pipe pipe;
  std::unique_ptr<Process> client;
  std::string all;
  std::string read;
};

TEST_F(WaitingJobs, DecodeNoFurtherAndConfirmOnlyWhatWasRead) {
  const Lsn start = db.confirmed("s");
  begin();
  await([&] { return db.confirmed("s") > start; });
  const std::size_t ranges = ranges_in(client->err());
  EXPECT_TRUE(holds_for(500ms, [&] { return ranges_in(client->err()) <= ranges + 1; }));
  client->stop(SIGKILL);
  await([&] { return slots() == "reference s"; });
  EXPECT_EQ(db.sql("SELECT count(*) FROM pg_ls_tmpdir()"), "0");
  const std::string rest = unconfirmed();
  EXPECT_TRUE(all.ends_with(rest));
  EXPECT_GE(read.size() + rest.size(), all.size());
}

TEST_F(WaitingJobs, KeepOtherWalcatsFromTheSlot) {
  begin();
  Launch how = launch();
  how.environment["XDG_STATE_HOME"] = folder.path();
  for (int look = 0; look < 2; ++look) {
    EXPECT_EQ(test::run({walcat_program(), "--prune-slots", "-Ss", "--inactive-for=0"}, how),
              silent_success);
  }
  EXPECT_THAT(run(walcat({"--list-slots", "--format=json"})).out, HasSubstr(R"("active":true)"));
  EXPECT_THAT(run(walcat({"--drop-slot"})), exits(1, "is active"));
  EXPECT_THAT(run(stream({"--drain", "--jobs=2"})), exits(1, "is active"));
  EXPECT_THAT(run(stream({"-n"})), exits(1, "is active"));
  expect_the_rest();
}

TEST_F(WaitingJobs, NoticeAnotherReader) {
  begin({"-n"});
  await([&] {
    return db.sql(
               "DO $$ BEGIN PERFORM pg_replication_slot_advance('s', pg_current_wal_lsn()); "
               "EXCEPTION WHEN object_in_use THEN END $$; SELECT confirmed_flush_lsn = "
               "pg_current_wal_lsn() FROM pg_replication_slots WHERE slot_name = 's'") == "t";
  });
  client->await_message("without --jobs: another reader");
  client->await_message("it was recreated, or read by");
}

TEST_F(WaitingJobs, LeaveATransactionToTheWalsenderIfOneIsEnded) {
  begin();
  sending("pg_terminate_backend(pid)");
  expect_the_rest();
  EXPECT_THAT(client->stop(), exits(0, "without --jobs: could not decode"));
  EXPECT_EQ(slots(), "reference s");
}

TEST_F(WaitingJobs, DoNotHoldBackVacuumForLong) {
  begin({}, "4s");
  client->await_message("has not been delivered in 4s");
  await([&] { return db.active("s") && slots() == "reference s"; });
  expect_the_rest();
}

TEST_F(WaitingJobs, OutlastTheRolesTimeLimitForIdleSessions) {
  db.sql("ALTER ROLE postgres SET idle_session_timeout = '900ms'");
  all = expected();
  begin({"--drain"});
  EXPECT_TRUE(holds_for(2s, [&] { return client->running(); }));
  expect_the_rest();
  EXPECT_THAT(client->wait(), AllOf(exits(0), Not(exits(0, "without --jobs"))));
}

TEST_F(WaitingJobs, ShowInTheMetrics) {
  const Scraper metrics;
  begin({metrics.option()});
  EXPECT_EQ(metrics["jobs"], 2);
  EXPECT_GT(metrics["job_ranges_total"], 0);
  sending("pg_terminate_backend(pid)");
  expect_the_rest();
  EXPECT_EQ(metrics["jobs"], 0);
  EXPECT_EQ(metrics["job_fallbacks_total"], 1);
  EXPECT_EQ(metrics["reconnects_total"], 0);
}

}  // namespace
}  // namespace walcat::test
