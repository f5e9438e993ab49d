// WALCAT_SEED and WALCAT_ROUNDS make a different or a longer run.
#include "support/jobs.hpp"

#include <random>

#include "support/interleaving.hpp"

namespace walcat::test {
namespace {

struct Reading {
  std::string plugin;
  Words words;
};

/// Compares what jobs give with what the walsender gives.
class JobsTest : public ServerTest {
 protected:
  explicit JobsTest(int version, const std::string& settings = {})
      : ServerTest(
            {.bin = version != 0 ? server_of_version(version) : "",
             .settings = "logical_decoding_work_mem = 64kB\ntimezone = 'JST-9'\n" + settings}) {
    interleave(db.conninfo(), seed, 0);
    const std::string everything = "--publication=everything";
    readings = {{"test_decoding", {"-oinclude-timestamp"}},
                {"test_decoding", {"-oskip-empty-xacts=1", "--table=shared", "--exactly-once"}},
                {"pgoutput", {everything, "--format=json", "--transactions", "--schema-changes"}},
                {"pgoutput",
                 {everything, "--format=debezium", "-otopic.prefix=p", "-oschemas.enable=false",
                  "-oprovide.transaction.metadata"}},
                {"pgoutput",
                 {everything, "--format=wal2json", "-oinclude-lsn", "--exclude-column=secret"}}};
    if (version != 0) return;
    // In format 1 the plugin's messages depend on what its connection has sent before.
    readings.push_back({"wal2json", {"-oinclude-pk", "-ofilter-msg-prefixes=p"}});
    readings.push_back({"wal2json", {"-oformat-version=2", "-oinclude-lsn=1"}});
  }

  struct Result {
    std::string output;
    std::string log;
  };

  Result read(Cluster& server, const Reading& reading, const Words& extra, std::size_t range) {
    server.copy_slot(reading.plugin, "s");
    const TempDir place;
    const Outcome outcome = test::run(
        walcat({"--start", "-n", "-f", place / "out", "-h", server.host()}) + reading.words + extra,
        with_ranges(launch(), range, static_cast<unsigned>(random() % 1'000'000)));
    EXPECT_THAT(outcome, AllOf(exits(0), Not(exits(0, "without --jobs"))));
    EXPECT_EQ(job_slots(server), "0");
    await([&] { return !server.active("s"); });
    server.sql("SELECT pg_drop_replication_slot('s')");
    return {read_file(place / "out"), outcome.err};
  }

  /// Returns the number of ranges.
  std::size_t compare(Cluster& server, const Reading& reading, const Words& limits,
                      std::size_t range) {
    SCOPED_TRACE(fmt::format("{} {}", fmt::join(reading.words, " "), fmt::join(limits, " ")));
    // The jobs go first, or they could use the catalog snapshots that the walsender has stored.
    const Result joined = read(
        server, reading, limits + Words{"-v", fmt::format("--jobs={}", 1 + (random() % 4))}, range);
    const Result alone = read(server, reading, limits + Words{"--jobs=0"}, range);
    EXPECT_NE(alone.output, "");
    EXPECT_EQ(difference(joined.output, alone.output), "");
    for (const std::string_view line : split(alone.log, '\n')) {
      if (contains(line, "without streaming open transactions")) continue;  // Jobs stream none.
      EXPECT_THAT(joined.log, HasSubstr(line));
    }
    EXPECT_EQ(count(joined.log, "warning"), count(alone.log, "warning")) << joined.log;
    return ranges_in(joined.log);
  }

  void create_slots_of_plugins() {
    for (const Reading& reading : readings) {
      if (db.slot(reading.plugin, "1").empty()) db.create_slot(reading.plugin, reading.plugin);
    }
  }

  unsigned seed = static_cast<unsigned>(setting("WALCAT_SEED", 1));
  std::mt19937 random{seed};
  std::vector<Reading> readings;
};

/// The parameter is the server's version, or 0 for the system's.
class JobsOn : public ::testing::WithParamInterface<int>, public JobsTest {
 protected:
  JobsOn() : JobsTest(GetParam()) { create_slots_of_plugins(); }
};

INSTANTIATE_TEST_SUITE_P(, JobsOn, ::testing::Values(0, 18, 19), [](const auto& test) {
  return test.param != 0 ? std::to_string(test.param) : "System";
});

TEST_P(JobsOn, RangesCutAtRandomGiveTheWalsendersBytes) {
  for (int round = 0; round < setting("WALCAT_ROUNDS", 1); ++round) {
    interleave(db.conninfo(), static_cast<unsigned>(random()), 600);
    for (const Reading& reading : readings)
      EXPECT_GT(compare(db, reading, {"--drain"}, 60'000), 15U);
  }
}

TEST_P(JobsOn, RangesShorterThanARecordDoToo) {
  db.sql(
      "DO $$ BEGIN FOR n IN 1..100 LOOP INSERT INTO shared DEFAULT VALUES; PERFORM "
      "pg_logical_emit_message(false, 'p', repeat('x', n)); COMMIT; END LOOP; END $$");
  EXPECT_GT(compare(db, readings.front(), {"--drain"}, 100), 200U);
}

TEST_P(JobsOn, StartAndEndPositionsMeanWhatTheyMeanToTheWalsender) {
  const std::uint64_t begin = db.wal_end().value();
  interleave(db.conninfo(), seed, 400);
  const std::uint64_t third = (db.wal_end().value() - begin) / 3;
  for (const Reading& reading : readings) {
    const Lsn start{begin + (random() % third)};
    Words limits{"-E", Lsn{begin + (2 * third) + (random() % third)}.text()};
    if (reading.words.back() != "--exactly-once") limits = limits + Words{"-I", start.text()};
    EXPECT_GT(compare(db, reading, limits, 40'000), 3U);
  }
}

class JobsOn19 : public JobsTest {
 protected:
  JobsOn19() : JobsTest(19) {}
};

TEST_F(JobsOn19, AStandbyGivesTheWalsendersBytes) {
  Cluster standby{
      {.bin = server_of_version(19), .settings = "hot_standby_feedback = on", .primary = &db}};
  {
    // A standby creates a slot only once the primary has listed its running transactions.
    const std::jthread lister{[&](const std::stop_token& stop) {
      for (Sql primary{db.conninfo()}; !stop.stop_requested(); std::this_thread::sleep_for(20ms))
        primary("SELECT pg_log_standby_snapshot(); SELECT txid_current()");
    }};
    for (const char* plugin : {"test_decoding", "pgoutput"}) standby.create_slot(plugin, plugin);
  }
  interleave(db.conninfo(), seed, 400);
  const Lsn end = db.wal_end();
  await([&] { return standby.lsn("SELECT pg_last_wal_replay_lsn()") >= end; });
  for (const Reading& reading : readings)
    EXPECT_GT(compare(standby, reading, {"--drain"}, 60'000), 10U);
}

TEST_F(JobsOn19, AFailoverSlotIsNotDecodedBeyondItsStandbys) {
  db.sql("SELECT pg_create_physical_replication_slot('physical', true)");
  db.configure("synchronized_standby_slots = ' Physical '");
  db.sql("SELECT pg_create_logical_replication_slot('s', 'test_decoding', failover => true)");
  db.create_slot("reference");
  insert(2000);
  for (int n = 0; n < 2; ++n) db.sql("SELECT txid_current(); SELECT pg_switch_wal()");
  const std::string replicated = expected();
  db.sql("SELECT pg_replication_slot_advance('physical', pg_current_wal_flush_lsn())");
  insert(2000);

  Process client{stream({"--jobs=2", "-v"}), with_ranges(launch(), 2'000'000)};
  client.await_message("streaming initiated");
  EXPECT_GT(ranges_in(client.err()), 1U);
  await_output(replicated);
  db.sql("SELECT pg_replication_slot_advance('physical', pg_current_wal_flush_lsn())");
  await_output(expected());
}

TEST_F(JobsOn19, APublicationYoungerThanAChangeIsAnErrorAsWithoutJobs) {
  db.create_slot("s", "pgoutput");
  insert(500);
  db.sql("CREATE PUBLICATION young FOR TABLE t");
  insert(500);
  EXPECT_THAT(test::run(stream({"--jobs=2", "--drain", "--format=json", "--publication=young"}),
                        with_ranges(launch(), 50'000)),
              exits(1, "without --jobs", "from a time when its publication did not exist"));
  EXPECT_EQ(output(), "");
  EXPECT_THAT(run(stream({"--peek", "--format=json", "--publication=p"})), exits(0));
  EXPECT_EQ(count(output(), "\n"), 1000U);
}

class JobsAfterDdl : public ::testing::WithParamInterface<int>, public ServerTest {
 protected:
  JobsAfterDdl() : ServerTest({.bin = server_of_version(GetParam())}) {}
};

INSTANTIATE_TEST_SUITE_P(, JobsAfterDdl, ::testing::Values(13, 19),
                         ::testing::PrintToStringParamName());

// After an advance to here, server 13 decodes the table without its new column, for good.
TEST_P(JobsAfterDdl, InASubtransactionKeepTheNewColumn) {
  db.create_slot("s");
  Sql first{db.conninfo()};
  Sql second{db.conninfo()};
  first("BEGIN; SELECT txid_current()");
  db.sql("BEGIN; SAVEPOINT a; ALTER TABLE t ADD c int DEFAULT 7; COMMIT");
  db.sql("CHECKPOINT");
  second("BEGIN; INSERT INTO t (v) VALUES ('x')");
  first("COMMIT");
  db.sql("CHECKPOINT");
  insert(300);
  second("COMMIT");

  const Outcome outcome = test::run(stream({"--jobs=8", "--drain"}), with_ranges(launch(), 4000));
  EXPECT_EQ(count(output(), "c[integer]:7"), 301U);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(contains(outcome.err, "without --jobs: it needs PostgreSQL 14.18"), GetParam() == 13);
}

}  // namespace
}  // namespace walcat::test
