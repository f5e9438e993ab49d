// Server 18 tells a plugin of the abort of a subtransaction that it never streamed.
#include <array>

#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class StrayAborts : public DecodingTest {
 protected:
  explicit StrayAborts(int version = 18)
      : DecodingTest(
            {.bin = server_of_version(version), .settings = "logical_decoding_work_mem = 64kB"}) {}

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

TEST_F(StrayAborts, AreAvoidedByEveryModeOfOurOwn) {
  db.create_slot("reference");
  roll_back_then_keep();
  for (const Words& mode : {Words{"--format=json"}, Words{"--exactly-once"}, Words{"--peek"},
                            Words{"--table=t"}, Words{"--rotate-size=1GB"}}) {
    db.copy_slot("reference", "s");
    const std::string path = folder / mode.front();
    EXPECT_EQ(run(stream_to(path, mode + until_now())), silent_success) << mode.front();
    EXPECT_EQ(count(read_file(path), "kept"), 1U) << mode.front();
    db.sql("SELECT pg_drop_replication_slot('s')");
  }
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

TEST_F(StrayAborts, AreWarnedOfWhereTheyCannotBeAvoided) {
  db.create_slot("s");
  EXPECT_THAT(run(stream({"--drain", "-ostream-changes"})),
              exits(0, "test_decoding can crash this server"));
  EXPECT_THAT(run(walcat({"--check"})).out, HasSubstr("advice: on this server, a rolled-back"));
}

TEST_F(StrayAborts, CrashTheServerOnlyTwiceUnderTheOriginalsOptionsAndTheHintGetsPast) {
  db.create_slot("s");
  insert(1);
  roll_back_then_keep();
  const Words command = stream(until_now());
  const Outcome refusal = test::run(command, hurried());
  EXPECT_THAT(refusal, exits(3, "the server has crashed twice while plugin \"test_decoding\""));
  EXPECT_EQ(crashes(), 2U);

  const auto begin = refusal.err.find("PGOPTIONS='") + 11;
  Launch cured = launch();
  cured.environment["PGOPTIONS"] = refusal.err.substr(begin, refusal.err.find('\'', begin) - begin);
  EXPECT_EQ(test::run(command, cured), silent_success);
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

TEST_F(StrayAborts, AreNamedByARunThatEndsAtTheFirstCrash) {
  db.create_slot("s");
  roll_back_then_keep();
  EXPECT_THAT(run(stream({"-n"})), exits(1, "decoding may have crashed the server", "PGOPTIONS"));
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

class Version17 : public StrayAborts {
 protected:
  Version17() : StrayAborts(17) {}
};

TEST_F(Version17, HasNoStrayAborts) {
  db.create_slot("s");
  roll_back_then_keep();
  EXPECT_EQ(run(stream(until_now())), silent_success);
  EXPECT_EQ(count(output(), "kept"), 1U);
}

}  // namespace
}  // namespace walcat::test
