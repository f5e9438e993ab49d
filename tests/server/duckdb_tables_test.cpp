// DDL, names, and what else a DuckDB file or a DuckLake may hold.
#include <filesystem>

#include "support/warehouse_test.hpp"

namespace walcat::test {
namespace {

class DuckTables : public InBothWarehouses {};

INSTANTIATE_TEST_SUITE_P(In, DuckTables, both_warehouses(), ::testing::PrintToStringParamName());

TEST_P(DuckTables, AMigrationBetweenChangesIsMadeInPlace) {
  db.sql(
      "ALTER TABLE t ADD old int, ADD n numeric(4, 1), ADD m numeric(4, 1); "
      "INSERT INTO t SELECT n, 'a', n, n, n FROM generate_series(1, 5) n");
  catch_up();
  db.sql("ALTER TABLE t ALTER n TYPE numeric(9, 1), ALTER m TYPE numeric");
  EXPECT_EQ(catch_up(), 0U);
  warehouse.change("COMMENT ON TABLE public.t IS 'mine'");
  db.sql("DELETE FROM t WHERE id = 1");
  db.sql("ALTER TABLE t ADD s text; ALTER TABLE t RENAME v TO w");
  db.sql("UPDATE t SET w = 'b' WHERE id = 2");
  EXPECT_EQ(catch_up(), 0U);
  db.sql("DELETE FROM t WHERE id = 3");
  db.sql("ALTER TABLE t DROP old");
  EXPECT_EQ(catch_up(), 0U);
  EXPECT_EQ(warehouse("SELECT comment FROM duckdb_tables() WHERE table_name = 't'"), "mine");
  for (const char* ddl : {"ADD d date DEFAULT '2020-02-03'",
                          R"(ADD l int[] DEFAULT '{1,2}', ADD q text DEFAULT E'it''s\r\n.exit')",
                          "RENAME id TO x; ALTER TABLE t RENAME w TO id"}) {
    db.sql(fmt::format("ALTER TABLE t {}", ddl));
    db.sql("UPDATE t SET n = n * 10 WHERE m = 4");
    EXPECT_EQ(catch_up(), 0U) << ddl;
  }
  EXPECT_EQ(columns_of("public.t"),
            "x INTEGER, id VARCHAR, n DECIMAL(9,1), m VARCHAR, s VARCHAR, d DATE, l INTEGER[], q "
            "VARCHAR");
  expect_same("SELECT concat_ws(' ', x, id, n, m, d, s, l[2], md5(q)) FROM public.t ORDER BY x");
  expect_same("SELECT count(*) FROM public.t WHERE d = '2020-02-03'");
}

TEST_P(DuckTables, ANewCopyBringsNewTypesAndKeepsTheValuesOfOwnColumns) {
  insert(3);
  catch_up();
  warehouse.change(
      "ALTER TABLE public.t ADD own INTEGER DEFAULT 1; UPDATE public.t SET own = id * 10");
  db.sql("UPDATE t SET id = 7 WHERE id = 1");
  EXPECT_THAT(drain(), exits(1, "own column \"own\" of table \"public.t\" from its default"));
  warehouse.change("ALTER TABLE public.t ALTER own DROP DEFAULT");
  EXPECT_EQ(catch_up(), 0U);
  db.sql(
      "ALTER TABLE t ALTER v TYPE int USING length(v), ALTER id TYPE bigint; DELETE FROM t WHERE "
      "id = 2");
  EXPECT_EQ(catch_up(), 1U);
  EXPECT_EQ(columns_of("public.t"), "id BIGINT, v INTEGER, own INTEGER");
  EXPECT_EQ(warehouse("FROM public.t ORDER BY id"), "3|10|30\n7|10|10");
  db.sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v)");
  EXPECT_THAT(drain(), exits(1, "cannot keep the values of the target's own columns"));
  EXPECT_THAT(drain({"--replace-rows"}), exits(0));
  EXPECT_EQ(warehouse("FROM public.t ORDER BY id; SELECT count(*) FROM duckdb_tables() WHERE "
                      "table_name LIKE 'copy%'"),
            "3|10|NULL\n7|10|NULL\n0");
}

TEST_P(DuckTables, ADroppedPartitionsRowsGoWithoutACopy) {
  db.sql(R"(ALTER PUBLICATION everything SET (publish_via_partition_root);
    CREATE TABLE log (day date, n int, PRIMARY KEY (day, n)) PARTITION BY RANGE (day);
    CREATE TABLE log1 PARTITION OF log FOR VALUES FROM ('2020-01-01') TO ('2020-02-01');
    CREATE TABLE log2 PARTITION OF log FOR VALUES FROM ('2020-02-01') TO ('2020-03-01');
    INSERT INTO log SELECT '2020-01-25'::date + n, n FROM generate_series(1, 12) n)");
  catch_up();
  db.sql("UPDATE log SET n = -n WHERE n IN (1, 12); DROP TABLE log1");
  EXPECT_EQ(catch_up(), 0U);
  expect_same("SELECT concat_ws(' ', day, n) FROM public.log ORDER BY day");
}

TEST_P(DuckTables, NamesStayNamesAndThoseThatDifferInCaseDoNotMerge) {
  db.sql(R"(CREATE SCHEMA "it's"; CREATE TABLE "it's"."a"";
.exit" ("; DROP TABLE t --" int PRIMARY KEY, part text, c0 text, k0 text, nth text, b text);
    INSERT INTO "it's"."a"";
.exit" VALUES (1, E'\'); DROP TABLE t;\n.exit', 'c', 'k', 'n', 'b'))");
  for (const auto& [clash, cure, words] : std::vector<std::array<std::string, 3>>{
           {R"(CREATE TABLE "T" (id int))", R"(DROP TABLE "T")", "is in the way of table"},
           {R"(CREATE SCHEMA "Public"; CREATE TABLE "Public".u (id int))",
            R"(DROP SCHEMA "Public" CASCADE)", "schema \""},
           {R"(ALTER TABLE t ADD "V" int)", R"(ALTER TABLE t DROP "V")", R"(columns "v" and "V")"},
           {"CREATE TABLE u (_ducklake_internal_row_id int)", "DROP TABLE u", "reserved name"},
           {"CREATE TABLE bare ()", "DROP TABLE bare", "has no columns"},
           {"CREATE TABLE u (\"\n\x03\n.exit\n\" int)", "DROP TABLE u", "control characters"}}) {
    db.sql(clash);
    EXPECT_THAT(drain(), exits(1, words));
    db.sql(cure);
  }
  EXPECT_FALSE(warehouse.exists());
  EXPECT_EQ(slots(), "");
  catch_up();
  db.sql("UPDATE \"it's\".\"a\"\";\n.exit\" SET b = 'new'; ALTER TABLE t RENAME TO \"T\"");
  catch_up();
  EXPECT_EQ(warehouse("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'public'"), "T");
  db.sql(
      R"(CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE "T" ADD "ID" int; INSERT INTO t VALUES (1))");
  EXPECT_THAT(drain({"--exclude-column=\"T\".\"ID\""}),
              exits(1, "\"public.T\" is in the way of table \"public.t\""));
  EXPECT_THAT(drain({"--exclude-table=t"}), exits(1, R"(columns "id" and "ID")"));
}

TEST_P(DuckTables, AClashOfNamesThatTheSourceHasMendedCostsOnlyACopy) {
  db.sql("CREATE TABLE u (id int PRIMARY KEY)");
  catch_up();
  for (const char* step : {R"(ALTER TABLE t ADD "V" int)", R"(ALTER TABLE u RENAME TO "T")",
                           R"(INSERT INTO t VALUES (1, 'a', 2); INSERT INTO "T" VALUES (3))",
                           R"(ALTER TABLE t RENAME "V" TO w; ALTER TABLE "T" RENAME TO u)"})
    db.sql(step);
  catch_up();
  expect_same("SELECT concat_ws(' ', t.id, v, w, u.id) FROM public.t, public.u");
}

TEST_P(DuckTables, RowsThatWalcatDidNotWriteAreReplacedOnlyOnRequest) {
  insert(2);
  EXPECT_THAT(out_of(run(feed({"--dry-run"}))),
              HasSubstr(R"(CREATE TABLE "public"."t" ("id" INTEGER, "v" VARCHAR);)"));
  EXPECT_THAT(run(feed({"--check"})), exits(0));
  EXPECT_FALSE(warehouse.exists());
  catch_up();
  warehouse.change("CREATE TABLE public.u AS SELECT 1.5 AS id");
  db.sql("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (5)");
  EXPECT_THAT(drain(), exits(1, "\"public.u\" has rows that walcat did not write"));
  EXPECT_THAT(drain({"--replace-rows"}), exits(0));
  EXPECT_EQ(warehouse("FROM public.u"), "5");

  // A dropped table is kept, and is the user's once they have written to it.
  db.sql("DROP TABLE t, u");
  EXPECT_THAT(drain(), exits(0));
  warehouse.change("INSERT INTO public.u VALUES (6)");
  db.sql("CREATE TABLE t (id int PRIMARY KEY)");
  EXPECT_EQ(catch_up(), 1U);
  db.sql("CREATE TABLE u (id int PRIMARY KEY)");
  EXPECT_THAT(drain(), exits(1, "\"public.u\" has rows that walcat did not write"));

  EXPECT_THAT(drain({"-Sother", "--table=t"}), exits(1, "is written from slot \"s\""));
}

TEST_P(DuckTables, AnIdleFeedWritesNothingYetItsSlotAdvancesAndAGapStillShows) {
  insert(1);
  catch_up();
  const std::string backup = folder / "backup";
  const auto store = std::filesystem::path{warehouse.path()}.parent_path();
  const auto contents = [&] {
    return warehouse.is_lake() ? warehouse("SELECT max(snapshot_id) FROM ducklake_snapshots('w')")
                               : read_file(warehouse.path());
  };
  const std::string before = contents();
  db.sql("CREATE DATABASE elsewhere");
  {
    const auto reader = warehouse.hold();
    const auto client = start(feed({"--every=100ms", "-s1"}));
    const Lsn end = db.wal_end();
    await([&] { return db.confirmed("s") >= end; });
    EXPECT_THAT(client->stop(), exits(0));
    db.sql("DROP DATABASE elsewhere");
    EXPECT_EQ(drain(), silent_success);
  }
  EXPECT_TRUE(contents() == before);
  std::filesystem::copy(store, backup, std::filesystem::copy_options::recursive);
  insert(1);
  EXPECT_EQ(catch_up(), 0U);
  warehouse.remove();
  std::filesystem::copy(backup, store, std::filesystem::copy_options::recursive);
  const Outcome refusal = drain();
  ASSERT_THAT(refusal, exits(3, "--accept-gap"));
  EXPECT_THAT(drain({accepting(refusal)}), exits(0));
  expect_same("SELECT id FROM public.t ORDER BY id");
}

TEST_P(DuckTables, ACopyShowsSoonButChangesWaitForTheirBatchOrAStopWithoutAStall) {
  insert(1);
  auto client = start(feed({"--every=1h"}));
  await([&] { return warehouse("SELECT state FROM walcat.tables") == "copied"; });
  EXPECT_THAT(client->stop(), exits(0));
  await([&] { return !db.active("s"); });
  client = start(feed({"--every=1h", "--stall-timeout=2s", "-s1", "-v"}));
  client->await_message("confirming write");
  const auto commits = [&] { return warehouse("SELECT commits FROM walcat.feeds"); };
  const std::string before = commits();
  insert(1);
  db.sql("ALTER TABLE t ADD n int");
  EXPECT_TRUE(holds_for(3s, [&] {
    insert(1);
    return commits() == before;
  }));
  EXPECT_THAT(client->stop(), AllOf(exits(0), Not(exits(0, "stalled"))));
  EXPECT_EQ(std::stoi(commits()), std::stoi(before) + 1);
  expect_same("SELECT count(*) FROM public.t");
}

}  // namespace
}  // namespace walcat::test
