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
