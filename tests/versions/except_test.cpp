// A publication's EXCEPT clause, and whatever clause comes next.
#include "support/backfilling.hpp"

namespace walcat::test {
namespace {

class Except : public BackfillTest {
 protected:
  Except() : BackfillTest({.bin = server_of_version(19)}) {
    db.sql(R"(CREATE TABLE secrets (v text); CREATE TABLE heir () INHERITS (secrets);
      CREATE TABLE vault (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
      CREATE TABLE drawer PARTITION OF vault DEFAULT;
      INSERT INTO secrets VALUES ('hush'); INSERT INTO heir VALUES ('hush');
      INSERT INTO vault VALUES (1, 'hush');
      CREATE PUBLICATION most FOR ALL TABLES EXCEPT (TABLE secrets, vault))");
    insert(2, 1);
    publication = "most";
  }

  std::string snapshot(const Words& extra = {}) {
    return jq(R"(select(.op == "read") | .table + (.new | tojson))",
              must_run(walcat({"-Sonce", "--create-slot", "--temporary", "--snapshot", "--start",
                               "--drain", "--format=json", "--publication=most"}) +
                           extra,
                       launch()));
  }
};

TEST_F(Except, KeepsTablesOutOfCopiesAndFindings) {
  const std::string rows_of_t = R"(t{"id":1,"v":"x"} t{"id":2,"v":"x"})";
  EXPECT_EQ(snapshot(), rows_of_t);
  EXPECT_EQ(drain(), silent_success);
  EXPECT_EQ(reasons("backfill_begin"), "t:new");
  EXPECT_THAT(run(walcat({"--check", "--publication=most"})).out, StartsWith("OK"));

  db.sql("ALTER PUBLICATION most SET (publish_via_partition_root)");
  EXPECT_EQ(snapshot(), rows_of_t);
  db.sql("CREATE PUBLICATION one FOR TABLE drawer");
  EXPECT_EQ(snapshot({"--publication=one"}), R"(drawer{"id":1,"v":"hush"} )" + rows_of_t);
}

TEST_F(Except, IsFollowedAsItChanges) {
  ASSERT_EQ(drain(), silent_success);
  db.sql("ALTER PUBLICATION most SET ALL TABLES EXCEPT (TABLE secrets, t)");
  insert(1);
  EXPECT_THAT(drain({"--reload-stale"}), exits(0));
  EXPECT_EQ(reasons("stale"), "t:unpublished");
  db.sql("ALTER PUBLICATION most SET ALL TABLES EXCEPT (TABLE secrets)");
  EXPECT_THAT(drain({"--reload-stale"}), exits(0));
  EXPECT_EQ(reasons("backfill_end"), "t:new drawer:new t:new");
  EXPECT_EQ(faults(), "");
}

TEST_F(Except, ThatHasHeldATableOnlyBetweenTwoRunsHasItCopiedAgain) {
  db.sql("DROP PUBLICATION p");
  ASSERT_EQ(drain(), silent_success);
  db.sql("ALTER PUBLICATION most SET ALL TABLES EXCEPT (TABLE secrets, vault, t)");
  db.sql("DELETE FROM t WHERE id = 1");
  db.sql("ALTER PUBLICATION most SET ALL TABLES EXCEPT (TABLE secrets, vault)");
  db.sql("SELECT pg_stat_force_next_flush()");  // As if some seconds had passed.
  EXPECT_THAT(drain({"--reload-stale"}), exits(0));
  EXPECT_EQ(faults(), "");
}

TEST_F(Except, LetsOtherTablesPassALockedOne) {
  db.sql("CREATE TABLE busy (id int PRIMARY KEY)");
  db.create_slot("s", "pgoutput");
  Sql other{db.conninfo()};
  other("BEGIN; LOCK busy, secrets");
  const auto reader = follow();
  await_lines("backfill_end");
  EXPECT_THAT(run(walcat({"--check", "--backfill", "--publication=most"})).out, StartsWith("OK"));
  EXPECT_EQ(reasons("backfill_end"), "t:new");
}

// No release has a clause that walcat does not know, so this changes the server's answer instead.
TEST_F(Except, AndAnyLaterClauseAreTheServersToDecide) {
  db.sql(R"(CREATE TABLE withheld (id int PRIMARY KEY); INSERT INTO withheld VALUES (1);
    CREATE PUBLICATION narrow FOR TABLE t (id) WHERE (id > 1);
    ALTER FUNCTION pg_get_publication_tables(text[], oid) RENAME TO real_answer;
    CREATE FUNCTION pg_catalog.pg_get_publication_tables(text[], oid, OUT pubid oid, OUT relid oid,
                                                         OUT attrs int2vector, OUT qual pg_node_tree)
      RETURNS SETOF record RETURN real_answer('{narrow}', $2))");
  EXPECT_EQ(snapshot(), R"(t{"id":2})");
  EXPECT_THAT(drain(), exits(0));
  EXPECT_EQ(jq(R"(select(.op == "read") | .table + (.new | tojson))", output()), R"(t{"id":2})");
}

}  // namespace
}  // namespace walcat::test
