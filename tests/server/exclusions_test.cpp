// That what is excluded stays out, whatever DDL does to its name or its place.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

/// Several feeds, each with a filter of its own and a file of its slot's name.
class Exclusions : public DecodingTest {
 protected:
  struct Feed {
    std::string slot;
    std::string filter;
  };

  Exclusions() {
    db.sql(R"(ALTER TABLE t ADD secret text; CREATE TABLE last (word text PRIMARY KEY);
      CREATE TABLE r (id int PRIMARY KEY, secret text) PARTITION BY RANGE (id);
      CREATE TABLE r1 PARTITION OF r FOR VALUES FROM (0) TO (1000))");
  }

  static std::vector<Feed> excluding(const std::string& table) {
    return {{"columns", "--exclude-column=" + table + ".secret"},
            {"tables", "--exclude-table=" + table}};
  }

  Words command(const Feed& feed, const Words& extra = {}) const {
    return stream_to(folder / feed.slot,
                     Words{"-S", feed.slot, "--create-slot", "--if-not-exists", "--exactly-once",
                           "--format=json", "--publication=everything", feed.filter} +
                         extra);
  }
  std::string output_of(const Feed& feed) const { return read_file(folder / feed.slot); }
  Outcome drain(const Feed& feed, const Words& extra = {}) const {
    return run(command(feed, extra + Words{"--drain"}));
  }

  std::vector<std::unique_ptr<Process>> follow(const std::vector<Feed>& feeds) {
    std::vector<std::unique_ptr<Process>> readers;
    for (const Feed& feed : feeds) {
      db.create_slot(feed.slot, "pgoutput");
      readers.push_back(std::make_unique<Process>(command(feed), launch()));
    }
    await_all_read(feeds, "started");
    return readers;
  }
  void await_all_read(const std::vector<Feed>& feeds, const std::string& word) {
    db.sql(fmt::format("INSERT INTO last VALUES ('{}')", word));
    for (const Feed& feed : feeds) await([&] { return contains(output_of(feed), word); });
  }

  void expect_no_secret(const std::vector<Feed>& feeds) const {
    for (const Feed& feed : feeds)
      EXPECT_EQ(jq(R"(select(tojson | contains("hush")))", output_of(feed)), "") << feed.filter;
  }
};

TEST_F(Exclusions, ARootThatGetsAnExcludedNameIsOutAlthoughTheServerKeepsItsOldOne) {
  db.sql("ALTER PUBLICATION everything SET (publish_via_partition_root)");
  const std::vector<Feed> feeds{{"tables", "--exclude-table=hidden"},
                                {"columns", "--exclude-column=hidden*.secret"}};
  const Feed late{"late", feeds.front().filter};
  db.create_slot(late.slot, "pgoutput");
  const auto readers = follow(feeds);
  db.sql("INSERT INTO r VALUES (1, 'open')");
  await_all_read(feeds, "first");
  db.sql("ALTER TABLE r RENAME TO hidden");
  db.sql("INSERT INTO hidden VALUES (2, 'hush')");
  await_all_read(feeds, "second");
  for (const Feed& feed : feeds)
    EXPECT_THAT(output_of(feed), AllOf(HasSubstr("open"), Not(HasSubstr("hush"))));
  EXPECT_THAT(drain(late), exits(0, "cannot tell whether"));
  EXPECT_THAT(output_of(late), Not(HasSubstr("hush")));
}

TEST_F(Exclusions, OutlastManyOtherTablesUnderALaggingFeed) {
  const auto for_each_other = [&](const std::string& statement) {
    db.sql(fmt::format(
        "DO $$ BEGIN FOR n IN 1..1500 LOOP EXECUTE format('{}', n); END LOOP; END $$", statement));
  };
  for_each_other("CREATE TABLE other%s (id int)");
  const auto feeds = excluding("t*");
  const auto readers = follow(feeds);
  for (const auto& reader : readers) reader->signal(SIGSTOP);
  // Only the stream tells of the second table.
  db.sql("CREATE TABLE t_new (secret text)");
  for (const char* table : {"t", "t_new"})
    db.sql(fmt::format("INSERT INTO {} (secret) VALUES ('hush')", table));
  for_each_other("INSERT INTO other%s VALUES (1)");
  for (const char* table : {"t", "t_new"}) {
    db.sql(fmt::format("ALTER TABLE {} RENAME secret TO open", table));
    db.sql(fmt::format("INSERT INTO {} (open) VALUES ('hush')", table));
    db.sql(fmt::format("ALTER TABLE {} RENAME TO u", table));
    db.sql("INSERT INTO u (open) VALUES ('hush')");
    db.sql("DROP TABLE u");
  }
  for (const auto& reader : readers) reader->signal(SIGCONT);
  await_all_read(feeds, "ended");
  expect_no_secret(feeds);
}

TEST_F(Exclusions, HoldBetweenTwoTimesUnderTheExcludedName) {
  const Feed feed{"tables", "--exclude-table=hidden"};
  ASSERT_THAT(drain(feed), exits(0));
  db.sql("ALTER TABLE t RENAME TO hidden; INSERT INTO hidden (secret) VALUES ('hush')");
  db.sql("ALTER TABLE hidden RENAME TO t; UPDATE t SET v = 'changed'");
  db.sql("ALTER TABLE t RENAME TO hidden");
  ASSERT_THAT(drain(feed), exits(0, "is left out"));
  expect_no_secret({feed});
}

TEST_F(Exclusions, StayWithADetachedPartitionThatTheBackfillFinds) {
  db.sql("INSERT INTO r VALUES (1, 'hush')");
  const auto feeds = excluding("r");
  for (const char* step : {"ALTER PUBLICATION everything SET (publish_via_partition_root)",
                           "ALTER TABLE r DETACH PARTITION r1", "INSERT INTO r1 VALUES (2, 'hush')",
                           "DROP TABLE r; INSERT INTO r1 VALUES (3, 'hush')"}) {
    db.sql(step);
    for (const Feed& feed : feeds)
      ASSERT_THAT(drain(feed, {"--backfill", "--reload-stale"}), exits(0)) << step;
  }
  expect_no_secret(feeds);
  EXPECT_EQ(jq(R"(select(.table == "r1") | .new.id // empty)", output_of(feeds.front())), "1 2 3");
}

TEST_F(Exclusions, AndChoicesHoldIfTheDetachingTransactionBeganBeforeTheChange) {
  const std::vector<Feed> hiding = excluding("r");
  const std::vector<Feed> hiding_since_a_run{{"known_columns", hiding[0].filter},
                                             {"known_tables", hiding[1].filter}};
  const Feed choosing{"chosen", "--table=r"};
  for (const Feed& feed : {hiding[0], hiding[1], choosing}) db.create_slot(feed.slot, "pgoutput");
  for (const Feed& feed : hiding_since_a_run) ASSERT_THAT(drain(feed), exits(0));

  Sql migration{db.conninfo()};
  migration("BEGIN; CREATE TABLE log ()");
  db.sql("INSERT INTO r VALUES (1, 'hush')");
  migration("ALTER TABLE r DETACH PARTITION r1; COMMIT");

  for (const auto& feeds : {hiding, hiding_since_a_run}) {
    for (const Feed& feed : feeds) EXPECT_THAT(drain(feed), exits(0));
    expect_no_secret(feeds);
  }
  EXPECT_THAT(drain(choosing), exits(0));
  EXPECT_EQ(jq(".new.secret", output_of(choosing)), "hush");
}

TEST_F(Exclusions, PassToTablesThatWerePartitionsWhileNobodyLooked) {
  const std::string create = "CREATE TABLE p PARTITION OF r DEFAULT";
  const std::string fill = "INSERT INTO r VALUES (1000, 'hush')";
  const std::string leave = "ALTER TABLE r DETACH PARTITION p";
  const std::vector<Words> sequences{
      {create, fill, leave, "ALTER TABLE p DROP id"},
      {create, fill, leave, "ALTER TABLE p RENAME secret TO open", "ALTER TABLE p ADD more int"},
      {"CREATE UNLOGGED TABLE p PARTITION OF r DEFAULT", fill, leave,
       "ALTER TABLE p RENAME secret TO open", "ALTER TABLE p SET LOGGED"},
      {create, "ALTER TABLE r RENAME secret TO open", "ALTER TABLE r ADD more int", fill,
       "DROP TABLE r"}};
  const auto feeds = excluding("r");
  for (const Words& steps : sequences) {
    for (const Words& between : {Words{"DROP TABLE IF EXISTS p"}, steps}) {
      for (const std::string& step : between) db.sql(step);
      for (const Feed& feed : feeds)
        ASSERT_THAT(drain(feed, {"--backfill", "--reload-stale"}), exits(0)) << steps.back();
    }
    expect_no_secret(feeds);
  }
}

TEST_F(Exclusions, StopAtAPartitionThatMayHaveHadTwoParents) {
  db.sql("CREATE TABLE twin (LIKE r) PARTITION BY RANGE (id)");
  const auto feeds = excluding("twin");
  for (const Feed& feed : feeds) ASSERT_THAT(drain(feed), exits(0));
  for (const char* step :
       {"ALTER TABLE r DETACH PARTITION r1", "ALTER TABLE twin ATTACH PARTITION r1 DEFAULT",
        "INSERT INTO twin VALUES (1, 'hush')", "ALTER TABLE twin DETACH PARTITION r1",
        "ALTER TABLE r ATTACH PARTITION r1 DEFAULT"})
    db.sql(step);

  EXPECT_THAT(drain(feeds[0]), exits(0));
  EXPECT_THAT(drain(feeds[1]), exits(1, "was a partition of \"public.twin\""));
  expect_no_secret(feeds);
  EXPECT_THAT(drain(feeds[1], {"--keep-table=r"}), exits(0));
  EXPECT_EQ(jq(".new.id", output_of(feeds[1])), "1");
}

TEST_F(Exclusions, LeaveNewTablesAloneThatOnlyHaveTheSameTypes) {
  db.sql(R"(CREATE TABLE audit (n int, who text) PARTITION BY RANGE (n);
            CREATE TABLE audit_ids (n int) PARTITION BY RANGE (n))");
  const Feed feed{"tables", "--exclude-table=audit*"};
  ASSERT_EQ(drain(feed), silent_success);
  for (const char* step : {"CREATE TABLE r2 (LIKE r)", "ALTER TABLE r ATTACH PARTITION r2 DEFAULT",
                           "INSERT INTO r VALUES (1000)", "CREATE TABLE ids (id int)",
                           "ALTER TABLE ids ADD PRIMARY KEY (id)", "INSERT INTO ids VALUES (1)"})
    db.sql(step);
  EXPECT_EQ(drain(feed), silent_success);
  EXPECT_EQ(jq(".table", output_of(feed)), "r2 ids");
}

TEST_F(Exclusions, LeaveATableWithTheSameColumnsAloneAfterAGrantOnThem) {
  db.sql("CREATE TABLE clean (LIKE r)");
  const auto feeds = excluding("r");
  for (const Feed& feed : feeds) ASSERT_EQ(drain(feed), silent_success);
  db.sql("GRANT SELECT (id, secret) ON clean TO PUBLIC");
  db.sql("INSERT INTO clean VALUES (1, 'open')");
  for (const Feed& feed : feeds) {
    EXPECT_EQ(drain(feed), silent_success);
    EXPECT_EQ(jq(".new.secret", output_of(feed)), "open");
  }
}

TEST_F(Exclusions, DoNotPassFromADroppedColumnToTheNextAndCanBeLifted) {
  db.sql("ALTER TABLE t ADD next text, ADD more_secret text");
  const Feed feed{"columns", "--exclude-column=*secret"};
  ASSERT_EQ(drain(feed), silent_success);
  for (const char* step :
       {"ALTER TABLE t DROP secret", "INSERT INTO t (next) VALUES ('a')",
        "ALTER TABLE t RENAME next TO later", "ALTER TABLE t RENAME more_secret TO open",
        "INSERT INTO t (later, open) VALUES ('b', 'hush')"})
    db.sql(step);
  EXPECT_THAT(drain(feed), exits(0, "--keep-column"));
  db.sql("INSERT INTO t (open) VALUES ('c')");
  EXPECT_EQ(drain(feed, {"--keep-column=t.open"}), silent_success);
  EXPECT_EQ(jq(".new | .open // .next // .later", output_of(feed)), "a b c");
}

TEST_F(Exclusions, OutlastARenameAndADropUnderAPluginThatTellsOnlyNames) {
  db.create_slot("s");
  const Words command = stream({"--exactly-once", "--drain", "--exclude-table=t"});
  ASSERT_EQ(run(command), silent_success);
  db.sql("ALTER TABLE t RENAME TO u; INSERT INTO u (secret) VALUES ('hush'); DROP TABLE u");
  db.sql("INSERT INTO last VALUES ('ended')");
  EXPECT_THAT(run(command), exits(0));
  EXPECT_THAT(output(), AllOf(HasSubstr("ended"), Not(HasSubstr("hush"))));
}

TEST_F(Exclusions, OutlastARenameInTheCreatingTransactionAndACrash) {
  const Feed feed{"columns", "--exclude-column=secret"};
  ASSERT_EQ(drain(feed), silent_success);
  db.sql(R"(CREATE TABLE n (id int, secret text); INSERT INTO n VALUES (1, 'hush');
            ALTER TABLE n RENAME secret TO open; INSERT INTO n VALUES (2, 'hush'))");
  db.stop(SIGQUIT);
  db.start();
  EXPECT_THAT(drain(feed), exits(0));
  EXPECT_EQ(jq(".new", output_of(feed)), R"({"id":1} {"id":2})");
}

TEST_F(Exclusions, BeginWithTheFirstRowAfterAParentGetsTheirName) {
  const auto feeds = excluding("hidden");
  const auto readers = follow(feeds);
  // A busy table is the one for which walcat would rather not read the catalog each time.
  for (int id = 0; id < 20; ++id) {
    db.sql(fmt::format("INSERT INTO r VALUES ({}, 'open')", id));
    await_all_read(feeds, fmt::format("row {}", id));
  }
  db.sql("ALTER TABLE r RENAME TO hidden");
  db.sql("INSERT INTO hidden VALUES (100, 'hush')");
  await_all_read(feeds, "ended");
  expect_no_secret(feeds);
  for (const Feed& feed : feeds) EXPECT_EQ(count(output_of(feed), "open"), 20U);
}

TEST_F(Exclusions, ThatNameATableAndNoColumnOfItStopARunUnlessItsStateExplainsThat) {
  const Feed knowing{"knowing", "--exclude-column=t.secret"};
  const Feed fresh{"fresh", knowing.filter};
  ASSERT_EQ(drain(knowing), silent_success);
  db.sql("ALTER TABLE t RENAME secret TO open");
  db.create_slot(fresh.slot, "pgoutput");
  db.sql("INSERT INTO t (v, open) VALUES ('shown', 'hush')");

  EXPECT_THAT(drain(fresh), exits(1, fresh.filter));
  EXPECT_EQ(output_of(fresh), "");
  EXPECT_THAT(drain(knowing), exits(0));
  EXPECT_EQ(jq(".new", output_of(knowing)), R"({"id":1,"v":"shown"})");

  db.sql("ALTER TABLE t DROP open");
  EXPECT_THAT(drain(knowing), exits(0));
  EXPECT_THAT(drain({"early", "--exclude-column=later.secret"}), exits(0));
}

}  // namespace
}  // namespace walcat::test
