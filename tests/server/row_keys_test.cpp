// That a key identifies one row or is null, and what happens where nothing identifies a row.
#include "support/backfilling.hpp"

namespace walcat::test {
namespace {

class RowKeys : public BackfillTest {
 protected:
  RowKeys() { db.sql("ALTER PUBLICATION everything SET (publish_via_partition_root)"); }

  /// Only its partitions have a key, which says nothing about the whole.
  void create_root_without_key(const std::string& name) {
    db.sql(fmt::format(R"(CREATE TABLE {0} (id int, part int, v text) PARTITION BY LIST (part);
      CREATE TABLE {0}_1 PARTITION OF {0} (PRIMARY KEY (id)) FOR VALUES IN (1);
      CREATE TABLE {0}_2 PARTITION OF {0} (PRIMARY KEY (id)) FOR VALUES IN (2))",
                       name));
  }

  std::string keys_of(const std::string& table) const {
    return jq(fmt::format(R"(select(.table == "{}" and has("key")) | .key)", table), output());
  }

  /// Twice, because the second run must not find the change gone.
  void expect_stop_at(const std::string& table, const Words& extra = {}) const {
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT(drain(extra), exits(1, "public." + table, "--key"));
      EXPECT_EQ(lines_of("update") + lines_of("delete"), 0U);
    }
  }
};

TEST_F(RowKeys, AreNullIfTheyHaveAGeneratedColumnInATableThatARunningFeedFinds) {
  const auto reader = follow({"--reload-stale"});
  await_lines("backfill_end");
  db.sql(
      "CREATE TABLE g (id int, n int, m int GENERATED ALWAYS AS (n) STORED, PRIMARY KEY (id, m))");
  db.sql("INSERT INTO g VALUES (1, 1), (1, 2)");
  await_lines("insert", 2);
  await_lines("backfill_end", 2);
  EXPECT_THAT(reader->stop(), exits(0));
  EXPECT_THAT(keys_of("g"), ::testing::MatchesRegex("null( null)+"));
}

TEST_F(RowKeys, AreNullWhileAnIndexWasMissingOrInvalid) {
  db.sql(R"(CREATE TABLE invalid (id int NOT NULL, v text) PARTITION BY RANGE (id);
    CREATE TABLE late (LIKE invalid) PARTITION BY RANGE (id);
    CREATE TABLE invalid1 PARTITION OF invalid DEFAULT; CREATE TABLE late1 PARTITION OF late DEFAULT;
    ALTER TABLE ONLY invalid ADD PRIMARY KEY (id); ALTER TABLE invalid REPLICA IDENTITY FULL;
    ALTER TABLE invalid1 REPLICA IDENTITY FULL; ALTER TABLE late1 REPLICA IDENTITY FULL)");
  db.create_slot("s", "pgoutput");
  const auto twins = [](const char* table) {
    return fmt::format("INSERT INTO {0} VALUES (1, 'a'), (1, 'b'); DELETE FROM {0} WHERE v = 'a';",
                       table);
  };
  db.sql(twins("invalid") + twins("late"));
  db.sql("ALTER TABLE late1 ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT");
  db.sql("CREATE TABLE born (id int, v text); ALTER TABLE born REPLICA IDENTITY FULL;" +
         twins("born") + "ALTER TABLE born ADD PRIMARY KEY (id)");
  db.sql("INSERT INTO born VALUES (2)");
  db.sql(R"(CREATE TABLE keyed (id int PRIMARY KEY); ALTER TABLE keyed REPLICA IDENTITY FULL;
            INSERT INTO keyed VALUES (3))");

  EXPECT_EQ(jq("select(.key) | [.table, .key.id]",
               peek_with_walcat("s", {"--format=json", "--publication=everything"})),
            R"(["born",2] ["keyed",3])");
}

TEST_F(RowKeys, AreNullEvenIfWhatHasHiddenAPartOfThemIsGone) {
  db.sql(
      R"(CREATE TABLE g (id int, n int, m int GENERATED ALWAYS AS (n) STORED, PRIMARY KEY (id, m));
    CREATE TABLE l (id int, n int, PRIMARY KEY (id, n));
    CREATE TABLE r (id int, n int) PARTITION BY RANGE (id);
    CREATE TABLE r1 PARTITION OF r (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (1);
    CREATE PUBLICATION part FOR TABLE g, l (id), r WITH (publish_via_partition_root))");
  db.create_slot("s", "pgoutput");
  db.sql("CREATE TABLE r2 PARTITION OF r DEFAULT");
  for (const char* table : {"g", "l", "r"})
    db.sql(fmt::format("INSERT INTO {} VALUES (1, 1), (1, 2)", table));
  db.sql("ALTER TABLE g DROP m; ALTER PUBLICATION part SET TABLE g, l, r; DROP TABLE r2");
  EXPECT_EQ(jq(".key", peek_with_walcat("s", {"--format=json", "--publication=part"})),
            "null null null null null null");
}

TEST_F(RowKeys, AreNotMadeEqualByACharacterThatAnEncodingHasTwice) {
  db.sql("CREATE DATABASE euc ENCODING EUC_JP LOCALE 'C' TEMPLATE template0");
  Sql{db.conninfo() + " dbname=euc"}(R"(CREATE TABLE e (k text PRIMARY KEY);
    INSERT INTO e VALUES (E'\xa2\xe2'), (E'\xad\xf0'); CREATE PUBLICATION everything FOR ALL TABLES)");
  ASSERT_THAT(drain({"-deuc"}), exits(0));
  EXPECT_EQ(keys_of("e"), R"({"k":"≒"} null)");
  EXPECT_THAT(output(), HasSubstr(R"("base64":{"new":{"k":"rfA="}})"));
}

TEST_F(RowKeys, AreNullIfTheyAreDeferrable) {
  db.sql(
      R"(CREATE TABLE d (id int PRIMARY KEY DEFERRABLE, v int); ALTER TABLE d REPLICA IDENTITY FULL;
    INSERT INTO d VALUES (1, 1), (2, 2), (3, 3))");
  ASSERT_THAT(drain(), exits(0));
  db.sql("UPDATE d SET id = id + 1");
  ASSERT_THAT(drain(), exits(0));
  EXPECT_EQ(keys_of("d"), "null null null null null null");
  EXPECT_EQ(faults(), "");
}

TEST_F(RowKeys, AreNullIfOnlyThePartitionsHaveThemAndADeleteThenStopsUntilTheTableIsCured) {
  create_root_without_key("r");
  db.sql("INSERT INTO r VALUES (1, 1), (1, 2)");
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  db.sql("INSERT INTO r VALUES (2, 1), (2, 2)");
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  EXPECT_EQ(keys_of("r"), "null null null null");
  EXPECT_EQ(faults(), "");

  db.sql("DELETE FROM r WHERE id = 1 AND part = 2");
  expect_stop_at("r", {"--reload-stale"});
  for (const char* table : {"r", "r_1", "r_2"})
    db.sql(fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL", table));
  EXPECT_THAT(drain({"--reload-stale"}), exits(0));
  EXPECT_EQ(lines_of("delete"), 0U);
  EXPECT_EQ(faults(), "");
}

TEST_F(RowKeys, OfARootAreNotTakenFromPartitionsWithAnotherIdentity) {
  db.sql(
      R"(CREATE TABLE r (id int, part int, n int NOT NULL, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
    CREATE TABLE r1 PARTITION OF r DEFAULT; INSERT INTO r VALUES (1, 1, 10), (2, 1, 20), (3, 1, 30))");
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  db.sql(
      "CREATE UNIQUE INDEX by_n ON r (n, part); ALTER TABLE r REPLICA IDENTITY USING INDEX by_n");
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  db.sql("DELETE FROM r WHERE id = 1; UPDATE r SET n = 21 WHERE id = 2");
  // The root's primary key would do too.
  if (drain({"--reload-stale"}).status == 0) {
    EXPECT_EQ(faults(), "");
  } else {
    expect_stop_at("r", {"--reload-stale"});
  }
}

TEST_F(RowKeys, AreNotMadeEqualByBytesThatCannotBeConverted) {
  db.sql("CREATE DATABASE bytes ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0");
  Sql bytes{db.conninfo() + " dbname=bytes"};
  bytes("CREATE TABLE b (k text PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES");
  for (const char* rows : {R"((E'\xe8'), (E'\xe9'))", R"((E'a\xe8'), (E'a\xe9'))"}) {
    bytes(fmt::format("INSERT INTO b VALUES {}", rows));
    ASSERT_THAT(drain({"-dbytes"}), exits(0));
  }
  EXPECT_EQ(keys_of("b"), "null null null null");
}

TEST_F(RowKeys, ThatAreHiddenStopOnlyABackfillAtADelete) {
  const Words hidden{"--exclude-column=t.id"};
  insert(1);
  ASSERT_THAT(drain(hidden), exits(0));
  db.sql("DELETE FROM t");
  EXPECT_EQ(
      jq("[.op, .key]", peek_with_walcat("s", hidden + Words{"--format=json", "--publication=p"})),
      R"(["delete",null])");
  expect_stop_at("t", hidden);
}

TEST_F(RowKeys, AreNotReplacedByAnOldRowThatShowsNoColumn) {
  const Words hidden{"--exclude-column=t.*"};
  db.sql("ALTER TABLE t REPLICA IDENTITY FULL");
  insert(1);
  ASSERT_THAT(drain(hidden), exits(0));
  db.sql("DELETE FROM t");
  expect_stop_at("t", hidden);
}

TEST_F(RowKeys, ThatTheUserVouchesForEndAStop) {
  create_root_without_key("r");
  db.sql("INSERT INTO r VALUES (1, 1), (2, 2)");
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  db.sql("UPDATE r SET v = 'new' WHERE id = 1; DELETE FROM r WHERE id = 2");
  expect_stop_at("r", {"--reload-stale"});
  EXPECT_THAT(drain({"--reload-stale", "--key=r:id"}), exits(0));
  EXPECT_THAT(keys_of("r"), EndsWith(R"({"id":1})"));
  EXPECT_EQ(faults(), "");
}

TEST_F(RowKeys, ThatTheUserVouchesForGoByPatternAndCanHaveSeveralColumns) {
  create_root_without_key("r");
  db.sql("INSERT INTO r VALUES (1, 1)");
  for (const char* table : {"log_a", "log_b", "other"}) {
    db.sql(fmt::format(
        R"(CREATE TABLE {0} (a int, b int, v text); ALTER TABLE {0} REPLICA IDENTITY FULL;
      INSERT INTO {0} VALUES (1, 2))",
        table));
  }
  const Words keys{"--key=public.log_*:a,b", "--key=r:id"};
  ASSERT_THAT(drain(keys), exits(0));
  db.sql("UPDATE log_a SET b = 3; DELETE FROM log_b; UPDATE other SET b = 3; DELETE FROM r");
  ASSERT_THAT(drain(keys), exits(0));
  EXPECT_EQ(keys_of("log_a"), R"({"a":1,"b":2} {"a":1,"b":3})");
  EXPECT_EQ(keys_of("log_b"), R"({"a":1,"b":2} {"a":1,"b":2})");
  EXPECT_EQ(keys_of("r"), R"({"id":1} {"id":1})");
  EXPECT_EQ(keys_of("other"), "null null");
  EXPECT_EQ(faults(), "");

  for (const char* incomplete : {"--key=r", "--key=r:", "--key=:id"})
    EXPECT_THAT(drain({incomplete}), exits(1, "--key")) << incomplete;
}

}  // namespace
}  // namespace walcat::test
