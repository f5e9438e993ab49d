// Servers 18.0 to 18.6 tell a plugin of the abort of a subtransaction that they never streamed.
#include <array>

#include "support/decoding.hpp"
#include "support/jobs.hpp"

namespace walcat::test {
namespace {

class StrayAborts : public DecodingTest {
 protected:
  explicit StrayAborts(const std::string& release = "18")
      : DecodingTest(
            {.bin = server_of_release(release), .settings = "logical_decoding_work_mem = 64kB"}) {}

  static std::string doomed_rows(int rows) {
    return fmt::format(
        "SAVEPOINT a; INSERT INTO t (v) VALUES ('x'); RELEASE a; "
        "INSERT INTO t (v) SELECT repeat('x', 1000) FROM generate_series(1, {})",
        rows);
  }
  void roll_back(int rows = 200) { db.sql("BEGIN; " + doomed_rows(rows) + "; ROLLBACK"); }
  void roll_back_then_keep(int rows = 200) {
    roll_back(rows);
    db.sql("INSERT INTO t (v) VALUES ('kept')");
  }
  std::array<std::jthread, 3> keep_rolling_back() {
    const auto roll_back_until = [this](const std::stop_token& stop) {
      Sql session{db.conninfo()};
      try {
        while (!stop.stop_requested())
          session("BEGIN; SELECT txid_current(), pg_sleep(0.02); " + doomed_rows(100) +
                  "; ROLLBACK");
      } catch (const std::runtime_error& error) {
        ADD_FAILURE() << error.what();
      }
    };
    return {std::jthread{roll_back_until}, std::jthread{roll_back_until},
            std::jthread{roll_back_until}};
  }
  std::size_t crashes() const { return count(db.log(), "was terminated by signal 11"); }
};

TEST_F(StrayAborts, DoNotStopEitherFormatUnderDefaultSettings) {
  db.configure("logical_decoding_work_mem = 64MB");
  create_slots("pgoutput");
  roll_back_then_keep(80'000);
  EXPECT_THAT(peek_with_walcat("s", {"--publication=p"}), StartsWith("A"));
  EXPECT_EQ(jq(".change[].columnvalues[1]",
               peek_with_walcat("s", {"--publication=p", "--format=wal2json"})),
            "kept");
  EXPECT_EQ(jq(".new.v", json()), "kept");
}

TEST_F(StrayAborts, PassThroughRawOutputAndOpenNoTransaction) {
  create_slots("pgoutput");
  roll_back_then_keep();
  roll_back();
  db.sql("CHECKPOINT");
  const Lsn end = db.wal_end();
  const Words options = plugin_options({"proto_version=1", "publication_names=p"});
  const auto client = start(stream(Words{"-s1", "-F1"} + options));
  await([&] { return db.confirmed("s") >= end; });
  EXPECT_EQ(client->stop(), silent_success);
  EXPECT_EQ(output(), must_run(Words{original_program(), "-dpostgres", "-Sreference", "--start",
                                     "-f-", "-E", end.text()} +
                                   options,
                               launch()));
  EXPECT_EQ(count(output(), "kept"), 1U);
}

TEST_F(StrayAborts, DoNotEndAWatch) {
  Process client{{walcat_program(), "-dpostgres", "--watch"}, launch()};
  client.await_message("watching for changes");
  roll_back_then_keep();
  await([&] { return contains(client.out(), "v='kept'") || !client.running(); });
  EXPECT_THAT(client.stop(), exits(0));
  EXPECT_EQ(crashes(), 0U);
}

TEST_F(StrayAborts, AreAvoidedByEveryCommandLine) {
  db.sql(
      "CREATE ROLE plain LOGIN REPLICATION; CREATE ROLE blind LOGIN REPLICATION; "
      "REVOKE SELECT ON pg_settings FROM PUBLIC; GRANT SELECT ON pg_settings TO plain; "
      "ALTER ROLE plain SET debug_logical_replication_streaming = buffered");
  for (const char* plugin : {"test_decoding", "pgoutput"}) db.create_slot(plugin, plugin);
  roll_back_then_keep();
  const auto read_copy_of = [&](const std::string& slot, const Words& mode) {
    SCOPED_TRACE(mode.back());
    db.copy_slot(slot, "s");
    const TempDir own;
    const Outcome outcome = test::run(stream_to(own / "out", Words{"-n"} + mode + until_now()),
                                      with_ranges(launch(), 100'000));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(count(read_file(own / "out"), "kept"), 1U);
    db.sql("SELECT pg_drop_replication_slot('s')");
    return outcome.err;
  };
  for (const Words& mode : std::vector<Words>{{"-Upostgres"},
                                              {"-Uplain"},
                                              {"-Ublind"},
                                              {"--format=json"},
                                              {"--exactly-once"},
                                              {"--peek"},
                                              {"--table=t"}})
    EXPECT_EQ(read_copy_of("test_decoding", mode), "");
  EXPECT_GT(ranges_in(read_copy_of("test_decoding", {"-v", "-Uplain", "--jobs=2"})), 1U);
  EXPECT_THAT(read_copy_of("test_decoding", {"-ostream-changes"}),
              HasSubstr("ignoring option \"stream-changes\""));
  const Words publication = plugin_options({"proto_version=4", "publication_names=p"});
  for (const char* option : {"-obinary=on", "-ostreaming=on", "-ostreaming=parallel"})
    EXPECT_EQ(read_copy_of("pgoutput", publication + Words{option}), "");
  EXPECT_EQ(crashes(), 0U);
}

TEST_F(StrayAborts, AreAvoidedWhileASlotIsCreated) {
  const auto writers = keep_rolling_back();
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    const std::string plugin = round % 2 == 0 ? "-Ptest_decoding" : "-Ppgoutput";
    EXPECT_EQ(run(walcat({"--create-slot", plugin})), silent_success);
    EXPECT_EQ(run(walcat({"--drop-slot"})), silent_success);
    EXPECT_EQ(run({walcat_program(), "--check", plugin}).status, 0);
  }
  EXPECT_EQ(crashes(), 0U);
}

TEST_F(StrayAborts, AreAvoidedWhileASnapshotOrABackfillCreatesItsSlot) {
  db.sql(
      "CREATE TABLE keyless AS SELECT 1 AS n; ALTER TABLE keyless REPLICA IDENTITY FULL; CREATE "
      "PUBLICATION few FOR TABLE keyless");
  const auto writers = keep_rolling_back();
  for (int round = 0; round < 8 && !HasFailure(); ++round) {
    const Outcome outcome =
        run(walcat({"--create-slot", "--temporary", "--start", "--drain", "--format=json",
                    "--publication=few", round % 2 == 0 ? "--snapshot" : "--backfill"}));
    EXPECT_THAT(outcome, exits(0));
    EXPECT_EQ(count(outcome.out, R"("op":"read")"), 1U);
  }
  EXPECT_EQ(crashes(), 0U);
}

TEST_F(StrayAborts, CostAStreamOfPgoutputNothingAfterItsSnapshot) {
  const auto client =
      start(stream({"--create-slot", "--snapshot", "--format=json", "--publication=p"}));
  insert(1);
  await([&] { return contains(output(), "snapshot_end") && db.active("s"); });
  insert(1);
  await([&] {
    return contains(output(), R"("id":2)") &&
           db.sql("SELECT total_txns > 0 FROM pg_stat_replication_slots") == "t";
  });
  EXPECT_EQ(db.sql("SELECT spill_txns FROM pg_stat_replication_slots"), "0");
}

TEST_F(StrayAborts, CrashTheServerOnlyTwiceIfTheProtectionIsDeclined) {
  db.create_slot("s");
  EXPECT_THAT(run(walcat({"--check"})).out, HasSubstr("advice: on this server, a rolled-back"));
  insert(1);
  roll_back_then_keep();
  const Words command = stream(until_now());
  Launch declining = hurried();
  declining.environment["PGOPTIONS"] = "-c debug_logical_replication_streaming=buffered";
  EXPECT_THAT(test::run(command, declining),
              exits(3, "the server has crashed twice while plugin \"test_decoding\"",
                    "leave debug_logical_replication_streaming to walcat"));
  EXPECT_EQ(crashes(), 2U);

  EXPECT_EQ(run(command), silent_success);
  EXPECT_EQ(count(output(), "kept"), 1U);
  EXPECT_EQ(crashes(), 2U);
}

TEST_F(StrayAborts, AreNotTheOnlyCrashThatEndsARun) {
  // Printing a value of this type follows a wild pointer.
  db.sql(R"(CREATE TYPE wild;
      CREATE FUNCTION wild_in(cstring) RETURNS wild LANGUAGE internal STRICT AS 'int4in';
      CREATE FUNCTION wild_out(wild) RETURNS cstring LANGUAGE internal STRICT AS 'textout';
      CREATE TYPE wild (input = wild_in, output = wild_out, like = int4); CREATE TABLE fatal (v wild))");
  db.create_slot("s", "pgoutput");
  db.sql(
      "INSERT INTO t (v) SELECT repeat('x', 1000) FROM generate_series(1, 20000); INSERT INTO "
      "fatal VALUES ('8')");
  EXPECT_THAT(test::run(stream({"--format=json", "--publication=everything"}), hurried()),
              exits(3, "has crashed twice", "Update the server or the plugin"));
  EXPECT_EQ(crashes(), 2U);
}

TEST_F(StrayAborts, AreNotBlamedForCrashesThatTheStreamGetsPast) {
  db.create_slot("s");
  Process client{stream(), hurried()};
  for (std::size_t round = 1; round <= 3; ++round) {
    Sql session{db.conninfo()};
    session("INSERT INTO t (v) VALUES ('x')");
    await([&] { return count(output(), "COMMIT") == round; });
    ::kill(std::stoi(session("SELECT pg_backend_pid()")), SIGKILL);
    client.await_message("the server has recovered from a crash", round);
  }
  EXPECT_THAT(client.stop(), exits(0));
}

class SoundRelease : public ::testing::WithParamInterface<std::string>, public StrayAborts {
 protected:
  SoundRelease() : StrayAborts(GetParam()) {}
};

INSTANTIATE_TEST_SUITE_P(, SoundRelease, ::testing::Values("17", "18.7", "19"));

TEST_P(SoundRelease, SurvivesWithoutProtection) {
  db.configure("log_statement = all");
  {
    const auto writers = keep_rolling_back();
    for (const char* plugin : {"-Ptest_decoding", "-Ppgoutput", "-Ptest_decoding", "-Ppgoutput"}) {
      EXPECT_EQ(run(walcat({"--create-slot", plugin})), silent_success);
      EXPECT_EQ(run(walcat({"--drop-slot"})), silent_success);
    }
  }
  db.create_slot("s");
  roll_back_then_keep();
  EXPECT_EQ(run(stream({"--drain", "--format=json"})), silent_success);
  roll_back_then_keep();
  EXPECT_EQ(run(stream({"--drain", "-ostream-changes"})), silent_success);
  EXPECT_EQ(count(output(), "kept"), 2U);
  EXPECT_THAT(run(walcat({"--check"})).out, AllOf(StartsWith("OK"), Not(HasSubstr("rolled-back"))));
  EXPECT_THAT(db.log(), Not(HasSubstr("debug_logical_replication_streaming")));
}

}  // namespace
}  // namespace walcat::test
