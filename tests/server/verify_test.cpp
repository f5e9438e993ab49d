#include "support/bank.hpp"
#include "support/decoding.hpp"
#include "support/targets.hpp"

namespace walcat::test {
namespace {

class Verify : public TargetTest {
 protected:
  Verify() {
    db.sql(R"(
      INSERT INTO t (v) SELECT 'v' || g FROM generate_series(1, 2000) g;
      UPDATE t SET v = '' WHERE id = 7;
      CREATE TABLE loose (n int, v text); ALTER TABLE loose REPLICA IDENTITY FULL;
      INSERT INTO loose SELECT g % 10, 'same' FROM generate_series(1, 100) g;
      CREATE TABLE big (id int PRIMARY KEY, n int, body text, twice int GENERATED ALWAYS AS (n * 2) STORED);
      ALTER TABLE big ALTER body SET STORAGE EXTERNAL;
      INSERT INTO big SELECT g, g, repeat(md5(g::text), 200) FROM generate_series(1, 5) g)");
  }

  /// For each table that is not equal: its name, the three counts, their first keys, the columns.
  std::string findings(int status = 2, const Words& extra = {}) {
    const Outcome outcome = verify(Words{"--format=json"} + extra);
    EXPECT_THAT(outcome, exits(status));
    return jq(R"(.tables[] | select(.status != "equal") | [.table, .reason // (.missing, .extra,
                 .different, (.missing_keys, .extra_keys, .different_keys)[][],
                 .different_columns[], .wrong_columns[].name)] | join(":"))",
              outcome.out);
  }
};

TEST_F(Verify, FindsEachDamageAndNamesOnlyKeysAndColumns) {
  catch_up();
  EXPECT_EQ(out_of(verify()),
            "public.big: equal, 5 rows\npublic.loose: equal, 100 rows\npublic.t: equal, 2000 rows\n"
            "equal: 3 tables, 2105 rows\n");
  struct Damage {
    const char* sql;
    const char* found;
  };
  for (const auto& [sql, found] : std::to_array<Damage>({
           {"UPDATE t SET v = 'x' WHERE id = 1500", "t:0:0:1:1500:v"},
           {"UPDATE t SET v = NULL WHERE id = 7", "t:0:0:1:7:v"},
           {"UPDATE t SET v = 'v' || 19 - id WHERE id IN (9, 10)", "t:0:0:2:9:10:v"},
           {"DELETE FROM t WHERE id = 3", "t:1:0:0:3"},
           {"UPDATE t SET id = -1 WHERE id = 4", "t:1:1:0:4:-1"},
           {"INSERT INTO loose VALUES (1, 'same')", "loose:0:1:0"},
           {"INSERT INTO loose VALUES (1, 'same'), (1, 'same')", "loose:0:2:0"},
           {"UPDATE loose SET n = 2 WHERE n = 1", "loose:10:10:0"},
           {"DELETE FROM t", "t:2000:0:0:1:2:3:4:5:6:7:8:9:10"},
       })) {
    target(sql);
    EXPECT_EQ(findings(2, {"--repair"}), found) << sql;
    EXPECT_EQ(catch_up(), 1U) << sql;
  }
  target("UPDATE t SET v = 'hush' WHERE id = 5; DELETE FROM t WHERE id = 6");
  EXPECT_THAT(verify().out,
              EndsWith("public.t: different, 2000 rows; 1 missing, 0 extra, 1 different\n"
                       "  missing: (id)=(6)\n  different: (id)=(5)\n"
                       "  columns that differ: v\ndifferent: 1 of 3 tables\n"));
  EXPECT_EQ(slots(), "s");
}

TEST_F(Verify, CountsColumnsAndTablesThatAreMissingOrOfAnotherType) {
  catch_up();
  target("ALTER TABLE t ADD own int DEFAULT 1; CREATE TABLE mine (n int)");
  EXPECT_THAT(verify(), exits(0));
  target(R"(
    ALTER TABLE t DROP v; ALTER TABLE t ALTER id TYPE bigint; DROP TABLE loose;
    ALTER TABLE big ALTER twice DROP EXPRESSION; UPDATE big SET twice = 0 WHERE id = 2)");
  EXPECT_EQ(findings(), "big:0:0:1:2:twice loose:100:0:0 t:0:0:0:id:v");
  EXPECT_THAT(verify().out,
              AllOf(HasSubstr("the target lacks the table"), HasSubstr("lacks column v"),
                    HasSubstr("id is integer in the source, but bigint in the target")));
}

TEST_F(Verify, LaysAStoppedFeedsBacklogOverTheTargetAndLeavesItThere) {
  catch_up();
  db.sql(R"(
    UPDATE t SET v = 'new' WHERE id % 3 = 0; DELETE FROM t WHERE id < 5; INSERT INTO t VALUES (1, 'back');
    UPDATE t SET id = -id WHERE id = 8;
    DELETE FROM loose WHERE n = 1; UPDATE loose SET v = NULL WHERE n = 2; INSERT INTO loose VALUES (3, 'same');
    UPDATE big SET n = 0; UPDATE big SET id = 12 WHERE id = 2; UPDATE big SET id = 2 WHERE id = 3;
    UPDATE big SET id = 0 WHERE id = 12)");
  const Lsn confirmed = db.confirmed("s");
  EXPECT_EQ(findings(0), "");

  // A damaged value counts if it would outlast the backlog.
  target("UPDATE big SET body = 'x' WHERE id IN (1, 2); UPDATE t SET v = 'x' WHERE id IN (9, 10)");
  EXPECT_EQ(findings(), "big:0:0:2:1:0:body t:0:0:1:10:v");
  // So does a row that the backlog would not find.
  target("DELETE FROM t WHERE id IN (2, 12); DELETE FROM loose WHERE n = 1");
  EXPECT_THAT(findings(), EndsWith("loose:10:0:0 t:2:0:1:2:12:10:v"));
  EXPECT_EQ(db.confirmed("s"), confirmed);
}

TEST_F(Verify, SeesThroughDdlInTheBacklogOrSaysThatItCannotTell) {
  catch_up();
  db.sql(R"(
    UPDATE t SET v = 'before' WHERE id = 1; ALTER TABLE t ADD n int DEFAULT 5; ALTER TABLE t RENAME v TO w;
    UPDATE t SET n = 6 WHERE id = 2; ALTER TABLE t RENAME TO u;
    TRUNCATE loose; INSERT INTO loose VALUES (1))");
  EXPECT_EQ(findings(0), "");
  db.sql("ALTER TABLE loose ALTER n TYPE bigint USING n + 1; CREATE TABLE later (n int)");
  EXPECT_THAT(findings(1), AllOf(StartsWith("later:the feed has not copied it yet"),
                                 HasSubstr("loose:the feed has yet to follow DDL")));
  // Harmless DDL excuses nothing.
  db.sql("ALTER TABLE big ALTER n SET STATISTICS 10, ADD more int DEFAULT 1");
  target("DELETE FROM big WHERE id = 1");
  EXPECT_THAT(findings(2), StartsWith("big:1:0:0:1 later:"));
}

TEST_F(Verify, RaisesNoAlarmOverAPartitionThatHasComeAndGone) {
  db.sql(R"(
    CREATE TABLE tree (id int PRIMARY KEY) PARTITION BY RANGE (id);
    ALTER PUBLICATION everything SET (publish_via_partition_root))");
  catch_up();
  db.sql(
      "CREATE TABLE leaf PARTITION OF tree DEFAULT; INSERT INTO tree VALUES (1); DROP TABLE leaf");
  EXPECT_THAT(findings(1), StartsWith("tree:the feed has yet to follow DDL"));
  catch_up();
  EXPECT_EQ(findings(0), "");
}

TEST_F(Verify, RaisesNoAlarmOverAKeyThatWasDeferredForAWhile) {
  db.sql("ALTER TABLE big REPLICA IDENTITY FULL");
  catch_up();
  db.sql(R"(
    ALTER TABLE big DROP CONSTRAINT big_pkey, ADD PRIMARY KEY (id) DEFERRABLE; UPDATE big SET id = id + 1;
    ALTER TABLE big DROP CONSTRAINT big_pkey, ADD PRIMARY KEY (id))");
  EXPECT_THAT(findings(1), StartsWith("big:the feed has yet to follow DDL"));
}

TEST_F(Verify, NeverCallsATableEqualWhileItIsCopied) {
  EXPECT_THAT(verify(), exits(1, "no feed has written slot \"s\""));
  EXPECT_EQ(slots(), "");
  catch_up();
  ASSERT_THAT(run(feed({"--reload=t"})), exits(0));
  const auto live = start(feed({"--backfill-rate=10"}));
  await([&] { return target("SELECT count(*) FROM pg_class WHERE relname ~ '^copy_'") != "0"; });
  const Outcome outcome = test::run(feed({"--verify"}), hurried());
  EXPECT_THAT(outcome, exits(1));
  EXPECT_THAT(outcome.out, EndsWith("public.t: unknown, because the feed has not finished copying "
                                    "it\nunknown: 1 of 3 tables\n"));
}

TEST_F(Verify, RespectsFiltersAndIgnoresSettingsAndCollations) {
  publication = "some";
  db.sql(R"(
    CREATE TABLE kinds (w text COLLATE "C" PRIMARY KEY, at timestamptz, span interval, f float8, b bytea, hidden int);
    INSERT INTO kinds SELECT w, now(), '1 day 2 sec', 0.1, '\x00ff', 1 FROM unnest('{a,B,é,"x\ty"}'::text[]) w;
    CREATE PUBLICATION "some" FOR TABLE t WHERE (id % 2 = 0), big (id, n), loose, kinds;
    ALTER ROLE postgres SET TimeZone = 'Asia/Tokyo'; ALTER ROLE postgres SET bytea_output = escape)");
  other.sql(
      "ALTER ROLE feed SET IntervalStyle = iso_8601; ALTER ROLE feed SET extra_float_digits = -9");
  write_file(folder / "conf",
             fmt::format("dbname = postgres\nslot = s\npublication = some\nto = {}\n"
                         "exclude-table = loose\nexclude-column = hidden\njobs = 2\n",
                         url));
  const Words configured{walcat_program(), "--config", folder / "conf"};
  ASSERT_THAT(run(configured + Words{"--drain"}), exits(0));
  db.sql("UPDATE t SET id = id + 5001 WHERE id < 5; UPDATE kinds SET hidden = 2 WHERE w = 'é'");
  EXPECT_THAT(out_of(run(configured + Words{"--verify"})),
              EndsWith("equal: 3 tables, 1009 rows\n"));
}

TEST_F(Verify, RefusesASlotThatHasPassedTheTarget) {
  catch_up();
  insert(1);
  db.sql("SELECT pg_replication_slot_advance('s', pg_current_wal_lsn())");
  EXPECT_THAT(verify(), exits(1, "does not have the changes from the target's position"));
  db.sql("SELECT pg_drop_replication_slot('s')");
  EXPECT_THAT(verify(), exits(1, "does not exist"));
  EXPECT_THAT(run(walcat({"--publication=p", "--to=file:" + file, "--verify"})),
              exits(1, "a database in --to"));
}

TEST_F(Verify, LeavesNothingWhenItIsKilled) {
  catch_up();
  Sql holder = target_session();
  holder("BEGIN; LOCK TABLE t");
  Process process{feed({"--verify"}), launch()};
  await([&] { return other.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"; });
  process.stop(SIGKILL);
  const std::string sessions =
      "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'walcat'";
  await([&] { return db.sql(sessions) == "0" && other.sql(sessions) == "0"; });
  EXPECT_EQ(slots(), "s");
}

TEST_F(Verify, SaysEqualEachTimeUnderWritesAndFindsOneValueAmongThem) {
  db.sql(bank::schema);
  catch_up();
  const auto live = start(feed());
  const std::array writers{bank::transfer(db.conninfo(), 1), bank::transfer(db.conninfo(), 2)};
  for (int round = setting("WALCAT_ROUNDS", 5); round > 0; --round) ASSERT_EQ(findings(0), "");
  target("UPDATE t SET v = 'x' WHERE id = 1");
  EXPECT_EQ(findings(), "t:0:0:1:1:v");
}

TEST_F(Verify, ComparesValuesAcrossEncodings) {
  other.sql("CREATE DATABASE latin OWNER feed ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
  url = url.substr(0, url.rfind('/')) + "/latin";
  db.sql(R"(CREATE TABLE names (name text PRIMARY KEY, j jsonb);
            INSERT INTO names VALUES ('é', '{"éé": 1, "abc": 2}'))");
  ASSERT_THAT(drain(), exits(0));
  db.sql(R"(INSERT INTO names VALUES ('ö', '{"öö": 1, "abc": 2}'))");
  EXPECT_EQ(findings(0), "");
  Sql{other.conninfo() + " dbname=latin"}("UPDATE names SET j = '1'");
  EXPECT_EQ(findings(), "names:0:0:1:é:j");

  db.sql("CREATE TYPE pair AS (a text); CREATE TABLE pairs AS SELECT ROW('hush')::pair AS p");
  ASSERT_THAT(drain(), exits(0));
  db.sql("ALTER TYPE pair ADD ATTRIBUTE b text");
  EXPECT_EQ(
      findings(),
      "names:0:0:1:é:j pairs:the target cannot read one of the source's values as public.pair");
}

}  // namespace
}  // namespace walcat::test
