#include "support/decoding.hpp"
#include "support/random_tables.hpp"
#include "support/versions.hpp"

namespace walcat::test {
namespace {

class SnapshotRows : public DecodingTest, public ::testing::WithParamInterface<int> {
 protected:
  SnapshotRows() : DecodingTest({.bin = server_of_version(GetParam())}) {}

  static std::string rows_of(const std::string& lines) {
    // jq would round the numbers, so the text is cut instead.
    const std::string script = R"-(s/^.*"op":"(read|insert)",(.*),"xid":.*("key":.*)/\2 \3/p)-";
    return must_run({"sort"}, {.input = must_run({"sed", "-nE", script}, {.input = lines})});
  }
};

INSTANTIATE_TEST_SUITE_P(, SnapshotRows, ::testing::ValuesIn(versions()),
                         ::testing::PrintToStringParamName());

TEST_P(SnapshotRows, LookAsTheyDoInTheStream) {
  const Words taking =
      walcat({"--create-slot", "--snapshot", "--start", "--drain", "--format=json", "-Snew"});
  if (GetParam() < 12) {
    EXPECT_THAT(run(taking), exits(1, "--snapshot needs PostgreSQL 12"));
    return;
  }
  RandomTables tables{db, 6, RandomTables::OwnTypes::domains};
  db.sql(R"(CREATE TABLE orders (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
            CREATE TABLE low (v text, id int NOT NULL); ALTER TABLE orders ATTACH PARTITION low DEFAULT;
            CREATE TABLE heir (more int) INHERITS (t); CREATE TABLE bare (); CREATE UNLOGGED TABLE scratch (id int);
            CREATE TABLE computed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED, secret text);
            CREATE PUBLICATION rooted FOR TABLE orders, computed WITH (publish_via_partition_root = true))");
  std::vector<Words> sources{{},
                             {"--publication=everything"},
                             {"--publication=rooted", "--publication=p", "--exclude-table=heir"},
                             {"--publication=everything", "--publication=rooted", "--table=orders",
                              "--table=comp*", "--exclude-column=secret"}};
  if (GetParam() >= 15) {
    db.sql(
        "CREATE PUBLICATION odd FOR TABLE ONLY t (id) WHERE (id % 2 = 1), low WHERE (id > 1);"
        "CREATE PUBLICATION two FOR TABLE ONLY t (id) WHERE (id = 2)");
    sources.push_back({"--publication=odd", "--publication=two", "--exclude-table=heir"});
  }
  if (GetParam() >= 18) {
    db.sql(
        "ALTER TABLE computed ADD thrice int GENERATED ALWAYS AS (id * 3) VIRTUAL;"
        "CREATE PUBLICATION stored FOR TABLE computed WITH (publish_generated_columns = stored)");
    sources.push_back({"--publication=stored"});
  }
  db.create_slot("pgoutput", "pgoutput");
  db.create_slot("text");
  tables.insert(10);
  insert(4);
  db.sql(
      R"(INSERT INTO orders VALUES (1, E'\t\\N\b\f\r\013'), (2, '\N'); INSERT INTO heir VALUES (9, 'v', 1); INSERT INTO bare DEFAULT VALUES;
            INSERT INTO scratch VALUES (1); INSERT INTO computed (id, secret) VALUES (1, 'hush');
            ALTER DATABASE postgres SET DateStyle = German)");

  for (const Words& source : sources) {
    const Outcome streamed = run(
        walcat({"--start", "--peek", "--format=json", source.empty() ? "-Stext" : "-Spgoutput"}) +
        source);
    const Outcome copied = run(taking + source);
    ASSERT_THAT(copied, exits(0));
    ASSERT_NE(rows_of(streamed.out), "") << streamed;
    EXPECT_EQ(difference(rows_of(copied.out), rows_of(streamed.out)), "")
        << ::testing::PrintToString(source);
    db.sql("SELECT pg_drop_replication_slot('new')");
  }

  EXPECT_THAT(run(taking + Words{"--enable-failover", "--table=t"}), exits(0));
  EXPECT_EQ(contains(db.slot("new", "to_jsonb(pg_replication_slots)"), R"("failover": true)"),
            GetParam() >= 17);
}

}  // namespace
}  // namespace walcat::test
