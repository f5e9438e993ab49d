// --create-publication by itself.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

/// The role owner has its tables and no REPLICATION.
class Publishing : public ServerTest {
 protected:
  Publishing() {
    db.sql(R"(CREATE ROLE owner LOGIN; CREATE ROLE other LOGIN;
              GRANT CREATE ON DATABASE postgres TO owner; CREATE SCHEMA shop AUTHORIZATION owner;
              SET ROLE owner; CREATE TABLE shop."Or""ders" (id int PRIMARY KEY);
              CREATE TABLE shop.keyless (v int); RESET ROLE)");
  }

  Outcome publish(const Words& extra) const {
    return run(Words{walcat_program(), "-dpostgres", "-Uowner", "--create-publication",
                     "--publication=my shop", "--table=shop.*"} +
               extra);
  }
  std::string published() {
    return db.sql(
        "SELECT string_agg(tablename, ' ') FROM pg_publication_tables "
        "WHERE pubname = 'my shop'");
  }

  const std::string only_orders = "--exclude-table=keyless";
};

TEST_F(Publishing, NeedsNeitherReplicationNorASlotAndCanBeRepeated) {
  EXPECT_THAT(publish({}), exits(1, "would make UPDATE and DELETE fail on shop.keyless"));
  EXPECT_THAT(publish({only_orders, "-Uother"}), exits(1, "permission denied", "--dry-run"));
  EXPECT_EQ(publish({only_orders}), silent_success);
  EXPECT_EQ(published(), "Or\"ders");
  EXPECT_THAT(publish({}), exits(0, "exists already", "are not published: shop.keyless"));
  EXPECT_EQ(slots(), "");
}

TEST_F(Publishing, ADryRunPrintsTheSqlAndChangesNothing) {
  const Outcome outcome = publish({only_orders, "--dry-run", "-Uother"});
  EXPECT_EQ(outcome, (Outcome{.out = R"(CREATE PUBLICATION "my shop" FOR TABLE ONLY )"
                                     R"(shop."Or""ders" WITH (publish_via_partition_root = true);)"
                                     "\n"}));
  EXPECT_EQ(published(), "");
  db.sql(outcome.out);
  EXPECT_EQ(published(), "Or\"ders");
  EXPECT_EQ(out_of(publish({only_orders, "--dry-run"})), "");
}

}  // namespace
}  // namespace walcat::test
