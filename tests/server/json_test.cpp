#include "support/decoding.hpp"
#include "support/random_tables.hpp"

namespace walcat::test {
namespace {

using ::testing::MatchesRegex;

class Json : public DecodingTest {
 protected:
  Json() { db.create_slot("s", "pgoutput"); }
};

class JsonSources : public DecodingTest, public ::testing::WithParamInterface<std::string> {
 protected:
  JsonSources() { db.create_slot("s", GetParam()); }
  static bool pgoutput() { return GetParam() == "pgoutput"; }
};

INSTANTIATE_TEST_SUITE_P(, JsonSources, ::testing::Values("pgoutput", "test_decoding"),
                         [](const auto& test) { return test.param; });

TEST_F(Json, ALineHasTheDocumentedShapeAndTheCommitsPositionAndTime) {
  db.configure("track_commit_timestamp = on");
  db.create_slot("peer", "wal2json");
  db.sql("INSERT INTO t VALUES (1, 'a'); UPDATE t SET v = 'c'");
  const std::string xid = db.sql("SELECT xmin FROM t");
  const std::string time = db.sql(
      R"(SELECT to_char(pg_xact_commit_timestamp(xmin) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US') FROM t)");
  const std::string theirs = peek("peer", {"format-version=2", "include-lsn=1"});
  const auto padded = [&](const std::string& member) {
    return Lsn::parse(jq("select(.action == \"C\")." + member, theirs)).value_or(Lsn{}).padded();
  };
  const std::string place = fmt::format(R"("lsn":"{}","time":"{}+00:00")", padded("lsn"), time);
  ASSERT_THAT(padded("lsn"), MatchesRegex("00000000/0[0-9A-F]{7}"));

  EXPECT_EQ(json({"--transactions"}), fmt::format(R"({{"op":"begin","xid":{0},{1}}}
{{"op":"insert","schema":"public","table":"t","xid":{0},"seq":1,{1},"key":{{"id":1}},"new":{{"id":1,"v":"a"}},"old":null}}
{{"op":"update","schema":"public","table":"t","xid":{0},"seq":2,{1},"key":{{"id":1}},"new":{{"id":1,"v":"c"}},"old":null}}
{{"op":"commit","xid":{0},{1},"end_lsn":"{2}"}}
)",
                                                  xid, place, padded("nextlsn")));
}

TEST_P(JsonSources, EndLsnIsTheValueForStartpos) {
  db.copy_slot("s", "copy");
  insert(1);
  insert(1);
  const std::string ends = jq("select(.op == \"commit\").end_lsn", json({"--transactions"}));
  EXPECT_EQ(jq(".new.id", json({"-S", "copy", "--startpos", ends.substr(0, ends.find(' '))})), "2");
}

TEST_P(JsonSources, ValuesAreThoseOfToJsonbWhateverTheSettings) {
  RandomTables tables{db, 8,
                      pgoutput() ? RandomTables::OwnTypes::domains : RandomTables::OwnTypes::none};
  tables.insert(40);
  for (const char* choice :
       {"DateStyle = 'SQL, DMY'", "IntervalStyle = iso_8601", "TimeZone = 'Asia/Kathmandu'",
        "extra_float_digits = -5", "bytea_output = escape", "quote_all_identifiers = on",
        "client_encoding = LATIN1"}) {
    db.sql(fmt::format("ALTER DATABASE postgres SET {}", choice));
  }
  const std::string lines = json();
  db.sql("ALTER DATABASE postgres RESET ALL");
  EXPECT_EQ(count(lines, "\n"), 320U);
  EXPECT_EQ(tables.compare_with_to_jsonb(lines), "");
  tables.alter_rows();
  EXPECT_THAT(jq(".op", json()), AllOf(HasSubstr("update"), HasSubstr("delete")));
}

TEST_P(JsonSources, OtherTypesAndJsonThatWouldStopJqAreText) {
  db.sql(R"(CREATE TYPE pair AS (a int, b text); CREATE TYPE mood AS ENUM ('ok');
            CREATE TABLE odd (p pair, m mood[], j json);
            INSERT INTO odd VALUES ((1, 'a b'), '{ok}', '"\ud800"');
            INSERT INTO odd (j) VALUES ('"\udc00"'), ('"\ud83d\ude00"'), ('"\\ud800"'), ('"\u0000"');
            INSERT INTO odd (j) SELECT (repeat('[', n) || repeat(']', n))::json FROM unnest('{246,247,2000}'::int[]) n;
            INSERT INTO odd (j) SELECT (repeat('{"a":', n) || 1 || repeat('}', n))::json FROM unnest('{123,124}'::int[]) n)");
  const std::string lines = json();
  EXPECT_THAT(lines, HasSubstr(R"-("new":{"p":"(1,\"a b\")","m":"{ok}","j":"\"\\ud800\""})-"));
  EXPECT_EQ(jq(".new.j | if type == \"string\" then length else type end", lines),
            "8 8 1 6 1 array 494 4000 object 745");
}

TEST_P(JsonSources, NumbersAsStringsQuotesBigintAndNumeric) {
  db.sql(
      "CREATE TABLE n (a int, b bigint, c numeric, d float8, e bigint[], f jsonb);"
      "INSERT INTO n VALUES (1, 2, 3.0, 4.5, '{5,NULL}', '[6]')");
  EXPECT_THAT(json({"--numbers-as-strings"}),
              HasSubstr(R"({"a":1,"b":"2","c":"3.0","d":4.5,"e":["5",null],"f":[6]})"));
}

TEST_F(Json, TheKeyIsTheReplicaIdentityOrUnderFullThePrimaryKey) {
  db.sql(R"(CREATE TABLE indexed (id int PRIMARY KEY, u int NOT NULL UNIQUE);
            ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_u_key;
            CREATE TABLE whole (v text, id int PRIMARY KEY); ALTER TABLE whole REPLICA IDENTITY FULL;
            CREATE TABLE keyless (v int); ALTER TABLE keyless REPLICA IDENTITY FULL;
            CREATE TABLE log (v int))");
  db.sql(R"(INSERT INTO t VALUES (1, 'a'); UPDATE t SET id = 2; DELETE FROM t;
            INSERT INTO indexed VALUES (1, 5); DELETE FROM indexed;
            INSERT INTO whole VALUES (NULL, 1); DELETE FROM whole;
            INSERT INTO keyless VALUES (1); DELETE FROM keyless; INSERT INTO log VALUES (1))");
  db.sql("ALTER TABLE whole RENAME id TO renamed");
  EXPECT_EQ(jq("[.key, .old]", json()),
            R"([{"id":1},null] [{"id":2},{"id":1}] [{"id":2},{"id":2}] )"
            R"([{"u":5},null] [{"u":5},{"u":5}] [{"id":1},null] [{"id":1},{"v":null,"id":1}] )"
            R"([null,null] [null,{"v":1}] [null,null])");
}

TEST_F(Json, TheKeyOfATableIsKnownEvenIfItsCommitIsNotYetVisible) {
  const auto client = start(stream(source() + Words{"--format=json"}));
  db.sql("ALTER SYSTEM SET synchronous_standby_names = absent");
  db.sql("SET synchronous_commit = local; SELECT pg_reload_conf()");
  await([&] { return Sql{db.conninfo()}("SHOW synchronous_standby_names") == "absent"; });
  const std::jthread committer{[&] {
    Sql{db.conninfo()}(
        "CREATE TABLE late (id int PRIMARY KEY); ALTER TABLE late REPLICA IDENTITY FULL;"
        "INSERT INTO late VALUES (1)");
  }};
  await([&] {
    return !output().empty() ||
           db.sql(
               "SELECT count(*) FROM pg_stat_activity WHERE application_name "
               "= 'walcat' AND state = 'idle' AND query LIKE '%txid_current_snapshot%'") == "1";
  });
  db.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
  await([&] { return !output().empty(); });
  EXPECT_EQ(jq(".key", output()), R"({"id":1})");
}

TEST_P(JsonSources, AnUnchangedToastValueIsFilledInOrNamedButNeverNull) {
  db.sql("ALTER TABLE t ALTER v SET STORAGE EXTERNAL; ALTER TABLE t ADD n int");
  insert(1, 10'000);
  db.sql("UPDATE t SET n = 1");
  db.sql("ALTER TABLE t REPLICA IDENTITY FULL");
  db.sql("UPDATE t SET n = 2");
  EXPECT_EQ(jq("[(.new | keys), (.new.v | length), .unchanged]", json()),
            R"([["id","n","v"],10000,null] [["id","n"],0,["v"]] [["id","n","v"],10000,null])");
}

TEST_P(JsonSources, TruncatesAndMessagesAreNumberedAndEmptyTransactionsAreSilent) {
  db.sql(R"(CREATE TABLE "a, b" (id int))");
  db.sql(R"(TRUNCATE t, "a, b"; SELECT pg_logical_emit_message(true, 'p, sz: 1 content:', E'é\n');
            INSERT INTO t VALUES (1))");
  db.sql(R"(SELECT pg_logical_emit_message(false, 'bytes', '\x00ff10fb'::bytea))");
  db.sql(R"(SELECT pg_logical_emit_message(true, '', ''))");
  const std::string lines = json();
  EXPECT_EQ(
      jq("[.op, .seq, .table // .prefix, .transactional, .content // .content_base64]", lines),
      R"(["truncate",1,"t",null,null] ["truncate",2,"a, b",null,null] )"
      R"(["message",3,"p, sz: 1 content:",true,"é\n"] ["insert",4,"t",null,null] )"
      R"(["message",0,"bytes",false,"AP8Q+w=="] ["message",1,"",true,""])");
  EXPECT_EQ(jq("select(.seq > 0) | .lsn != null and .time != null", lines).starts_with("true"),
            pgoutput());
  EXPECT_EQ(jq(".xid | type", lines), "number number number number null number");
}

TEST_P(JsonSources, EachRowHasTheColumnsOfItsTimeEvenAfterTheTableIsGone) {
  db.sql(
      "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE g (a int, m mood); INSERT INTO g VALUES (1, "
      "'ok')");
  db.sql("ALTER TABLE g RENAME a TO b; ALTER TABLE g DROP m; INSERT INTO g VALUES (2)");
  db.sql(
      "ALTER TABLE g ALTER b TYPE text; ALTER TABLE g ADD c bool; INSERT INTO g VALUES (3, true)");
  db.sql(
      "ALTER TABLE g RENAME TO h; ALTER TABLE h REPLICA IDENTITY FULL; INSERT INTO h VALUES (4)");
  db.sql("DROP TABLE h; DROP TYPE mood");
  EXPECT_EQ(
      jq("[.table, .new]", json()),
      R"(["g",{"a":1,"m":"ok"}] ["g",{"b":2}] ["g",{"b":"3","c":true}] ["h",{"b":"4","c":null}])");
}

TEST_P(JsonSources, EveryEncodingComesOutAsUtf8) {
  const std::vector<std::pair<std::string, std::string>> samples{
      {"LATIN1", "é"},        {"LATIN9", "€"},  {"WIN1251", "ж"},    {"WIN1255", "ש"},
      {"WIN1258", "ê\u0323"}, {"KOI8R", "ж"},   {"ISO_8859_7", "λ"}, {"EUC_JP", "表"},
      {"EUC_KR", "한"},       {"EUC_CN", "表"}, {"EUC_TW", "表"},    {"EUC_JIS_2004", "表"},
      {"WIN866", "ж"},        {"WIN874", "ก"},  {"SQL_ASCII", "😀"}};
  for (const auto& [encoding, letter] : samples) {
    db.sql(fmt::format("CREATE DATABASE \"{0}\" ENCODING '{0}' LOCALE 'C' TEMPLATE template0",
                       encoding));
    Sql sql{fmt::format("{} client_encoding=UTF8 dbname={}", db.conninfo(), encoding)};
    sql(fmt::format(
        R"(CREATE TABLE "t{0}" ("c{0}" text); CREATE PUBLICATION "p{0}" FOR ALL TABLES)", letter));
    sql(fmt::format("SELECT pg_create_logical_replication_slot('other', '{}')", GetParam()));
    sql(
        fmt::format("INSERT INTO \"t{0}\" VALUES (repeat('{0}', 2000)); SELECT "
                    "pg_logical_emit_message(true, 'p', '{0}')",
                    letter));
    const Words publication = pgoutput() ? Words{"--publication=p" + letter} : Words{};
    const Outcome outcome = run(
        stream_to("-", publication + until_now()) +
        Words{"-S", "other", "-d", encoding, "--format=json", "--table=t?*", "--table=t" + letter});
    EXPECT_EQ(outcome.err, "") << encoding;
    EXPECT_EQ(jq(fmt::format(".content // [.table, .new[\"c{0}\"] == \"{0}\" * 2000]", letter),
                 outcome.out),
              fmt::format("[\"t{0}\",true] {0}", letter))
        << encoding;
    sql("SELECT pg_drop_replication_slot('other')");
  }
}

TEST_P(JsonSources, BytesThatCannotBeConvertedAreKeptAndMakeNoKey) {
  db.sql("CREATE DATABASE bytes ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0");
  db.sql("SELECT pg_drop_replication_slot('s')");
  Sql sql{db.conninfo() + " dbname=bytes"};
  sql("CREATE TABLE \"t\xe9\" (\"c\xe9\" text); CREATE TABLE k (id text PRIMARY KEY, v text); "
      "CREATE PUBLICATION everything FOR ALL TABLES");
  sql(fmt::format("SELECT pg_create_logical_replication_slot('s', '{}')", GetParam()));
  sql("INSERT INTO \"t\xe9\" VALUES ('a\xff\xc3\"'), ('\xed\xa0\x80 \xf4\x90\x80\x80 é'); "
      "INSERT INTO k VALUES ('\xe8', 'a'), ('ok', '\xe9'); DELETE FROM k WHERE v = 'a'; "
      "SELECT pg_logical_emit_message(true, '\xe9', '\xe9')");
  const auto look = [&](const Words& extra) {
    return run(walcat({"--start", "--peek", "-d", "dbname=bytes client_encoding=UTF8"}) + source() +
               extra);
  };
  const Outcome plain = look({"--format=json", "--table=t*,k"});
  EXPECT_EQ(plain.err, "");
  EXPECT_THAT(
      plain.out,
      AllOf(HasSubstr(R"("table":"t�")"), HasSubstr(R"({"c�":"a��\""})"),
            HasSubstr(R"({"c�":"��� ���� é"})"),
            HasSubstr(
                R"("base64":{"table":"dOk=","columns":{"c�":"Y+k="},"new":{"c�":"Yf/DIg=="}}})"),
            HasSubstr(R"("content_base64":"6Q==","base64":{"prefix":"6Q=="}})")));
  EXPECT_EQ(
      jq(R"(select(.table == "k") | [.key.id, .base64])", plain.out),
      fmt::format(
          R"([null,{{"new":{{"id":"6A=="}}}}] [{},{{"new":{{"v":"6Q=="}}}}] [null,{{"old":{{"id":"6A=="}}}}])",
          pgoutput() ? R"("ok")" : "null"));

  const Outcome named = look({"--format=json", "--encoding=Latin-1", "--table=té,k"});
  EXPECT_EQ(named.err, "");
  EXPECT_EQ(
      jq("[.table, (.new // .old | .id // empty), .content // empty, .base64 // empty]", named.out),
      R"(["té"] ["té"] ["k","è"] ["k","ok"] ["k","è"] [null,"é"])");
  if (!pgoutput()) return;
  EXPECT_THAT(look({"--format=wal2json"}), exits(1, "would not identify its row", "--encoding"));
  EXPECT_THAT(look({"--format=wal2json", "--encoding=win_1252"}), exits(0));
}

TEST_F(Json, AnEncodingHasToBeOneThatTheDatabaseCanHold) {
  const auto with = [&](const std::string& name) {
    return read({"--format=json", "--encoding=" + name});
  };
  EXPECT_THAT(with("klingon"), exits(1, R"(invalid value "klingon")", "LATIN1"));
  EXPECT_THAT(with("sjis"), exits(1, "SJIS, whose characters can contain ASCII bytes"));
  EXPECT_THAT(with("latin1"), exits(1, "the database has the encoding UTF8"));
  EXPECT_EQ(with("utf-8"), silent_success);
}

TEST_P(JsonSources, ATruncateKeepsItsFlags) {
  db.sql(
      "TRUNCATE t; TRUNCATE t CASCADE; TRUNCATE t RESTART IDENTITY; TRUNCATE t RESTART IDENTITY "
      "CASCADE");
  EXPECT_EQ(jq("[.cascade, .restart_identity]", json()),
            "[false,false] [true,false] [false,true] [true,true]");
}

TEST_F(Json, WhatCannotWorkIsRefusedBeforeAnythingIsConsumed) {
  db.create_slot("text");
  db.create_slot("other", "wal2json");
  db.sql("SELECT pg_create_logical_replication_slot('prepared', 'test_decoding', false, true)");
  insert(1);
  const std::string positions =
      "SELECT string_agg(confirmed_flush_lsn::text, ' ') FROM pg_replication_slots";
  const std::string before = db.sql(positions);
  const std::vector<std::pair<Words, std::string>> cases{
      {{"-Sother"}, "cannot be used with a slot of plugin \"wal2json\""},
      {{"-Sprepared"}, "a two-phase slot"},
      {{"-Stext", "-o", "stream-changes"}, "option \"stream-changes\""},
      {{"-Stext", "--publication=p"}, "--publication cannot be used with a slot of plugin"},
      {{"-Stext", "--format=wal2json"}, "hint: Create the slot with --publication"},
      {{}, "needs a publication"},
      {{"--publication=p", "-o", "streaming=parallel"}, "option \"streaming\""},
      {{"--publication=p", "-o", "binary"}, "option \"binary\""},
      {{"--publication=p", "--format=raw", "--table=t"}, "add --format=json"},
      {{"-Snew", "--create-slot", "-P", "decoderbufs"}, "a slot of plugin \"decoderbufs\""},
      {{"-Snew", "--create-slot", "--two-phase"}, "a two-phase slot"}};
  for (const auto& [words, message] : cases) {
    EXPECT_THAT(run(stream(Words{"--format=json"} + words)), exits(1, message));
  }
  EXPECT_EQ(db.sql(positions), before);
  EXPECT_FALSE(std::filesystem::exists(file));
}

TEST_F(Json, ThePluginsOwnOptionsCanNameThePublication) {
  insert(1);
  const Outcome outcome =
      run(walcat({"--start", "--format= JSON"}) + until_now() +
          plugin_options({"proto_version=2", R"(publication_names= P, "everything")"}));
  EXPECT_EQ(jq(".new.id", outcome.out), "1") << outcome;
}

TEST_F(Json, ACheckpointRemembersWhatShapedTheOutput) {
  insert(1);
  const Words command =
      stream({"--exactly-once", "--publication=p", "--format=json"}) + until_now();
  ASSERT_EQ(run(command + Words{"--table=t", "--table=t*", "--op=insert,delete"}), silent_success);
  EXPECT_EQ(run(command + Words{"--op=DELETE, insert", "--table=t*", "--table=t"}), silent_success);
  for (const Words& changed :
       {Words{}, Words{"--table=t", "--table=t*", "--op=insert,delete", "--transactions"}}) {
    EXPECT_THAT(run(command + changed), exits(1, "the output options have changed", "--table=t*"));
  }
}

}  // namespace
}  // namespace walcat::test
