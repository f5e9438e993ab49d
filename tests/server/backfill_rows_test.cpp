#include "support/backfilling.hpp"
#include "support/proxy.hpp"
#include "support/random_tables.hpp"

// That a copy has the right rows, whatever the table and whatever happens to it meanwhile.
namespace walcat::test {
namespace {

class BackfillRows : public BackfillTest {
 protected:
  BackfillRows()
      : BackfillTest(
            {.settings = "synchronous_standby_names = 'absent'\nsynchronous_commit = local"}) {}

  void insert_large_values(int rows) {
    db.sql("ALTER TABLE t ALTER v SET STORAGE EXTERNAL, ADD n int");
    insert(rows, 3000);
  }
  /// It is streamed at once, and visible after `show_commits`.
  std::jthread commit_unseen(const std::string& statement) {
    std::jthread writer{
        [statement, this] { Sql{db.conninfo()}("SET synchronous_commit = on;" + statement); }};
    await([&] {
      return !db.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'").empty();
    });
    return writer;
  }
  void show_commits() {
    db.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
  }
  void finish(Process& reader) {
    ASSERT_THAT(reader.stop(), exits(0));
    ASSERT_THAT(drain(), exits(0));
    EXPECT_EQ(faults(), "");
  }
};

TEST_F(BackfillRows, HaveTheValuesOfTheTable) {
  RandomTables tables{db, 6, RandomTables::OwnTypes::domains};
  tables.insert(20);
  db.sql(
      "ALTER DATABASE postgres SET DateStyle = German; ALTER DATABASE postgres SET "
      "extra_float_digits = -5");
  ASSERT_EQ(drain({"--exclude-table=t"}), silent_success);
  EXPECT_EQ(tables.compare_with_to_jsonb(must_run({"grep", R"(^{"op":"read")", file})), "");
}

TEST_F(BackfillRows, ComeOnceEachWhateverTheKey) {
  db.sql(
      R"(CREATE SCHEMA more; CREATE EXTENSION citext SCHEMA more; CREATE TYPE mood AS ENUM ('z', 'a', 'm');
    CREATE DOMAIN humour AS mood; CREATE TYPE pair AS (a int, b text);
    CREATE TABLE source AS SELECT n, (ARRAY['a', 'B', E'\t''\\', 'é'])[1 + n % 4] || n AS word, (enum_range(NULL::mood))[1 + n % 3] AS mood
      FROM generate_series(1, 40) n;
    DROP TABLE t; ALTER TABLE source SET UNLOGGED)");
  const std::vector<std::pair<std::string, std::string>> keys{
      {"word COLLATE \"und-x-icu\" AS k", "k"},
      {"word::more.citext AS k", "k"},
      {"mood AS j, word::more.citext AS k, n", "j, k, n"},
      {"n, mood::humour AS j", "j, n"},
      {"word::char(9) AS k", "k"},
      {"word::name COLLATE \"und-x-icu\" AS k", "k"},
      {"word::varchar(9) AS \"K {}\"", "\"K {}\""},
      {"n / 7.0::float8 AS k", "k"},
      {"md5(word)::uuid AS k", "k"},
      {"textsend(word) AS k", "k"},
      {"n::bit(8) AS k", "k"},
      {"ARRAY[n % 3, n] AS k", "k"},
      {"(n % 3, word)::pair AS k", "k"},
      {"now() + n * '1 microsecond'::interval AS k", "k"},
      {"('10.0.0.' || n)::cidr AS k", "k"}};
  int number = 0;
  for (const auto& [columns, key] : keys)
    db.sql(fmt::format(
        "CREATE TABLE k{0} AS SELECT {1} FROM source; ALTER TABLE k{0} ADD PRIMARY KEY ({2})",
        ++number, columns, key));
  ASSERT_EQ(drain({"--backfill-rate=170"}), silent_success);
  EXPECT_EQ(jq(R"(select(.op == "backfill_end" and .rows != 40))", output()), "");
  EXPECT_EQ(
      count(must_run({"sort", "-u"},
                     {.input = must_run({"jq", "-c", "select(.key) | [.table, .key]", file})}),
            "\n"),
      40 * keys.size());
}

TEST_F(BackfillRows, ObeyRowFiltersColumnListsAndWalcatsFilters) {
  publication = "few";
  db.sql(
      "ALTER TABLE t ADD secret text DEFAULT 'hush', ADD unlisted text DEFAULT 'hush';"
      "CREATE TABLE unwanted AS SELECT 'hush' AS v; CREATE TABLE keyed (secret text PRIMARY KEY, n "
      "int); INSERT INTO keyed VALUES ('hush', 1);"
      "CREATE PUBLICATION few FOR TABLE t (id, v, secret) WHERE (id % 1000 = 0), unwanted, keyed");
  insert(3000, 1);
  EXPECT_THAT(drain({"--exclude-table=unwanted", "--exclude-column=secret"}),
              exits(0, R"("public.keyed" has no usable key)"));
  EXPECT_EQ(jq("select(.new) | .new", output()),
            R"({"n":1} {"id":1000,"v":"x"} {"id":2000,"v":"x"} {"id":3000,"v":"x"})");
  EXPECT_THAT(read_file(file + ".walcat"), Not(HasSubstr("hush")));
}

TEST_F(BackfillRows, ComeFromADatabaseInAnotherEncoding) {
  db.sql("CREATE DATABASE old ENCODING LATIN1 LOCALE 'C' TEMPLATE template0");
  Sql old{db.conninfo() + " dbname=old client_encoding=UTF8"};
  old(R"(CREATE TABLE "é" ("ü" text PRIMARY KEY); INSERT INTO "é" SELECT 'ß' || n FROM generate_series(1, 99) n;
         CREATE PUBLICATION everything FOR ALL TABLES)");
  const auto reader = follow({"-dold", "--backfill-rate=50"});
  await_lines("read");
  ASSERT_EQ(reader->stop(), silent_success);
  ASSERT_EQ(drain({"-dold"}), silent_success);
  EXPECT_EQ(lines_of("read"), 99U);
  EXPECT_EQ(run(walcat({"-dold", "--reload=é"})), silent_success);
  ASSERT_EQ(drain({"-dold"}), silent_success);
  EXPECT_EQ(reasons("backfill_end"), "é:new é:reload");
}

TEST_F(BackfillRows, AreFoundByTheBytesOfTheirNamesAndKeys) {
  db.sql("CREATE DATABASE bytes ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0");
  Sql{db.conninfo() + " dbname=bytes"}(
      "CREATE TABLE \"t\xe9\" (\"c\xe9\" text PRIMARY KEY); CREATE PUBLICATION everything FOR ALL "
      "TABLES; "
      "INSERT INTO \"t\xe9\" SELECT '\xe8' || n FROM generate_series(1, 2500) n");
  ASSERT_EQ(drain({"-dbytes"}), silent_success);
  EXPECT_EQ(count(output(), R"("key":null,"new":{"c�":"�)"), 2500U);
  ASSERT_EQ(drain({"-dbytes", "--encoding=LATIN1"}).status, 0);
  EXPECT_EQ(count(output(), R"("key":{"cé":"è)"), 2500U);
}

TEST_F(BackfillRows, CanGrowFarWiderInTheMiddleOfATable) {
  insert(5000, 1);
  insert(12, 1'500'000);
  insert(5000, 1);
  ASSERT_EQ(drain(), silent_success);
  EXPECT_EQ(lines_of("read"), 10'012U);
  EXPECT_EQ(faults(), "");
}

TEST_F(BackfillRows, WaitForACommitThatIsStreamedButNotVisible) {
  insert(3);
  auto reader = follow();
  await_lines("backfill_end");
  for (const bool restarts : {false, true}) {
    const std::size_t copies = lines_of("backfill_end");
    const std::jthread writer = commit_unseen("UPDATE t SET v = v || 'y' WHERE id = 2");
    await_lines("update", copies);
    if (restarts) {
      EXPECT_THAT(reader->stop(), exits(0));
      reader = follow();
    }
    must_run(walcat({"--reload=t"}), launch());
    await([&] {
      return contains(reader->err(), "has to wait") || lines_of("backfill_end") > copies;
    });
    show_commits();
    await_lines("backfill_end", copies + 1);
    EXPECT_EQ(faults(), "");
  }
}

TEST_F(BackfillRows, WaitForATransactionThatWasOpenWhenThePublicationTookTheirTable) {
  publication = "p";
  db.sql("CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)");
  auto reader = follow();
  await_lines("backfill_end");
  Sql other{db.conninfo()};
  other("BEGIN; UPDATE late SET id = 2");
  db.sql("ALTER PUBLICATION p ADD TABLE late");
  for (int run = 0; run < 2; ++run) {
    await([&] { return contains(reader->err(), "has to wait") || lines_of("backfill_end") > 1; });
    ASSERT_THAT(reader->stop(), exits(0));
    reader = follow();
  }
  other("COMMIT");
  await_lines("backfill_end", 2);
  finish(*reader);
}

TEST_F(BackfillRows, AreNotReadAgainForChangesOfOtherRows) {
  insert(60'000, 1);
  Proxy proxy{db.host()};
  const auto reader = follow({"--backfill-rate=1000", "-h", proxy.host()});
  await_lines("read");
  proxy.hold_after(0);
  db.sql("UPDATE t SET v = 'y' WHERE id > 5000");
  // Then as many chunks are held as can be.
  const auto scans = [&] { return db.sql("SELECT idx_scan FROM pg_stat_user_tables"); };
  await([&] {
    const std::string before = scans();
    return holds_for(1500ms, [&] { return scans() == before; });
  });
  Sql other{db.conninfo()};
  other("BEGIN; LOCK t");
  const std::size_t rows = lines_of("read");
  proxy.release();
  await_lines("update", 55'000);
  await_lines("read", rows + 300);
  other("COMMIT");
  finish(*reader);
}

TEST_F(BackfillRows, GetTheChangesThatPassThemWhileTheyAreHeld) {
  insert_large_values(300);
  Proxy proxy{db.host()};
  proxy.delay(10ms);
  const auto reader = follow({"--backfill-rate=200", "-h", proxy.host()});
  for (int round = 0; lines_of("backfill_end") == 0; ++round) {
    db.sql(fmt::format(
        "UPDATE t SET n = {0} WHERE id % 3 = {0} % 3; DELETE FROM t WHERE id = {0} * 7", round));
    std::this_thread::sleep_for(10ms);
  }
  finish(*reader);
}

TEST_F(BackfillRows, AreDroppedIfATruncatePassesThemWhileTheyAreHeld) {
  insert(1000);
  Proxy proxy{db.host()};
  const auto reader = follow({"--backfill-rate=100", "-h", proxy.host()});
  await_lines("read");
  // The stream has to reach the next chunks' bound through this transaction.
  proxy.hold_after(0);
  db.sql("INSERT INTO t (id) VALUES (0)");
  const auto chunks_read = [&] {
    return std::stoi(db.sql("SELECT idx_scan FROM pg_stat_user_tables"));
  };
  await([&, before = chunks_read()] { return chunks_read() > before; });
  db.sql("TRUNCATE t");
  proxy.release();
  await_lines("backfill_end");
  finish(*reader);
}

TEST_F(BackfillRows, KeepTheirLargeValuesWhenTheirKeysMoveBehindTheCursor) {
  insert_large_values(1500);
  for (const char* moved : {"id BETWEEN 1490 AND 1500", "id > 300"}) {
    const std::size_t rows = lines_of("read");
    const auto reader = follow({"--backfill-rate=100"});
    await_lines("read", rows + 1);
    db.sql(fmt::format("UPDATE t SET id = -id WHERE {}", moved));
    finish(*reader);
    must_run(walcat({"--reload=t"}), launch());
  }
}

TEST_F(BackfillRows, OfATableWithoutAKeyAreThoseOfOnePointInTheStream) {
  db.sql(
      "DROP TABLE t; CREATE TABLE t (id serial, v text); ALTER TABLE t REPLICA IDENTITY FULL;"
      "CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); INSERT INTO deferred VALUES (1)");
  insert(51'000, 1);
  const auto reader = follow();
  while (lines_of("backfill_end") < 2) db.sql("INSERT INTO t (id) VALUES (0)");
  EXPECT_THAT(reader->err(), AllOf(HasSubstr(R"("public.t" has no usable key)"),
                                   HasSubstr(R"("public.deferred" has no usable key)")));
  finish(*reader);
  EXPECT_EQ(slots(), "s");
}

TEST_F(BackfillRows, OfATableWithoutAKeyBeginAgainAfterAKill) {
  db.sql("ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL");
  insert(51'000, 1);
  const auto reader = follow({"--backfill-rate=20000"});
  await_lines("read");
  kill(*reader);
  EXPECT_THAT(drain(), exits(0, "the rest is rows that are read again"));
  EXPECT_EQ(lines_of("backfill_begin"), 1U);
  EXPECT_EQ(lines_of("read"), 51'000U);
}

TEST_F(BackfillRows, AreRightAcrossAWraparoundOfTransactionIds) {
  insert_large_values(200);
  skip_to_xids({0x6000'0000U, 0xC000'0000U, 0xFFFF'FF00U});
  const auto reader = follow({"--backfill-rate=100"});
  await_lines("read");
  for (int round = 0; round < 300; ++round)
    db.sql(fmt::format("UPDATE t SET n = {0} WHERE id % 50 = {0} % 50", round));
  ASSERT_EQ(db.sql("SELECT txid_current() >> 32"), "1");
  const std::jthread writer = commit_unseen("UPDATE t SET n = -1");
  must_run(walcat({"--reload=t"}), launch());
  await([&] {
    return contains(reader->err(), "has to wait") || contains(reasons("backfill_end"), "reload");
  });
  show_commits();
  finish(*reader);
  EXPECT_EQ(reasons("stale"), "");
}

}  // namespace
}  // namespace walcat::test
