#include "support/decoding.hpp"

#include "support/random_tables.hpp"
#include "support/versions.hpp"

namespace walcat::test {
namespace {

class Decoding : public DecodingTest, public ::testing::WithParamInterface<int> {
 protected:
  Decoding() : DecodingTest({.bin = server_of_version(GetParam())}) {}
};

INSTANTIATE_TEST_SUITE_P(, Decoding, ::testing::ValuesIn(versions()),
                         ::testing::PrintToStringParamName());

TEST_P(Decoding, ValuesAreThoseOfToJsonbFromBothSources) {
  RandomTables tables{db, 8, RandomTables::OwnTypes::none};
  db.create_slot("s", "pgoutput");
  db.create_slot("text");
  tables.insert(20);
  EXPECT_EQ(tables.compare_with_to_jsonb(json()), "");
  const Outcome text = run(walcat({"-Stext", "--start", "--format=json"}) + until_now());
  EXPECT_EQ(tables.compare_with_to_jsonb(text.out), "");
}

TEST_P(Decoding, TablesAreAsTheyWereBeforeTheirDdl) {
  db.sql(
      R"(CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE ev (id int, m mood[], secret text) PARTITION BY LIST (id);
            CREATE TABLE part PARTITION OF ev (PRIMARY KEY (id)) FOR VALUES IN (1, 2); ALTER TABLE part REPLICA IDENTITY FULL)");
  db.create_slot("s", "pgoutput");
  const auto client = start(stream(source() + Words{"--format=json", "--values=json",
                                                    "--table=ev,t", "--exclude-column=ev.secret"}));
  for (const char* step :
       {"ALTER TABLE ev RENAME secret TO token",
        "INSERT INTO ev VALUES (1, '{ok}', 'hush'); ALTER TABLE ev DETACH PARTITION part",
        "INSERT INTO part VALUES (2)", "INSERT INTO t VALUES (3)"})
    db.sql(step);
  await([&] { return contains(output(), R"("table":"t")"); });
  EXPECT_EQ(jq(".key, .new", output()),
            R"({"id":1} {"id":1,"m":["ok"]} {"id":3} {"id":3,"v":null})");
  EXPECT_THAT(client->stop(), exits(0, "was a partition of"));
}

TEST_P(Decoding, EveryBuiltInArrayTypeIsAnArray) {
  const Words types = db.session().column(
      "SELECT e.oid::regtype FROM pg_type e WHERE e.typarray BETWEEN 1 AND 9999 AND e.typtype NOT "
      "IN ('c', 'p')");
  ASSERT_GT(types.size(), 60U);
  std::string columns = "id int[] DEFAULT '{}'";
  for (const std::string& type : types)
    columns += fmt::format(", {} {}[] DEFAULT '{{}}'", enquote(type, '"'), type);
  db.sql(fmt::format("CREATE TABLE arrays ({})", columns));
  db.create_slot("s", "pgoutput");
  db.sql("INSERT INTO arrays DEFAULT VALUES");
  EXPECT_EQ(jq(".new | with_entries(select(.value != []))", json()), "{}");
}

TEST_P(Decoding, ARewriteIsNoInsert) {
  insert(1);
  db.create_slot("s");
  db.sql("ALTER TABLE t ALTER id TYPE bigint");
  insert(1);
  EXPECT_EQ(jq("[.table, .new.id]", json({"--exclude-column=v"})), R"(["t",2])");
}

TEST_P(Decoding, ABacklogIsNotDecodedWithTodaysDefinitions) {
  db.sql("CREATE SCHEMA old; CREATE TABLE old.g (id int PRIMARY KEY, n int, v text)");
  db.create_slot("s", "pgoutput");
  db.create_slot("text");
  db.sql("INSERT INTO old.g VALUES (1, 2, 'hello'); DELETE FROM old.g");
  db.sql(
      "ALTER TABLE old.g ALTER id TYPE bigint, ALTER n TYPE text; ALTER TABLE old.g RENAME v TO w;"
      "ALTER SCHEMA old RENAME TO new; ALTER PUBLICATION everything SET (publish = 'insert')");
  for (const Words& slot : {Words{"--publication=everything"}, Words{"-Stext"}}) {
    const Outcome outcome = run(walcat({"--create-slot", "--if-not-exists", "--start", "--drain",
                                        "--format=json", "--table=g"}) +
                                slot);
    EXPECT_EQ(jq("[.op, .schema, .new]", outcome.out) + outcome.err,
              R"(["insert","old",{"id":1,"n":2,"v":"hello"}] ["delete","old",null])");
  }
}

TEST_P(Decoding, Wal2jsonNeedsNoPlugin) {
  db.create_slot("s", "pgoutput");
  insert(1, 1);
  const Outcome outcome =
      read({"--format=wal2json", "--table=t", "-oinclude-default", "-oinclude-types=0"});
  EXPECT_EQ(
      outcome,
      Outcome{
          .out =
              R"-({"change":[{"kind":"insert","schema":"public","table":"t","columnnames":["id","v"],)-"
              R"-("columndefaults":["nextval('public.t_id_seq'::regclass)",null],"columnvalues":[1,"x"]}]})-"
              "\n"});
  EXPECT_EQ(read({"--format=wal2json", "-oadd-msg-prefixes=p"}).status, GetParam() < 14 ? 1 : 0);
}

class Publications : public Decoding {
 protected:
  Publications() {
    db.sql(R"(CREATE TABLE orders (id int NOT NULL) PARTITION BY RANGE (id);
              CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10); ALTER TABLE low ADD PRIMARY KEY (id);
              CREATE TABLE high PARTITION OF orders FOR VALUES FROM (10) TO (20); ALTER TABLE high ADD PRIMARY KEY (id))");
    if (GetParam() > 10) db.sql("ALTER TABLE orders ADD PRIMARY KEY (id)");
  }

  Outcome create(const Words& extra) {
    return run(walcat({"--create-slot", "--if-not-exists", "--publication=It's \"new\"",
                       "--create-publication"}) +
               extra);
  }
  Outcome stream_new(const Words& extra) {
    return run(walcat({"--start", "--publication=It's \"new\""}) + until_now() + extra);
  }
  std::string published() {
    return db.sql(
        "SELECT string_agg(prrelid::regclass::text, ' ' ORDER BY prrelid::regclass::text) FROM "
        "pg_publication_rel r "
        "JOIN pg_publication p ON p.oid = prpubid WHERE pubname LIKE 'It%' AND NOT puballtables");
  }
};

INSTANTIATE_TEST_SUITE_P(, Publications, ::testing::ValuesIn(versions()),
                         ::testing::PrintToStringParamName());

TEST_P(Publications, AreAFixedListWithPartitionsUnderTheirRoot) {
  db.sql("CREATE TABLE heir () INHERITS (t); CREATE UNLOGGED TABLE scratch (id int)");
  ASSERT_EQ(create({"--exclude-table=heir"}), silent_success);
  EXPECT_EQ(published(), GetParam() >= 13 ? "orders t" : "high low t");
  EXPECT_EQ(create({"--table=t", "--exclude-table=heir"}), silent_success);
  db.sql("INSERT INTO orders VALUES (1); CREATE TABLE orders2 (id int)");
  const Outcome outcome = stream_new({"--format=json", "--table=order*"});
  EXPECT_EQ(outcome.err,
            "walcat: warning: tables that match --table are not published: public.orders2\n");
  EXPECT_EQ(jq(".table", outcome.out), GetParam() >= 13 ? "orders" : "low");
}

TEST_P(Publications, NameThePartitionForWal2json) {
  ASSERT_EQ(create({"--table=orders", "--format=wal2json"}), silent_success);
  db.sql("INSERT INTO orders VALUES (1)");
  const Outcome outcome = stream_new({"--format=wal2json", "--table=orders"});
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(jq(".change[].table", outcome.out), "low");
}

TEST_P(Publications, LeaveOutAnExcludedPartition) {
  ASSERT_EQ(create({"--table=orders", "--exclude-table=high"}), silent_success);
  EXPECT_EQ(published(), "low");
}

TEST_P(Publications, ThatWouldBreakTheApplicationAreRefused) {
  db.sql(R"(CREATE TABLE bare (id int); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
            CREATE TABLE "nothing" (id int PRIMARY KEY); ALTER TABLE "nothing" REPLICA IDENTITY NOTHING;
            CREATE TABLE whole (id int); ALTER TABLE whole REPLICA IDENTITY FULL)");
  EXPECT_THAT(create({}),
              exits(1, R"(fail on public.bare, public.nothing (no replica identity); )",
                    "public.deferred (a deferrable primary key)\n", "hint: Add a primary key"));
  EXPECT_THAT(create({"--table=typo"}), exits(1, "there is no table for publication"));
  if (GetParam() >= 18) {
    db.sql("CREATE TABLE computed (a int, id int GENERATED ALWAYS AS (a) STORED PRIMARY KEY)");
    EXPECT_THAT(create({"--table=computed"}), exits(1, "public.computed (a generated column"));
  }
  EXPECT_EQ(published() + db.slot("s", "1"), "");
}

TEST_P(Publications, ThatAreMissingAreDiagnosedBeforeASlotIsMadeOrRead) {
  EXPECT_THAT(run(walcat({"--create-slot", "--publication=P"})),
              exits(1, "hint: Letter case matters: there is \"p\""));
  ASSERT_EQ(run(walcat({"--create-slot", "--publication=p"})), silent_success);
  insert(1);
  EXPECT_THAT(run(stream({"--publication=p", "--publication=typo"})),
              exits(1, "publication \"typo\" does not exist", R"(has "everything", "p")"));
  EXPECT_THAT(run(stream_to("-", until_now() + Words{"--publication=p"})).out,
              HasSubstr("xxxxxxxxxx"));
}

TEST_P(Publications, ThatAreYoungerThanTheSlotKeepTheBacklog) {
  db.sql("ALTER DATABASE postgres SET client_min_messages = error");
  db.create_slot("s", "pgoutput");
  insert(1);
  db.sql("CREATE PUBLICATION young FOR TABLE t");
  const Lsn end = db.wal_end();
  for (const Words& how : {Words{}, Words{"--format=json", "--table=t"}}) {
    EXPECT_THAT(run(stream(Words{"--publication=young", "-s1", "-F1"} + how)),
                exits(1, "when its publication did not exist", "\"young\"", "--startpos"));
    await([&] { return !db.active("s"); });
  }
  EXPECT_EQ(jq(".new.id", json()), "1");
  EXPECT_GE(db.confirmed("s"), end);
}

}  // namespace
}  // namespace walcat::test
