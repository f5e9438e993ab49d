// --format=debezium to a file, and where Debezium itself fails. tests/kafka has the comparison.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class DebeziumFormat : public DecodingTest {
 protected:
  explicit DebeziumFormat(const Cluster::Options& options = {}) : DecodingTest(options) {
    db.create_slot("s", "pgoutput");
  }

  static Words as_debezium(const Words& extra = {}) {
    return Words{"--publication=everything", "--format=debezium", "-otopic.prefix=shop"} + extra;
  }
  /// Leaves the changes in the slot.
  Outcome look(const Words& extra = {}) {
    db.sql("SELECT txid_current()");  // Flushes what is not transactional.
    return run(walcat({"--start", "--peek"}) + as_debezium(extra));
  }
  std::string rows(const Words& extra = {}) { return jq(".payload.after", out_of(look(extra))); }
  Words lasting(const Words& extra = {}) const {
    return walcat({"--start", "--exactly-once", "-f", file}) + as_debezium(extra);
  }

  const std::string optional_columns =
      "[.schema.fields[0].fields[] | select(.optional) | .field] | join(\",\")";
};

TEST_F(DebeziumFormat, ALineIsAValueWithTheCommitsTimeAndATombstoneHasNone) {
  db.sql("INSERT INTO t VALUES (1, 'a'); UPDATE t SET id = 2; DELETE FROM t");
  const std::string time =
      jq(".time[:19] + \"Z\"",
         peek_with_walcat("s", source() + Words{"--format=json", "--op=insert"}));
  const Outcome outcome = look({"-oschemas.enable=false"});
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(jq("[.op, .before.id, .after.id]", outcome.out),
            R"(["c",null,1] ["d",1,null] ["c",null,2] ["d",2,null])");
  EXPECT_EQ(jq(R"(select(.after.id == 1) | .ts_ms / 1000 | floor | todate)", outcome.out), time);
  EXPECT_EQ(look({"-oschemas.enable=false"}).out, outcome.out);
}

TEST_F(DebeziumFormat, OptionsMayBeTypedInAnyCaseAndWithSpaces) {
  db.sql("CREATE TABLE n (v numeric); INSERT INTO n VALUES (1.50); TRUNCATE n");
  const Outcome typed =
      look({"-o", " Decimal.Handling.Mode = STRING\r", "-o", "skipped.operations=U, d"});
  EXPECT_EQ(typed, look({"-odecimal.handling.mode=string", "-oskipped.operations=u,d"}));
  EXPECT_EQ(jq("[.payload.op, .payload.after.v]", typed.out), R"(["c","1.50"] ["t",null])");
}

TEST_F(DebeziumFormat, RefusesOtherOptionsByNameBeforeItCreatesASlot) {
  const auto create = [&](const Words& words) {
    return run(walcat({"-Snew", "--create-slot", "--start"}) + words);
  };
  EXPECT_THAT(create(as_debezium({"-otable.include.list=public.t"})),
              exits(1, R"(has no option "table.include.list")", "Use --table"));
  EXPECT_THAT(create(as_debezium({"-odatabase.password=hunter2"})),
              AllOf(exits(1, "PGPASSWORD"), Not(exits(1, "hunter2"))));
  EXPECT_THAT(create(as_debezium({"-odecimal.handling.mode=exact"})),
              exits(1, R"(invalid value "exact")", "precise or double or string"));
  for (const char* bad :
       {"topic.prefix=a b", "skipped.operations=r", "message.key.columns=t",
        "message.key.columns=t:(", "unavailable.value.placeholder=hex:1", "schemas.enable=both"})
    EXPECT_THAT(create(as_debezium({"-o", bad})), exits(1, "invalid value")) << bad;
  EXPECT_THAT(create({"--publication=p", "--format=debezium"}), exits(1, "needs -o topic.prefix"));
  EXPECT_THAT(create({"--format=debezium", "-otopic.prefix=a"}), exits(1, "--publication=NAME"));
  EXPECT_THAT(
      run(walcat({"-Smissing", "--start", "-n"}) + as_debezium({"-odatabase.password=hunter2"})),
      AllOf(exits(1, "does not exist"), Not(exits(1, "hunter2"))));
  EXPECT_EQ(slots(), "s");
}

TEST_F(DebeziumFormat, SaysWhateverARecordLosesAndStopsThereIfStrict) {
  struct Case {
    std::string column;
    std::string change;
    std::string warning;
    std::string row;
  };
  const std::vector<Case> cases{
      {"numeric", "'NaN'", "has NaN or an infinity", R"({"v":null})"},
      {"int DEFAULT 5", "NULL", "replace.null.with.default=false", R"({"v":5})"},
      {"int[]", "'{{1,2},{3,4}}'", "several dimensions", R"({"v":[1,2,3,4]})"},
      {"time[]", "'{00:00:00.0015}'", "rounded down", R"({"v":[1000]})"},
      {"timetz", "'24:00+00'", "the time 24:00", R"({"v":"00:00:00Z"})"},
      {"int); CREATE UNIQUE INDEX ON x (v) WHERE (v > 0", "0", "may not tell all rows apart",
       R"({"v":0})"},
      {"interval", "'1.001 s'", "does not keep exactly", R"({"v":1000999})"},
      {"varbit", "'0010'", "its leading zeros are lost", R"({"v":"Ag=="})"},
      {"varbit(1)", "''", "whose length Debezium's form does not keep", R"({"v":false})"},
      {"date", "'infinity'", "an infinite date", R"({"v":-2147472692})"},
      {"timestamp", "'294276-01-01'", "cannot hold in 64 bits", R"({"v":9223372036854775807})"},
      {"pg_lsn", "'1/1'", "include.unknown.datatypes", "{}"},
      {"int", "1); TRUNCATE x; SELECT (1", "skipped.operations=none", R"({"v":1})"},
  };
  for (const auto& [column, change, warning, row] : cases) {
    SCOPED_TRACE(column);
    db.sql(fmt::format("DROP TABLE IF EXISTS x; CREATE TABLE x (v {})", column));
    db.sql(fmt::format("INSERT INTO x VALUES ({})", change));
    EXPECT_THAT(look({"--strict"}), exits(1, warning, "stays in the slot"));
    const Outcome outcome = run(walcat({"--start", "--drain"}) + as_debezium());
    EXPECT_THAT(outcome, exits(0, "warning", warning));
    EXPECT_THAT(outcome.out, HasSubstr(R"("after":)" + row));
  }
}

TEST_F(DebeziumFormat, ATrueCopyStopsBeforeALossAndGoesOnWhenSpelledOut) {
  const Words copy = walcat({"--to=file:" + file, "--if-not-exists", "--drain"}) +
                     as_debezium({"-oschemas.enable=false"});
  db.sql("CREATE TABLE x (id int PRIMARY KEY, v int DEFAULT 7)");
  ASSERT_THAT(run(copy), exits(0));
  for (const char* loss : {"INSERT INTO x VALUES (1, NULL)", "TRUNCATE x",
                           "CREATE TABLE y (v pg_lsn); INSERT INTO y VALUES ('1/1')"}) {
    SCOPED_TRACE(loss);
    const std::string before = output();
    db.sql(loss);
    EXPECT_THAT(run(copy), exits(1, "--to keeps only a true copy"));
    EXPECT_EQ(output(), before);
    EXPECT_THAT(run(lasting({"--backfill", "--reload-stale", "--drain", "-oschemas.enable=false"})),
                exits(0, "warning"));
  }
  db.sql("DROP TABLE y; INSERT INTO x VALUES (2, NULL); TRUNCATE x");
  EXPECT_THAT(run(copy + Words{"-oskipped.operations=none", "-oreplace.null.with.default=false"}),
              exits(0));
  EXPECT_THAT(output(), AllOf(HasSubstr(R"({"id":2,"v":null})"), HasSubstr(R"("op":"t")")));
}

TEST_F(DebeziumFormat, SaysWhenAKeyCannotBeTrusted) {
  db.sql(
      "CREATE TABLE d (id int PRIMARY KEY DEFERRABLE); ALTER TABLE d REPLICA IDENTITY FULL;"
      "INSERT INTO d VALUES (1), (2); INSERT INTO t VALUES (1, 'a')");
  db.sql("UPDATE d SET id = 3 - id; UPDATE t SET id = 2");
  db.sql(
      "CREATE TABLE g (a int, b int GENERATED ALWAYS AS (a) STORED, PRIMARY KEY (a, b)); INSERT "
      "INTO g VALUES (1)");
  EXPECT_THAT(
      look({"-omessage.key.columns=public.t:v;t:id"}),
      exits(0, R"(the key of table "public.d" is not)", R"(the key of table "public.g" is not)",
            R"("t:id" in message.key.columns matches no)",
            R"(column "v" of table "public.t" has a place in the key but not in the replica)"));
}

TEST_F(DebeziumFormat, ANullFromBeforeNotNullStaysNullUnderASchemaThatAllowsIt) {
  db.sql("INSERT INTO t VALUES (1, NULL), (2, 'b')");
  db.sql("DELETE FROM t WHERE id = 1; ALTER TABLE t ALTER v SET NOT NULL, ALTER v SET DEFAULT 'x'");
  const Outcome outcome = look({"--op=insert"});
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(jq("[.payload.after.v, (" + optional_columns + ")]", outcome.out),
            R"([null,"id,v"] ["b",""])");
  EXPECT_EQ(count(outcome.out, R"("default":"x")"), 2U);
}

TEST_F(DebeziumFormat, WritesTheRightValueWhereDebeziumFails) {
  db.sql(R"(
    CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN temper AS mood;
    CREATE TABLE "é" ("ü" name, b bit(9)[], c temper, d mood[], e date[], f money[], g interval[]);
    CREATE TABLE nothing ();
    INSERT INTO "é" VALUES ('n', '{100000001}', 'ok', '{NULL}', '{"0001-01-01 BC"}', '{1}', '{1 s}');
    INSERT INTO nothing DEFAULT VALUES)");
  EXPECT_EQ(
      rows({"-oinclude.unknown.datatypes"}),
      R"({"ü":"n","b":["AQE="],"c":"ok","d":[null],"e":[-719528],"f":["ZA=="],"g":[1000000]} {})");
}

TEST_F(DebeziumFormat, AnUnchangedLargeValueHasAPlaceholderWhereItsTypeCanHoldOne) {
  db.sql(R"(
    CREATE TABLE l (id int PRIMARY KEY, b bytea, f float8[]);
    ALTER TABLE l ALTER b SET STORAGE EXTERNAL, ALTER f SET STORAGE EXTERNAL;
    INSERT INTO l VALUES (1, repeat('x', 3000)::bytea, array_fill(1, '{400}')); UPDATE l SET id = 1)");
  const Outcome outcome =
      look({"--op=update", "-obinary.handling.mode=base64", "-ounavailable.value.placeholder=?"});
  EXPECT_EQ(jq(".payload.after", outcome.out), R"({"id":1,"b":"Pw==","f":null})");
  EXPECT_THAT(outcome, exits(0, R"(column "f" of table "public.l" has an unchanged large value)"));
}

TEST_F(DebeziumFormat, ALargeValueIsLostWithItsOldKeyUnlessTheOldRowOrABackfillHasIt) {
  db.sql(R"(
    ALTER TABLE t ALTER v SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, repeat('x', 12000));
    UPDATE t SET id = id)");
  db.sql("ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET id = 2");
  const Outcome strict = look({"--strict"});
  EXPECT_EQ(strict.err, "");
  EXPECT_NE(out_of(strict), "");

  db.sql("CREATE PUBLICATION filtered FOR TABLE t WHERE (id > 2)");
  ASSERT_EQ(run(walcat({"--start", "--drain"}) + as_debezium()).status, 0);
  db.sql("ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET id = 3");
  const std::string loss = R"(column "v" of table "public.t" has a large value that the server)";
  EXPECT_THAT(look(), exits(0, loss, "--backfill"));
  // The row filter makes an insert of the update.
  EXPECT_THAT(run(walcat({"--start", "--peek", "--format=debezium", "-otopic.prefix=shop",
                          "--publication=filtered"})),
              exits(0, loss));
  const Outcome stopped = look({"--strict"});
  EXPECT_THAT(stopped, exits(1, loss, "stays in the slot"));
  EXPECT_THAT(stopped.out, Not(HasSubstr(R"("before":{"id":2,"v":null},"after":null)")));
  EXPECT_EQ(run(lasting({"--backfill", "--drain", "--strict"})).status, 0);
}

TEST_F(DebeziumFormat, ANegativeScaleCountsTensAndNoOtherValueIsTakenForALoss) {
  db.sql(R"(
    CREATE DOMAIN thousands AS numeric(2, -3); CREATE TYPE vector AS (x int);
    CREATE TABLE n (a numeric(5, -2), b thousands, c numeric(3, 5), d varbit, e bit(4), f vector);
    INSERT INTO n VALUES (12345, -1000, 0.00123, '10', '0010', '(1)'))");
  const Outcome outcome = look({"-oinclude.unknown.datatypes", "--strict"});
  EXPECT_EQ(jq(".payload.after | [.[]]", outcome.out),
            R"(["ew==","/w==","ew==","Ag==","Ag==","KDEp"])");
  EXPECT_EQ(jq("[.schema.fields[1].fields[] | .parameters.scale // empty]", outcome.out),
            R"(["-2","-3","5"])");
  EXPECT_EQ(jq(".payload.after.a", look({"-odecimal.handling.mode=string"}).out), "12300");
}

// Debezium too knows PostGIS only by its names, so stand-ins do.
TEST_F(DebeziumFormat, AGeometryIsAlwaysOptionalAndTheTableOfPostgisIsLeftOut) {
  db.sql(R"(
    CREATE TYPE geometry;
    CREATE FUNCTION geometry_in(cstring) RETURNS geometry STRICT LANGUAGE internal AS 'textin';
    CREATE FUNCTION geometry_out(geometry) RETURNS cstring STRICT LANGUAGE internal AS 'textout';
    CREATE TYPE geometry (INPUT = geometry_in, OUTPUT = geometry_out, LIKE = text);
    CREATE TABLE g (v geometry NOT NULL); INSERT INTO g VALUES ('0107000020E610000000000000');
    CREATE TABLE spatial_ref_sys (srid int PRIMARY KEY); INSERT INTO spatial_ref_sys VALUES (1))");
  for (const Words& extra :
       {Words{}, Words{"-Snew", "--create-slot", "--temporary", "--snapshot"}}) {
    EXPECT_EQ(jq("[.payload.after, (" + optional_columns + ")]", look(extra).out),
              R"([{"v":{"wkb":"AQcAACDmEAAAAAAAAA==","srid":4326}},"v"])");
  }
  EXPECT_THAT(look(), exits(0, R"(table "public.spatial_ref_sys" are left out)"));
}

TEST_F(DebeziumFormat, KeepsTheValuesOfADroppedTableAndType) {
  db.sql(
      "CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN day AS date;"
      "CREATE TABLE gone (id int PRIMARY KEY, m mood, d day); INSERT INTO gone VALUES (1, 'ok', "
      "'1970-01-03')");
  db.sql("DROP TABLE gone; DROP TYPE mood, day");
  const Outcome outcome = look();
  EXPECT_EQ(jq(".payload.after", outcome.out), R"({"id":1,"m":"ok","d":2})");
  EXPECT_EQ(jq(optional_columns, outcome.out), "m,d");
  EXPECT_THAT(outcome,
              exits(0, R"(the type of column "m" of table "public.gone" has been dropped)"));
}

TEST_F(DebeziumFormat, SaysWhenADroppedDomainHasTakenItsPrecisionAlong) {
  db.sql(
      "CREATE DOMAIN moment AS timestamp(2); CREATE TABLE m (v moment); INSERT INTO m VALUES "
      "(now())");
  db.sql("ALTER TABLE m ALTER v TYPE timestamp(2); DROP DOMAIN moment");
  EXPECT_THAT(look(), exits(0, "has been dropped", "without a precision"));
}

TEST_F(DebeziumFormat, TheSchemaFollowsDdlAndAnEnumsNewLabel) {
  db.sql("CREATE TYPE mood AS ENUM ('a'); CREATE TABLE e (m mood)");
  const auto reader = start(lasting());
  for (const std::string change :
       {"SELECT 1", "ALTER TYPE mood ADD VALUE 'b'", "ALTER TABLE e ALTER m SET NOT NULL"}) {
    const std::size_t lines = count(output(), "\n");
    db.sql(change);
    db.sql("INSERT INTO e SELECT max(m) FROM unnest(enum_range(NULL::mood)) m");
    await([&] { return count(output(), "\n") > lines; });
  }
  EXPECT_EQ(jq(".schema.fields[1].fields[0] | [.parameters.allowed, .optional]", output()),
            R"(["a",true] ["a,b",true] ["a,b",false])");
}

TEST_F(DebeziumFormat, DoesNotDependOnTheUsersStyles) {
  db.sql(R"(
    CREATE TABLE d (a timestamptz DEFAULT '2020-02-01 00:00+00', b interval DEFAULT '1 day', c bytea);
    INSERT INTO d (c) VALUES ('a'))");
  const Outcome usual = look();
  db.sql(
      "ALTER ROLE postgres SET DateStyle = 'SQL, DMY'; ALTER ROLE postgres SET IntervalStyle = "
      "iso_8601; ALTER ROLE postgres SET TimeZone = 'JST-9'; ALTER ROLE postgres SET bytea_output "
      "= escape");
  EXPECT_EQ(look(), usual);
  EXPECT_EQ(jq("[.schema.fields[1].fields[].default]", usual.out),
            R"(["2020-02-01T00:00:00.000000Z",86400000000,null])");
}

TEST_F(DebeziumFormat, TheSequenceRisesAndGoesOnAcrossRuns) {
  db.copy_slot("s", "reference");
  for (int round = 0; round < 3; ++round) {
    insert(2);
    db.sql("SELECT pg_logical_emit_message(false, 'p', 'x'), txid_current()");
    ASSERT_EQ(run(lasting({"--drain"})), silent_success);
  }
  EXPECT_EQ(difference(output(), peek_with_walcat("reference", as_debezium())), "");
  EXPECT_EQ(
      must_run({"jq", "-sc",
                "map(.payload.source.sequence | fromjson | map(tonumber)) | [length, . == unique]"},
               {.input = output()}),
      "[9,true]\n");
}

TEST_F(DebeziumFormat, ABackfillsRowsAreIncrementalAndAreReadAgainAfterAKill) {
  db.sql("CREATE TABLE keyless AS SELECT generate_series(1, 30000) AS v");
  db.sql("SELECT pg_drop_replication_slot('s')");
  const Words backfill{"--create-slot", "--if-not-exists", "--backfill", "-oschemas.enable=false"};
  const auto reader = start(lasting(backfill + Words{"--backfill-rate=10000"}));
  await([&] { return contains(output(), "\n"); });
  reader->stop(SIGKILL);
  await([&] { return !db.active("s"); });
  EXPECT_THAT(run(lasting(backfill + Words{"--drain"})), exits(0, "rows that are read again"));
  EXPECT_EQ(count(output(), R"("snapshot":"incremental")"), 30'000U);
  EXPECT_EQ(jq("[.op, .source.lsn, .source.txId, now - .ts_ms / 1000 < 300]",
               output().substr(0, output().find('\n'))),
            R"(["r",null,null,true])");
  must_run(walcat({"--reload=t"}), launch());
  EXPECT_THAT(run(lasting(backfill + Words{"--drain"})), exits(0, R"("public.t" is copied again)"));
}

TEST_F(DebeziumFormat, ABackfillGoesOnInChunksUnderWritesAndItsSequenceNeverFalls) {
  insert(6000, 1);
  db.sql("SELECT pg_drop_replication_slot('s')");
  const auto reader = start(
      lasting({"--create-slot", "--backfill", "--backfill-rate=4000", "-oschemas.enable=false"}));
  Sql overlapping{db.conninfo()};
  while (!contains(output(), R"({"id":6000,)")) {
    overlapping("BEGIN; UPDATE t SET v = 'a' WHERE id = 1");
    db.sql("UPDATE t SET v = 'b' WHERE id = 2");
    std::this_thread::sleep_for(20ms);
    overlapping("COMMIT");
  }
  EXPECT_EQ(reader->stop(), silent_success);
  EXPECT_EQ(must_run({"jq", "-sc",
                      R"([(map(select(.op == "r" and .after.id > 2)) | length), any(.op == "u"),
                          (map(.source.sequence | fromjson | map(tonumber)) | . == sort)])"},
                     {.input = output()}),
            "[5998,true,true]\n");
}

TEST_F(DebeziumFormat, KeepsACopyOfAChangeThatItCutsOff) {
  insert(1);
  ASSERT_EQ(run(lasting({"--drain"})), silent_success);
  append_file(file, output());
  insert(1);
  EXPECT_THAT(run(lasting({"--drain"})), exits(0, "it is kept in"));
}

class DebeziumInLatin1 : public DebeziumFormat {
 protected:
  DebeziumInLatin1() : DebeziumFormat({.initdb = Words{"-E", "LATIN1", "--locale=C"}}) {}
};

TEST_F(DebeziumInLatin1, IsUtf8) {
  db.sql("SET client_encoding = UTF8");
  db.sql(
      "CREATE TYPE m AS ENUM ('ä');"
      R"(CREATE TABLE "é" ("ü" text DEFAULT 'ö', m m); INSERT INTO "é" VALUES ('ß', 'ä'))");
  EXPECT_EQ(jq("[.payload.after, .payload.source.table, (.schema.fields[1].fields | .[0].default, "
               ".[1].parameters.allowed)]",
               look().out),
            R"([{"ü":"ß","m":"ä"},"é","ö","ä"])");
}

}  // namespace
}  // namespace walcat::test
