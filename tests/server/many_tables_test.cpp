// What thousands of tables cost, counted and not timed.
#include "support/decoding.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class ManyTables : public DecodingTest {
 protected:
  ManyTables()
      : DecodingTest(
            {.settings =
                 "log_statement = all\nmax_locks_per_transaction = 10\nmax_connections = 20"}) {}

  /// Runs the statement for each number from 1, which stands for %1$s in it.
  void repeat(int times, const std::string& statement) {
    db.sql(fmt::format(
        "DO $$ BEGIN FOR n IN 1..{} LOOP EXECUTE format('{}', n); COMMIT; END LOOP; END $$", times,
        statement));
  }

  std::size_t catalog_reads() const { return count(db.log(), "txid_current_snapshot"); }
};

TEST_F(ManyTables, TakeOneReadOfTheCatalogBesidesThatOfTheChecksOverASlowLink) {
  db.set_autovacuum(false);  // An ANALYZE is a reason to read the catalog again.
  db.sql("CREATE TABLE ev (id int PRIMARY KEY) PARTITION BY LIST (id)");
  repeat(1200,
         "CREATE TABLE p%1$s PARTITION OF ev FOR VALUES IN (%1$s); ALTER TABLE p%1$s REPLICA "
         "IDENTITY FULL");
  db.create_slot("s", "pgoutput");
  db.create_slot("text");
  repeat(1200, "INSERT INTO p%1$s VALUES (%1$s)");
  repeat(1200, "DELETE FROM p%1$s");
  Proxy proxy{db.host()};
  proxy.delay(50ms);
  const Words slowly{"-h", proxy.host(), "--drain"};
  const std::string keyed = must_run(
      stream_to("-", slowly + source() + Words{"--format=json", "--schema-changes"}), launch());
  EXPECT_EQ(count(keyed, R"("key":{"id":)"), 2400U);
  EXPECT_EQ(count(keyed, R"("op":"schema")"), 1200U);
  EXPECT_EQ(catalog_reads(), 2U);
  EXPECT_EQ(
      count(must_run(stream_to("-", slowly + Words{"-Stext", "--table=ev"}), launch()), "table "),
      2400U);
  EXPECT_EQ(catalog_reads(), 4U);
}

TEST_F(ManyTables, ThatComeAndGoLeaveNothingInTheCheckpoint) {
  db.create_slot("s", "pgoutput");
  const auto client =
      start(stream(source() + Words{"--format=json", "--exactly-once", "--table=*", "-F1"}));
  repeat(2100, "CREATE TABLE x%1$s (id int); INSERT INTO x%1$s VALUES (1)");
  await([&] { return count(output(), "\n") == 2100; });
  const auto await_stored = [&](std::size_t tables) {
    const std::string tables_in_states =
        R"([., inputs | .states] | add | with_entries(select(.value != "")) | keys[])";
    await([&] {
      insert(1);
      return count(run({"jq", tables_in_states, file + ".walcat"}).out, "table:") == tables;
    });
  };
  await_stored(2101);
  repeat(2100, "DROP TABLE x%1$s");
  db.sql("ANALYZE t");  // The server then describes it again, which makes walcat read the catalog.
  await_stored(1);
  EXPECT_EQ(count(read_file(file + ".walcat"), "table:"), 1U);
  EXPECT_EQ(client->stop(), silent_success);
}

TEST_F(ManyTables, AddLittleToTheCheckpointOrTheStateFileForOneChange) {
  repeat(400, "CREATE TABLE a_table_with_a_long_name_%1$s (id int PRIMARY KEY, a text, b text)");
  for (const bool exactly_once : {true, false}) {
    const std::string slot = exactly_once ? "once" : "state";
    const std::string out = folder / slot;
    const std::string stored = out + (exactly_once ? ".walcat" : ".state");
    const Words drain =
        walcat({"--create-slot", "--if-not-exists", "--start", "--format=json",
                "--publication=everything", "--backfill", "--drain", "-S", slot, "-f", out,
                exactly_once ? "--exactly-once" : "--state-file=" + stored});
    must_run(drain, launch());
    const std::string before = read_file(stored);
    const std::size_t lines = count(read_file(out), "\n");
    insert(1);
    must_run(drain, launch());
    EXPECT_EQ(count(read_file(out), "\n"), lines + 1);
    EXPECT_TRUE(read_file(stored).starts_with(before));
    EXPECT_LT(read_file(stored).size(), before.size() + 20'000);
    EXPECT_EQ(must_run({"jq", "-rs", "add | .position", stored}), db.confirmed(slot).text() + "\n");
    using std::filesystem::perms;
    EXPECT_EQ(std::filesystem::status(stored).permissions(),
              perms::owner_read | perms::owner_write);
  }
}

TEST_F(ManyTables, DoNotMakeSchemaLinesRepeatAChange) {
  repeat(2001, "CREATE TABLE x%1$s (id int)");
  db.create_slot("s");
  repeat(1999, "INSERT INTO x%1$s VALUES (1)");
  db.sql("INSERT INTO x2000 VALUES (1); INSERT INTO x2001 VALUES (1)");
  db.sql("TRUNCATE t, x2001");
  EXPECT_EQ(jq(R"(select(.op == "truncate").table)", json({"--schema-changes"})), "t x2001");
}

TEST_F(ManyTables, AreCopiedWithoutLockingAllTheirIndexesAtOnce) {
  db.sql(
      "CREATE TABLE ev (id int) PARTITION BY LIST (id); CREATE PUBLICATION rooted FOR TABLE ev "
      "WITH (publish_via_partition_root = true)");
  for (int index = 0; index < 15; ++index) db.sql("CREATE INDEX ON ev (id)");
  repeat(
      200,
      "CREATE TABLE p%1$s PARTITION OF ev FOR VALUES IN (%1$s); INSERT INTO p%1$s VALUES (%1$s)");
  ASSERT_THROW(db.sql("SELECT * FROM ev"), std::runtime_error) << "the server should lack the room";
  for (const char* publication : {"everything", "rooted"}) {
    const Outcome outcome =
        run(walcat({"--start", "--create-slot", "--snapshot", "--drain", "--format=json",
                    "--publication", publication, "-S", publication}));
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(count(outcome.out, R"("op":"read")"), 200U);
  }
}

}  // namespace
}  // namespace walcat::test
