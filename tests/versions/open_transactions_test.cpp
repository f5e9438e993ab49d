// Large transactions, streamed while they are open. WALCAT_SEED and WALCAT_ROUNDS make a different
// or a longer run.
#include <csignal>
#include <filesystem>

#include "support/decoding.hpp"
#include "support/fixture.hpp"
#include "support/interleaving.hpp"
#include "support/jobs.hpp"

namespace walcat::test {
namespace {

constexpr const char* was_streamed = "was streamed while it was open";
constexpr const char* gives_up = "going on without streaming open transactions";

class OpenTransactionsTest : public ServerTest {
 protected:
  explicit OpenTransactionsTest(int version)
      : ServerTest({.bin = version != 0 ? server_of_version(version) : "",
                    .settings = "logical_decoding_work_mem = 64kB\nautovacuum = off"}) {
    interleave(db.conninfo(), seed, 0);
    create_slots("pgoutput");
  }

  /// Returns once it is streaming.
  std::unique_ptr<Process> follow(const Words& extra = {}, const Launch& how = {}) {
    await([&] { return !db.active("s"); });
    Launch with_server = launch();
    with_server.environment.merge(Environment{how.environment});
    auto client =
        std::make_unique<Process>(stream(json + Words{"-v", "-s1", "-F1"} + extra), with_server);
    client->await_message("streaming initiated");
    return client;
  }

  void await_confirmation() {
    const Lsn end = db.wal_end();
    await([&] { return db.confirmed("s") >= end; });
  }

  /// Stops the client once it has everything, and returns its log.
  std::string expect_unstreamed_output(Process& client) {
    await_confirmation();
    const Outcome outcome = client.stop();
    EXPECT_THAT(outcome, exits(0));
    EXPECT_EQ(difference(output(), peek_with_walcat("reference", json)), "");
    return outcome.err;
  }

  static std::string rows(int number) {
    return fmt::format("INSERT INTO t (v) SELECT 'row' FROM generate_series(1, {});", number);
  }

  const Words json{"--publication=everything", "--format=json", "--transactions"};
  unsigned seed = static_cast<unsigned>(setting("WALCAT_SEED", 1));
};

class OpenTransactionsOn : public OpenTransactionsTest, public ::testing::WithParamInterface<int> {
 protected:
  OpenTransactionsOn() : OpenTransactionsTest(GetParam()) {}
};

INSTANTIATE_TEST_SUITE_P(Server, OpenTransactionsOn, ::testing::Values(14, 0, 18, 19),
                         ::testing::PrintToStringParamName());

TEST_P(OpenTransactionsOn, ARandomBacklogGivesTheUnstreamedOutputInEachFormatAndToEachEnd) {
  for (int round = 0; round < setting("WALCAT_ROUNDS", 1) && !HasFailure(); ++round) {
    interleave(db.conninfo(), seed + static_cast<unsigned>(2 * round), 150, /*scale=*/40);
    const Lsn middle{db.wal_end().value() - 30'000};
    interleave(db.conninfo(), seed + static_cast<unsigned>((2 * round) + 1), 100, /*scale=*/40);
    const std::string all = "--publication=everything";
    for (const Words& words :
         std::vector<Words>{json + Words{"--schema-changes", "--drain"},
                            json + Words{"-E", middle.text()},
                            {all, "--format=debezium", "-otopic.prefix=p", "-oschemas.enable=false",
                             "-oprovide.transaction.metadata", "--drain"},
                            {all, "--format=wal2json", "-oinclude-lsn", "--exclude-column=secret",
                             "-E", middle.text()}}) {
      SCOPED_TRACE(fmt::to_string(fmt::join(words, " ")));
      db.copy_slot("reference", "copy");
      const Outcome streamed = run(walcat({"--start", "-Scopy", "-f-", "-v"}) + words);
      await([&] { return !db.active("copy"); });
      db.sql("SELECT pg_drop_replication_slot('copy')");
      db.copy_slot("reference", "copy");
      const Outcome whole =
          run(walcat({"--start", "-Scopy", "-f-", "-v", "--spool-size=0"}) + words);
      await([&] { return !db.active("copy"); });
      db.sql("SELECT pg_drop_replication_slot('copy')");
      EXPECT_EQ(difference(out_of(streamed), out_of(whole)), "");
      EXPECT_THAT(streamed.err, Not(HasSubstr(gives_up)));
      EXPECT_THAT(whole.err, Not(HasSubstr(was_streamed)));
      if (words.back() == "--drain") {
        EXPECT_GT(count(streamed.err, was_streamed), 3U);
      }
    }
    db.sql("SELECT pg_replication_slot_advance('reference', pg_current_wal_lsn())");
  }
}

// The server streams only in a live feed what is rolled back later. After a reconnect it has first
// spilled the transaction's beginning, and then does not tell of the rollback.
TEST_P(OpenTransactionsOn, RolledBackSavepointsLeaveNothingEvenAcrossReconnects) {
  Sql session{db.conninfo()};
  for (const bool reconnects : {false, true}) {
    auto client = follow();
    session("BEGIN; SAVEPOINT a;" + rows(2000));
    await_confirmation();
    session("ROLLBACK; BEGIN; SAVEPOINT a;" + rows(2000) + "SAVEPOINT b;" + rows(1) + "COMMIT");
    client->await_message(was_streamed);
    session("BEGIN;" + rows(5) + "SAVEPOINT a; SAVEPOINT b;" + rows(9000) + "RELEASE b;" +
            rows(9000));
    insert(1);
    await_confirmation();
    if (reconnects) {
      EXPECT_THAT(client->stop(), AllOf(exits(0), Not(exits(0, gives_up))));
      client = follow();
    }
    session(reconnects ? "ROLLBACK TO a;" + rows(1000)
                       : rows(2000) + "ROLLBACK TO a;" + rows(1000));
    session("COMMIT");
    expect_unstreamed_output(*client);
  }
  EXPECT_EQ(count(output(), R"("v":"row")"), 2 * 3006U);
}

TEST_P(OpenTransactionsOn, ARollbackToASavepointHidesNoOtherSessionsDdl) {
  db.sql("CREATE TABLE u (id int)");
  Sql session{db.conninfo()};
  session("BEGIN; SAVEPOINT a;" + rows(10));
  db.sql("ALTER TABLE u ADD c int");
  session(rows(2000) + "ROLLBACK TO a; INSERT INTO u VALUES (1, 42); COMMIT");
  EXPECT_THAT(expect_unstreamed_output(*follow()), HasSubstr(gives_up));
  EXPECT_THAT(output(), HasSubstr(R"("c":42)"));
}

TEST_P(OpenTransactionsOn, ItsOwnDdlHoldsAlthoughOthersCommitBetweenItsBlocks) {
  db.sql("CREATE TABLE u (id int); CREATE PUBLICATION some_tables FOR TABLE t");
  Sql session{db.conninfo()};
  session("BEGIN; SAVEPOINT a; ALTER PUBLICATION some_tables ADD TABLE u; RELEASE a;" + rows(2000));
  db.sql("INSERT INTO u VALUES (-1)");
  session("INSERT INTO u VALUES (-2); COMMIT");
  EXPECT_THAT(run(stream({"--publication=some_tables", "--format=json", "--drain"})),
              exits(0, gives_up));
  EXPECT_THAT(output(), AllOf(HasSubstr(R"("id":-2)"), Not(HasSubstr(R"("id":-1)"))));
}

// The catalog then has no row that tells of the DDL.
TEST_P(OpenTransactionsOn, ItsOwnDdlHoldsAlthoughTheTableIsOutOfThePublicationByNow) {
  db.sql("CREATE TABLE u (id int); CREATE PUBLICATION some_tables FOR TABLE t, u");
  const std::string drop = "ALTER PUBLICATION some_tables DROP TABLE u;";
  Sql session{db.conninfo()};
  for (const bool adds : {false, true}) {
    const std::string slot = adds ? "adding" : "dropping";
    db.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    db.create_slot(slot, "pgoutput");
    session("BEGIN;" + (adds ? "ALTER PUBLICATION some_tables ADD TABLE u;" : drop) + rows(2000));
    db.sql("INSERT INTO u VALUES (-1)");
    session("INSERT INTO u VALUES (-2); COMMIT");
    if (adds) db.sql(drop);
    const std::string lines =
        out_of(run(walcat({"-S", slot, "--publication=some_tables", "--format=json", "--drain"})));
    EXPECT_EQ(count(lines, R"("id":-1)"), adds ? 0U : 1U);
    EXPECT_EQ(count(lines, R"("id":-2)"), adds ? 1U : 0U);
  }
  db.sql("SELECT pg_drop_replication_slot('adding')");
  db.create_slot("s", "pgoutput");
  db.sql(rows(2000));
  EXPECT_THAT(run(stream({"--publication=some_tables", "--format=json", "--drain", "-v"})),
              AllOf(exits(0, was_streamed), Not(exits(0, gives_up))));
}

TEST_P(OpenTransactionsOn, ItsOwnDdlOnWhatShapesAValueHolds) {
  struct Case {
    std::string type;
    std::string ddl;
    std::string value;
    std::string afterwards;
  };
  for (const auto& [type, ddl, value, afterwards] : std::vector<Case>{
           {"x.pair", "ALTER TYPE x.pair DROP ATTRIBUTE a", "(own)"},
           {"x.pair", "ALTER TYPE x.pair ADD ATTRIBUTE c text", "(own,b,c)",
            "DROP TYPE x.pair CASCADE"},
           {"x.r", "ALTER TABLE x.r ADD c text", "(own,b,c)"},
           {"x.nested[]", "ALTER TYPE x.pair DROP ATTRIBUTE a", R"x({"(\"(own)\")"})x"},
           {"x.label", "ALTER TYPE x.label RENAME VALUE '(a,b)' TO 'own'", "own",
            "DROP TYPE x.label CASCADE"},
           {"regclass", "ALTER TABLE x.r RENAME TO own", "x.own"},
           {"text", "ALTER SCHEMA y RENAME TO z", "own", "DROP SCHEMA z CASCADE"}}) {
    SCOPED_TRACE(ddl);
    std::string old_value = type == "regclass" ? "x.r" : "(a,b)";
    if (type.ends_with(']')) old_value = R"x({"(\"(a,b)\")"})x";
    db.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    db.sql(fmt::format(R"(SET client_min_messages = error; DROP SCHEMA IF EXISTS x, y CASCADE;
      CREATE SCHEMA x; CREATE SCHEMA y; CREATE TYPE x.pair AS (a text, b text);
      CREATE TYPE x.nested AS (p x.pair); CREATE TYPE x.label AS ENUM ('(a,b)');
      CREATE TABLE x.r (a text, b text); CREATE TABLE y.u (v {}); INSERT INTO y.u VALUES ('{}'))",
                       type, old_value));
    create_slots("pgoutput");
    Sql session{db.conninfo()};
    session("BEGIN;" + ddl + ";" + rows(2000));
    db.sql("INSERT INTO y.u TABLE y.u");
    const char* const schema = contains(ddl, "SCHEMA") ? "z" : "y";
    session(fmt::format("INSERT INTO {}.u VALUES ('{}'); COMMIT", schema, value));
    if (!afterwards.empty()) db.sql(afterwards);
    const Outcome outcome = run(stream_to("-", json + Words{"--drain"}));
    EXPECT_THAT(outcome.err, HasSubstr(gives_up));
    EXPECT_EQ(jq(R"(select(.table == "u") | .schema + ":" + .new.v)", out_of(outcome)),
              fmt::format("y:{} {}:{}", old_value, schema, value));
  }
}

TEST_P(OpenTransactionsOn, DdlOnWhatItDoesNotUseRaisesNoDoubtForAPlainRole) {
  db.sql(R"(CREATE ROLE plain LOGIN REPLICATION; CREATE SCHEMA gone; DROP SCHEMA gone;
    CREATE SCHEMA other; CREATE TYPE unused AS ENUM ('a'); CREATE TYPE pair AS (a int))");
  db.sql("INSERT INTO shared (mood) VALUES ('sad');" + rows(2000));
  const Words drain = stream(json + Words{"--drain", "-v", "-Uplain"});
  EXPECT_THAT(run(drain), AllOf(exits(0, was_streamed), Not(exits(0, gives_up))));
  db.sql("ALTER ROLE plain SET track_counts = off;" + rows(2000));
  EXPECT_THAT(run(drain), exits(0, gives_up, "track_counts"));
}

class OpenTransactions : public OpenTransactionsTest {
 protected:
  OpenTransactions() : OpenTransactionsTest(18) {}

  Sql session{db.conninfo()};
};

TEST_F(OpenTransactions, TheServerSpillsNothingAndTheSpoolHasNoName) {
  const TempDir scratch;
  const auto client = follow({"--spool-size=1GB"}, {.environment = {{"TMPDIR", scratch.path()}}});
  session("BEGIN;" + rows(20'000));
  insert(1);
  await_confirmation();
  EXPECT_EQ(count(output(), "insert"), 1U);
  const auto count_spools = [&] {
    return std::ranges::count_if(
        std::filesystem::directory_iterator{fmt::format("/proc/{}/fd", client->pid())},
        [&](const auto& entry) {
          std::error_code closed;
          return std::filesystem::read_symlink(entry, closed).native().starts_with(scratch.path());
        });
  };
  EXPECT_EQ(count_spools(), 1);
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
  session("COMMIT");
  await_confirmation();
  EXPECT_EQ(count_spools(), 0);
  EXPECT_EQ(
      db.sql(
          "SELECT (spill_bytes, stream_txns) FROM pg_stat_replication_slots WHERE slot_name = 's'"),
      "(0,1)");
  expect_unstreamed_output(*client);
}

TEST_F(OpenTransactions, WithoutRoomTheyAreNotStreamedForAWhileAndNothingIsLost) {
  const auto client = follow({"--spool-size=200kB", "--no-loop"},
                             {.environment = {{"WALCAT_TEST_SPEEDUP", "100"}}});
  session("BEGIN;" + rows(20'000));
  insert(1);
  client->await_message("more than --spool-size=200");
  session("COMMIT");
  client->await_message("have open transactions streamed again");
  client->await_message("streaming initiated", 3);
  db.sql(rows(2000));
  EXPECT_THAT(expect_unstreamed_output(*client), HasSubstr(was_streamed));
}

TEST_F(OpenTransactions, AFolderInMemoryIsUsedOnlyOnRequestAndOneThatFailsIsLeft) {
  struct Case {
    std::string folder;
    Words options;
    std::string message;
  };
  for (const auto& [place, options, message] :
       std::vector<Case>{{"/dev/shm", {}, "is not on a disk"},
                         {"/dev/shm", {"--spool-size=1MB"}, was_streamed},
                         {"/proc", {}, gives_up}}) {
    const auto client = follow(options, {.environment = {{"TMPDIR", place}}});
    db.sql(rows(2000));
    const std::string log = expect_unstreamed_output(*client);
    EXPECT_THAT(log, HasSubstr(message));
    EXPECT_EQ(contains(log, was_streamed), message == was_streamed);
  }
}

TEST_F(OpenTransactions, AMessageInARolledBackSavepointIsNotDelivered) {
  const auto client = follow();
  session(
      "BEGIN; SELECT pg_logical_emit_message(true, 'p', 'kept'); SAVEPOINT a; "
      "SELECT pg_logical_emit_message(true, 'p', 'undone');" +
      rows(2000));
  await_confirmation();
  session("ROLLBACK TO a;" + rows(1) + "COMMIT");
  expect_unstreamed_output(*client);
  EXPECT_THAT(output(), AllOf(HasSubstr("kept"), Not(HasSubstr("undone"))));
}

TEST_F(OpenTransactions, ARowThatFailsARowFilterButNeverCommitsStopsNothing) {
  db.sql("CREATE PUBLICATION filtered FOR TABLE t WHERE (10 / id < 99)");
  const auto client = start(stream({"--publication=filtered", "--format=json", "--no-loop"}));
  session("BEGIN; INSERT INTO t VALUES (0);" + rows(2000));
  db.wal_end();
  client->await_message(gives_up);
  session("ROLLBACK");
  insert(1);
  await([&] { return count(output(), "insert") == 1; });
  EXPECT_THAT(client->stop(), exits(0));
}

TEST_F(OpenTransactions, AWalsenderThatIsEndedInsideABlockEndsARunWithoutALoop) {
  db.sql("CREATE TABLE u (id int)");
  const auto client = follow({"--no-loop"});
  // The walsender waits for this lock when it first describes the table.
  session("BEGIN;" + rows(2000) + "INSERT INTO u VALUES (1)");
  Sql locker{db.conninfo()};
  await_confirmation();
  locker("BEGIN; LOCK pg_publication_rel, pg_publication");
  session(rows(2000));
  db.wal_end();
  await([&] { return db.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"; });
  db.terminate_walsender("s");
  EXPECT_THAT(client->wait(), AllOf(exits(1, "administrator"), Not(exits(1, gives_up))));
}

TEST_F(OpenTransactions, AnOldDescriptionInOneDoesNotOutliveIt) {
  db.sql("CREATE SCHEMA a; CREATE TABLE a.u (id int PRIMARY KEY)");
  const auto client = follow();
  session("BEGIN; INSERT INTO a.u SELECT generate_series(1, 2000);" + rows(2000));
  await_confirmation();
  db.sql("ALTER SCHEMA a RENAME TO b");
  db.sql("INSERT INTO b.u VALUES (-1)");
  await_confirmation();
  session("COMMIT");
  db.sql("INSERT INTO b.u VALUES (-2)");
  await([&] { return contains(output(), R"("id":-2)"); });
  const std::string lines = output();
  EXPECT_THAT(lines.substr(lines.rfind(R"({"op":"insert")")), HasSubstr(R"("schema":"b")"));
}

TEST_F(OpenTransactions, OneThatIsCutWhileItIsDeliveredGoesOnUnstreamedWithoutARepeat) {
  const Pipe pipe;
  Process client{stream_to("-", json + Words{"-v"}), launch(pipe.write_end.get())};
  client.await_message("streaming initiated");
  session(
      "SELECT pg_replication_origin_session_setup('elsewhere'); BEGIN; CREATE TABLE first (); "
      "SELECT pg_replication_origin_xact_setup('1/2', now());" +
      rows(30'000));
  db.wal_end();
  session("COMMIT");
  std::string lines = pipe.read(1000);
  db.terminate_walsender("s");
  const std::string whole = peek_with_walcat("reference", json);
  client.await_message("disconnected");
  lines += pipe.read(whole.size() - lines.size());
  EXPECT_EQ(difference(lines, whole), "");
  EXPECT_THAT(client.stop(), AllOf(exits(0, was_streamed), Not(exits(0, "come back different"))));
}

TEST_F(OpenTransactions, JobsHandOverInTheMiddleOfOne) {
  session("BEGIN;" + rows(3000));
  for (int small = 0; small < 20; ++small) insert(100);
  db.wal_end();
  const auto client = follow({"--jobs=2"}, with_ranges({}, 50'000));
  session(rows(3000));
  await_confirmation();
  session("COMMIT");
  const std::string log = expect_unstreamed_output(*client);
  EXPECT_GT(ranges_in(log), 0U);
  EXPECT_THAT(log, HasSubstr(was_streamed));
}

}  // namespace
}  // namespace walcat::test
