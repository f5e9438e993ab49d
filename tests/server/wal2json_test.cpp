// --format=wal2json from pgoutput, beside the real plugin.
#include <regex>

#include "support/decoding.hpp"
#include "support/proxy.hpp"
#include "support/random_tables.hpp"

namespace walcat::test {
namespace {

class Wal2json : public DecodingTest, public ::testing::WithParamInterface<int> {
 protected:
  /// After the DDL, because pgoutput does not send the empty transactions that it makes.
  void begin() {
    db.create_slot("base", "pgoutput");
    db.create_slot("real", "wal2json");
  }

  static Words versioned(const Words& options) {
    return Words{fmt::format("format-version={}", GetParam())} + options;
  }

  Outcome read_copy(const std::string& slot, const Words& words) {
    db.slot("s", "pg_drop_replication_slot(slot_name)");
    db.copy_slot(slot, "s");
    return run(stream_to("-", Words{"-n"} + until_now() + source() + words));
  }

  std::string ours(const Words& options, const Words& extra = {}) {
    const Outcome outcome =
        read_copy("base", Words{"--format=wal2json"} + plugin_options(versioned(options)) + extra);
    EXPECT_THAT(outcome, exits(0));
    return outcome.out;
  }

  std::string theirs(const Words& options) {
    return out_of(read_copy("real", plugin_options(versioned(options))));
  }

  void compare(const Words& options) {
    EXPECT_EQ(difference(ours(options), theirs(options)), "") << ::testing::PrintToString(options);
  }

  void make_history() {
    db.sql(R"(
      CREATE DOMAIN price AS numeric(8, 2); CREATE DOMAIN flag AS bool; CREATE TYPE "Mood" AS ENUM ('ok');
      CREATE SCHEMA "s p";
      CREATE TABLE "s p"."a.b" (gone int, id bigint, n price NOT NULL DEFAULT 1, f flag, m "Mood"[],
        c "char", s varchar(9) DEFAULT 'x', PRIMARY KEY (n, id));
      ALTER TABLE "s p"."a.b" DROP gone;
      CREATE TABLE whole (id int PRIMARY KEY, v text, w text); ALTER TABLE whole REPLICA IDENTITY FULL;
      CREATE TABLE indexed (id int PRIMARY KEY, u int NOT NULL UNIQUE);
      ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_u_key;
      CREATE TABLE log (v float8);
      ALTER TABLE t ALTER v SET STORAGE EXTERNAL; ALTER TABLE whole ALTER v SET STORAGE EXTERNAL;
      SELECT pg_replication_origin_create('one'), pg_replication_origin_create('two');
      ALTER DATABASE postgres SET TimeZone = 'America/St_Johns')");
    begin();
    db.sql("SELECT pg_logical_emit_message(false, 'alone', 'by itself')");
    db.sql(
        R"(INSERT INTO "s p"."a.b" VALUES (1, 2.5, true, '{ok}', 'c', NULL); UPDATE "s p"."a.b" SET id = 2;
              UPDATE "s p"."a.b" SET s = 'y'; DELETE FROM "s p"."a.b")");
    insert(1, 3000);
    db.sql(
        "UPDATE t SET id = id; UPDATE t SET id = 7; SELECT pg_logical_emit_message(true, 'note', "
        "'a\\000b'::bytea)");
    db.sql(
        "INSERT INTO whole VALUES (1, repeat('x', 3000)); UPDATE whole SET w = 'w'; DELETE FROM "
        "whole");
    db.sql(
        "INSERT INTO indexed VALUES (1, 2); UPDATE indexed SET id = 3; UPDATE indexed SET u = 4; "
        "DELETE FROM indexed");
    db.sql("TRUNCATE t, log");
    for (const char* origin : {"one", "two"}) {
      Sql replayer{db.conninfo()};
      replayer(fmt::format("SELECT pg_replication_origin_session_setup('{}')", origin));
      replayer(
          "SELECT pg_replication_origin_xact_setup('1/1', '2021-07-01 12:00:00.120+00');"
          "INSERT INTO log VALUES ('NaN'), ('-Infinity'), (1e100)");
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Format, Wal2json, ::testing::Values(1, 2),
                         ::testing::PrintToStringParamName());

Words flags() {
  return {"include-xids=1",
          "include-timestamp=on",
          "include-schemas=false",
          "include-types=0",
          "include-typmod=0",
          "include-type-oids=1",
          "include-domain-data-type=1",
          "include-column-positions=1",
          "include-origin=1",
          "include-not-null=1",
          "include-default=1",
          "include-pk=1",
          "include-lsn=1",
          "include-transaction=0",
          "pretty-print=1",
          "write-in-chunks=1"};
}

TEST_P(Wal2json, EachOptionGivesThePluginsBytes) {
  make_history();
  ASSERT_THAT(ours({}),
              AllOf(HasSubstr("by itself"), HasSubstr("public.price"), HasSubstr("1e+100")));
  for (const std::string& option :
       flags() + Words{"filter-origins=2", "filter-origins= 1 , 2", "filter-tables=public.t, *.log",
                       R"(add-tables=s\ p.a\.b,public.whole)", "add-tables=public.*",
                       "add-tables=", "filter-msg-prefixes=note", "add-msg-prefixes=note,x",
                       "actions=update, truncate"}) {
    compare({option});
  }
}

TEST_P(Wal2json, RandomSetsOfOptionsGiveThePluginsBytes) {
  make_history();
  std::uint32_t bits = 0xFFFFU * static_cast<std::uint32_t>(setting("WALCAT_SEED", 1));
  for (int round = 0; round < 25;
       ++round, bits = ((bits * 1664525U) + 1013904223U) ^ (bits >> 13U)) {
    Words options;
    for (std::uint32_t bit = 1; const std::string& flag : flags()) {
      if ((bits & std::exchange(bit, bit * 2)) != 0) options.push_back(flag);
    }
    compare(options);
  }
}

TEST_P(Wal2json, RandomTablesGiveThePluginsBytesUnderAnySettings) {
  RandomTables tables{db, 6, RandomTables::OwnTypes::domains};
  begin();
  tables.insert(20);
  tables.alter_rows();
  compare({});
  db.configure("DateStyle = German\nTimeZone = 'Asia/Kolkata'");
  compare({"include-domain-data-type=1", "include-type-oids=1", "include-timestamp=1"});
  compare({"include-domain-data-type=1", "include-typmod=0"});
}

// Debian's plugin is older than this option.
TEST_P(Wal2json, NumericDataTypesAsStringQuotesEveryNumber) {
  db.sql("CREATE TABLE n (a int2, b float8, c numeric, d oid, e bool)");
  begin();
  db.sql("INSERT INTO n VALUES (1, '-Infinity', 'NaN', 4, true)");
  EXPECT_EQ(jq(".change[0].columnvalues // (.columns // empty | map(.value))",
               ours({"numeric-data-types-as-string"})),
            R"(["1","-Infinity","NaN","4",true])");
}

TEST_P(Wal2json, IsValidJsonWhereThePluginsIsNot) {
  db.sql(
      R"(CREATE SCHEMA "S"; CREATE TYPE "S".e AS ENUM ('a'); CREATE TABLE q (e "S".e, d text DEFAULT '"'))");
  begin();
  db.sql("INSERT INTO q VALUES ('a'), ('a')");
  db.sql("SELECT pg_logical_emit_message(false, 'p', '\\xff'::bytea)");
  insert(1);
  EXPECT_THAT(jq(".. | strings", ours({"include-default"})),
              AllOf(HasSubstr(R"("S".e)"), HasSubstr(R"('"'::text)"), HasSubstr("p �")));
}

TEST_P(Wal2json, ATableAndItsTypesMayBeGone) {
  db.sql("CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE g (id int PRIMARY KEY, m mood)");
  begin();
  db.sql("INSERT INTO g VALUES (1, 'ok')");
  const Words options{"include-pk=1", "include-column-positions=1"};
  const std::string expected = theirs(options);
  db.sql("DROP TABLE g; DROP TYPE mood");
  EXPECT_EQ(ours(options), expected);
}

TEST_P(Wal2json, ALargeTransactionSurvivesACutWithOrWithoutTheSpool) {
  begin();
  insert(30'000, 100);
  insert(1);
  for (const Words& options : {Words{}, Words{"include-lsn=1"}}) {
    const std::string expected = theirs(options);
    db.slot("s", "pg_drop_replication_slot(slot_name)");
    db.copy_slot("base", "s");
    write_file(file, "");
    Proxy proxy{db.host()};
    proxy.hold_after(3'000'000);
    const auto client = start(stream(Words{"-h", proxy.host(), "--format=wal2json"} + source() +
                                     until_now() + plugin_options(versioned(options))));
    await([&] { return proxy.holding(); });
    proxy.cut();
    EXPECT_THAT(client->wait(), exits(0, "waiting 5 seconds"));
    EXPECT_EQ(difference(output(), expected), "");
  }
}

TEST_P(Wal2json, AStopWhileTheSpoolEmptiesIntoAStalledPipeConfirmsNothing) {
  begin();
  insert(30'000, 100);
  db.copy_slot("base", "s");
  const Lsn before = db.confirmed("s");
  Pipe pipe;
  const Words options =
      source() + Words{"--format=wal2json"} + plugin_options(versioned({"include-lsn"}));
  const auto client = start(stream_to("-", options), pipe.write_end.get());
  pipe.write_end = {};
  await([&] { return pipe.unread() > 0; });
  client->signal(SIGINT);
  client->signal(SIGTERM);
  EXPECT_THAT(client->wait(), exits(0, "stopped inside a transaction"));
  EXPECT_THAT(pipe.read(), EndsWith("\n"));
  EXPECT_LT(db.confirmed("s").value(), before.value() + 100'000);
}

TEST_P(Wal2json, ASpoolThatCannotBeWrittenIsAnErrorAndLosesNothing) {
  begin();
  insert(30'000, 100);
  db.copy_slot("base", "s");
  Launch without_room = launch();
  without_room.environment["TMPDIR"] = folder / "absent";
  const Words command = stream(source() + Words{"--format=wal2json"} + until_now()) +
                        plugin_options(versioned({"include-lsn"}));
  EXPECT_THAT(test::run(command, without_room), exits(1, "temporary file", "hint: Set TMPDIR"));
  EXPECT_EQ(run(command), silent_success);
  EXPECT_EQ(difference(output(), theirs({"include-lsn"})), "");
}

TEST_P(Wal2json, PassesThroughOnThePluginsOwnSlotAndRefusesWhatItCannotHonour) {
  begin();
  insert(2);
  EXPECT_EQ(read_copy("real", Words{"--format=wal2json"} + plugin_options(versioned({}))).out,
            peek("real", versioned({})));
  for (const char* option :
       {"include-unchanged-toast", "include-pk=maybe", "format-version=3", "add-tables=t",
        "actions=upsert", "filter-origins=one", "filter-tables=a.b c.d"}) {
    const Outcome outcome = read_copy("base", {"--format=wal2json", "-o", option});
    EXPECT_THAT(outcome, exits(1, std::string{split(option, '=').front()}, "hint: "));
    EXPECT_EQ(outcome.out, "");
  }
}

class Wal2jsonLine : public DecodingTest {
 protected:
  Wal2jsonLine() { db.create_slot("s", "pgoutput"); }
  Words command(const Words& extra) {
    return stream(source() + Words{"--format=wal2json"} + extra);
  }
};

TEST_F(Wal2jsonLine, IsFinishedAtAnEndposInsideItsTransaction) {
  db.sql("BEGIN; INSERT INTO t VALUES (1)");
  const Lsn inside = db.lsn("SELECT pg_current_wal_insert_lsn()");
  db.sql("INSERT INTO t VALUES (2), (3); COMMIT");
  db.sql("INSERT INTO t VALUES (4)");
  EXPECT_EQ(run(command({"-E", inside.text()})), silent_success);
  EXPECT_EQ(jq(".change | length", output()), "3");
  EXPECT_EQ(run(command(until_now())), silent_success);
  EXPECT_EQ(jq(".change | length", output()), "3 1");
}

TEST_F(Wal2jsonLine, IsTakenBackFromAFileIfTheRunEndsInsideIt) {
  insert(1);
  insert(30'000, 100);
  Proxy proxy{db.host()};
  proxy.hold_after(3'000'000);
  const auto client = start(command({"-n", "-h", proxy.host()}));
  await([&] { return proxy.holding() && output().size() > 1'000'000; });
  proxy.cut();
  EXPECT_THAT(client->wait(), exits(1, "disconnected"));
  EXPECT_EQ(jq(".change | length", output()), "1");
}

}  // namespace
}  // namespace walcat::test
