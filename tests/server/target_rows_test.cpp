// --to=postgresql: the rows, whatever their types, keys and order.
#include "support/targets.hpp"

namespace walcat::test {
namespace {

class TargetRows : public TargetTest {};

constexpr const char* large_value =
    "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i)";

TEST_F(TargetRows, EveryTypeArrivesByCopyInsertUpdateAndWithoutAKey) {
  db.sql(R"sql(
    CREATE TYPE mood AS ENUM ('it''s', 'b\'); CREATE TYPE pair AS (m mood, t text[]);
    CREATE DOMAIN short AS varchar(3) CHECK (VALUE <> '\'); CREATE DOMAIN feeling AS mood;
    CREATE TYPE span AS RANGE (subtype = float8);
    CREATE TABLE v (id feeling, n int, b bool, f4 real, f8 float8, num numeric, cash money, c char(4),
      q "char", nm name, bits bit(3), vb varbit, bytes bytea, d date, ts timestamp(2), tz timestamptz,
      tt timetz, iv interval, j json, jb jsonb, x xml, u uuid, ip inet, mac macaddr, pt point, bx box[],
      tv tsvector, r daterange, sp span, mr int4multirange, grid int[], p pair, ps pair[], s short,
      ss short[], o regclass, l pg_lsn, PRIMARY KEY (id, n));
    CREATE TABLE loose (LIKE v); ALTER TABLE loose REPLICA IDENTITY FULL;
    INSERT INTO v VALUES ('it''s', 0, true, 1e-45, 0.1::float8 + 0.2, 'NaN', -1.5, 'a', '\201', 'N', '101',
      '', '\x005c0a', '0001-02-03 BC', 'infinity', '2020-03-04 05:06:07.123456+08', '24:00+01',
      '-1 year 2 days -3 sec', '{"a":  1, "a": 2}', '1.10', 'a<b/>', gen_random_uuid(), '::1/64',
      '08:00:2b:01:02:03', '(1,-0)', '{(1,1),(0,0);(2,2),(1,1)}', 'a:1 b', 'empty', '[1.5,)',
      '{[1,2),[5,7)}', '[0:1][1:1]={{1},{NULL}}', ('b\', ARRAY[E'\t\n\r', NULL, 'NULL', '\N']),
      ARRAY[(NULL, NULL)::pair], 'é', '{x}', 'pg_class', '1/A');
    INSERT INTO v (id, n) VALUES ('b\', 0); INSERT INTO loose SELECT * FROM v)sql");
  catch_up();
  db.sql(R"(
    CREATE TEMP TABLE more AS SELECT v.* FROM v, generate_series(1, 1500); CREATE TEMP SEQUENCE next;
    UPDATE more SET n = nextval('next'); INSERT INTO v SELECT * FROM more;
    INSERT INTO loose SELECT * FROM v WHERE n < 9)");
  EXPECT_EQ(catch_up(), 0U);
  db.sql(
      "UPDATE v SET b = NOT b; DELETE FROM v WHERE n % 3 = 1; UPDATE loose SET n = -n WHERE n > 4; "
      "DELETE FROM loose WHERE n < 3 AND n >= 0");
  EXPECT_EQ(catch_up(), 0U);
  ASSERT_THAT(run(feed({"--reload=*"})), exits(0));
  const std::string versions = target("SELECT sum(xmin::text::int8) FROM v");
  EXPECT_EQ(catch_up(), 3U);
  EXPECT_EQ(target("SELECT sum(xmin::text::int8) FROM v"), versions)
      << "equal rows are not written";
}

TEST_F(TargetRows, LargeValuesSurviveUpdatesAndChangesOfKey) {
  db.sql("ALTER TABLE t ADD n int, ADD big text, ALTER v SET STORAGE EXTERNAL");
  db.sql(
      fmt::format("INSERT INTO t (v, big) SELECT i || {0}, {0} || i FROM generate_series(1, 6) i",
                  large_value));
  catch_up();
  db.sql(fmt::format(R"(
    UPDATE t SET n = 1; UPDATE t SET big = {0} WHERE id = 2; UPDATE t SET n = 2 WHERE id = 2;
    UPDATE t SET id = 0 WHERE id = 3; UPDATE t SET id = 3 WHERE id = 4; UPDATE t SET id = 4 WHERE id = 0;
    DELETE FROM t WHERE id = 5; UPDATE t SET id = 5 WHERE id = 6;
    INSERT INTO t VALUES (6, {0}); UPDATE t SET id = 7, n = 7 WHERE id = 6)",
                     large_value));
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetRows, ATableWithoutAKeyLosesOneOfSeveralEqualRows) {
  db.sql(fmt::format(R"(
    CREATE TABLE loose (n numeric, j json, big text); ALTER TABLE loose REPLICA IDENTITY FULL;
    CREATE TABLE bare (); ALTER TABLE bare REPLICA IDENTITY FULL; INSERT INTO bare SELECT FROM generate_series(1, 3);
    INSERT INTO loose SELECT n, '{{}}', {} FROM unnest('{{1,1,1,1.0,NULL,NULL}}'::numeric[]) n)",
                     large_value));
  catch_up();
  db.sql(
      "DELETE FROM loose WHERE ctid IN ('(0,1)', '(0,5)'); UPDATE loose SET n = 2 WHERE ctid = "
      "'(0,2)'; "
      "INSERT INTO loose (n) VALUES (3), (3); DELETE FROM loose WHERE ctid = '(0,8)'; "
      "DELETE FROM bare WHERE ctid = '(0,1)'; INSERT INTO bare SELECT FROM generate_series(1, 2)");
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetRows, RowsMaySwapTheValuesOfAUniqueIndex) {
  db.sql("ALTER TABLE t ADD UNIQUE (v); INSERT INTO t (v) VALUES ('a'), ('b')");
  prepare_target();
  catch_up();
  const std::string swap = "UPDATE t SET v = '-' || v; UPDATE t SET v = translate(v, 'ab-', 'ba')";
  db.sql(swap);
  EXPECT_EQ(catch_up(), 0U);
  target(swap);
  ASSERT_THAT(run(feed({"--reload=t"})), exits(0));
  EXPECT_EQ(catch_up(), 1U);
}

TEST_F(TargetRows, IdentityAndGeneratedColumnsAreWrittenAsTheTargetAllows) {
  db.sql(R"(
    CREATE TABLE i (id int GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT 5) PRIMARY KEY,
      twice int GENERATED ALWAYS AS (n * 2) STORED, n int NOT NULL DEFAULT 7,
      down bigint GENERATED ALWAYS AS IDENTITY (INCREMENT -1));
    INSERT INTO i (n) VALUES (1), (2))");
  catch_up();
  db.sql("UPDATE i SET id = DEFAULT WHERE n = 1; UPDATE i SET n = 3, down = DEFAULT WHERE n = 2");
  EXPECT_EQ(catch_up(), 0U);
  const std::string insert = "INSERT INTO i DEFAULT VALUES RETURNING i::text";
  EXPECT_EQ(target(insert), db.sql(insert));
}

TEST_F(TargetRows, NamesAndValuesThatLookLikeSqlStayText) {
  db.sql(R"sql(
    CREATE SCHEMA "a""; DROP TABLE t; --"; SET search_path = "a""; DROP TABLE t; --";
    CREATE TYPE "e'%s{}" AS ENUM ('''); DROP TABLE t; --');
    CREATE TABLE "$1 $do$ \" ("s.n0" serial PRIMARY KEY, "{0}"";" "e'%s{}", image text DEFAULT '$$''\');
    INSERT INTO "$1 $do$ \" VALUES (1, '''); DROP TABLE t; --', E'\\.\n'))sql");
  catch_up();
  db.sql(R"sql(
    ALTER TYPE "e'%s{}" ADD VALUE '\''x'; ALTER TABLE "$1 $do$ \" ADD "'" text DEFAULT '\''); --';
    ALTER TABLE "$1 $do$ \" RENAME image TO "%I")sql");
  db.sql(R"sql(UPDATE "$1 $do$ \" SET "{0}"";" = '\''x')sql");
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetRows, FiltersLeaveOutTablesColumnsAndRows) {
  db.sql(R"(
    ALTER TABLE t ADD secret text DEFAULT 'hush', ADD loud text GENERATED ALWAYS AS (upper(secret)) STORED;
    CREATE TABLE private (id int PRIMARY KEY); CREATE PUBLICATION few FOR TABLE t WHERE (id < 3), private)");
  publication = "few";
  const Words filters{"--exclude-column=secret", "--exclude-table=private"};
  insert(4);
  ASSERT_THAT(drain(filters), exits(0, R"(lacks generated column "loud")"));
  db.sql(
      "ALTER TABLE t RENAME secret TO known; UPDATE t SET id = 0 WHERE id = 4; UPDATE t SET id = 9 "
      "WHERE id = 1");
  ASSERT_THAT(drain(filters), exits(0));
  EXPECT_EQ(target("SELECT string_agg(t::text, '' ORDER BY id) FROM t"),
            "(0,xxxxxxxxxx)(2,xxxxxxxxxx)");
  EXPECT_EQ(target("SELECT to_regclass('private')"), "");
  EXPECT_THAT(target("SELECT string_agg(record, '') FROM walcat.tables"), Not(HasSubstr("hush")));
  ASSERT_THAT(drain(filters + Words{"--exclude-column=v"}), exits(0));
  EXPECT_EQ(target("SELECT string_agg(t::text, '' ORDER BY id) FROM t"), "(0)(2)");
}

TEST_F(TargetRows, TextIsConvertedOrElseKeptByteForByte) {
  const auto create = [](Cluster& server, const std::string& name, const std::string& encoding) {
    server.sql(fmt::format("CREATE DATABASE {} ENCODING '{}' LOCALE 'C' TEMPLATE template0", name,
                           encoding));
  };
  other.sql("ALTER ROLE feed SUPERUSER");
  const auto copy = [&](const std::string& from, const std::string& to, const std::string& hex) {
    const std::string name = lower_case(from + "_" + to);
    create(db, name, from);
    create(other, name, to);
    Sql{db.conninfo() + " client_encoding=UTF8 dbname=" + name}(fmt::format(
        "CREATE TABLE é (é text PRIMARY KEY); INSERT INTO é VALUES (convert_from('\\x{}', '{}'))",
        hex, from));
    const Outcome outcome =
        run({walcat_program(), "-d", name, "-S", name, "--drain", "--publication=p",
             "--create-publication", fmt::format("--to={}?dbname={}", url, name)});
    if (outcome.status != 0) return outcome.err;
    return Sql{other.conninfo() + " client_encoding=UTF8 dbname=" + name}(
        fmt::format("SELECT encode(convert_to(é, '{}'), 'hex') FROM é", to));
  };
  EXPECT_EQ(copy("LATIN1", "UTF8", "e4"), "c3a4");
  EXPECT_EQ(copy("UTF8", "LATIN1", "c3a4"), "e4");
  EXPECT_EQ(copy("WIN1252", "WIN1252", "81"), "81");
  EXPECT_EQ(copy("SQL_ASCII", "SQL_ASCII", "ff"), "ff");
  EXPECT_THAT(copy("SQL_ASCII", "UTF8", "ff"), HasSubstr("has bytes that are not valid"));
  EXPECT_THAT(copy("UTF8", "LATIN9", "e29883"),
              AllOf(HasSubstr("(é)=(☃)"), HasSubstr("no equivalent")));
}

TEST_F(TargetRows, ATransactionOfManyBatchesAppearsAtOnce) {
  catch_up();
  const auto process = start(feed());
  db.sql("ALTER TABLE t ALTER v SET STORAGE PLAIN");
  insert(10'000, 4000);
  Sql reader = target_session();
  await([&] {
    const std::string rows = reader("SELECT count(*) FROM t");
    EXPECT_THAT(rows, ::testing::AnyOf("0", "10000"));
    return rows != "0";
  });
  EXPECT_THAT(process->stop(), exits(0));
}

TEST_F(TargetRows, ARenamedSequenceIsFollowed) {
  catch_up();
  db.sql(
      "ALTER TABLE t RENAME TO u; ALTER SEQUENCE t_id_seq RENAME TO u_id_seq; INSERT INTO u "
      "DEFAULT VALUES");
  catch_up();
  EXPECT_EQ(target("INSERT INTO u DEFAULT VALUES RETURNING id"), "2");
}

TEST_F(TargetRows, SequencesFollowAndNeverGoBack) {
  db.sql("CREATE SEQUENCE alone; CREATE SEQUENCE unused; CREATE SEQUENCE ahead");
  prepare_target();
  target("SELECT setval('ahead', 50); ALTER SEQUENCE t_id_seq RENAME TO renamed");
  insert(3);
  db.sql("SELECT setval('unused', 20, false), setval('ahead', 5)");
  catch_up();
  EXPECT_EQ(
      target("SELECT concat_ws(' ', nextval('renamed'), nextval('unused'), nextval('ahead'))"),
      "4 20 51");
  Process process{feed(), hurried()};
  db.sql("SELECT setval('alone', 1000)");
  await([&] { return target("SELECT last_value FROM alone") == "1000"; });
  EXPECT_THAT(process.stop(), exits(0));

  db.sql("CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON t TO reader");
  insert(10);
  EXPECT_THAT(drain({"--username=reader"}), exits(0, "may not read sequence"));
  EXPECT_EQ(target("SELECT nextval('renamed')"), "14");
}

}  // namespace
}  // namespace walcat::test
