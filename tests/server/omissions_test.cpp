// Tables that inherit, and generated columns: what a query shows and a publication may not send.
#include "support/backfilling.hpp"

namespace walcat::test {
namespace {

class Omissions : public BackfillTest {
 protected:
  Omissions() {
    db.sql(R"(DROP PUBLICATION everything; CREATE TABLE m (id int PRIMARY KEY, secret text);
      CREATE TABLE other (note text); CREATE SCHEMA old;
      CREATE TABLE m1 (PRIMARY KEY (id)) INHERITS (other, m);
      CREATE TABLE old.m11 (PRIMARY KEY (id)) INHERITS (m1);
      INSERT INTO m1 (id, secret) VALUES (1, 'hush'); INSERT INTO old.m11 (id, secret) VALUES (11, 'hush'))");
    publication = "m";
  }

  static std::string rows_in(const std::string& lines) {
    return jq(R"jq(select(.new) | "\(.op):\(.table):\(.new.id)")jq", lines);
  }
  std::string check(const Words& extra = {}) const {
    return run(Words{walcat_program(), "-dpostgres", "--check", "--publication=m"} + extra).out;
  }

  const std::string lacking = "which inherit from a published table but are not published: ";
};

TEST_F(Omissions, ATablesChildrenArePublishedAndFilteredWithIt) {
  const Words filters{"--create-publication", "--table=m", "--exclude-column=m.secret"};
  ASSERT_EQ(drain(filters), silent_success);
  db.create_slot("text");
  db.sql(R"(CREATE TABLE m2 (PRIMARY KEY (id)) INHERITS (m); ALTER PUBLICATION m ADD TABLE m2;
    INSERT INTO m2 VALUES (2, 'hush'); INSERT INTO old.m11 (id, secret) VALUES (12, 'hush');
    INSERT INTO other VALUES ('x'))");
  ASSERT_EQ(drain(filters), silent_success);
  EXPECT_EQ(rows_in(output()), "read:m11:11 read:m1:1 insert:m2:2 insert:m11:12 read:m2:2");
  EXPECT_THAT(output(), Not(HasSubstr("hush")));

  const Words text = walcat({"-Stext", "--start", "--peek", "--format=json"});
  const std::string streamed = must_run(text + Words{filters[1], filters[2]}, launch());
  EXPECT_EQ(rows_in(streamed), "insert:m2:2 insert:m11:12");
  EXPECT_THAT(streamed, Not(HasSubstr("hush")));
  EXPECT_EQ(rows_in(must_run(text + Words{"--table=m", "--exclude-table=m,m2"}, launch())),
            "insert:m11:12");

  // The checkpoint remembers the parent of a table that is gone.
  db.sql("INSERT INTO m2 VALUES (3, 'hush'); DROP TABLE m2");
  ASSERT_THAT(drain(filters), exits(0));
  EXPECT_THAT(rows_in(output()), EndsWith("insert:m2:3"));
  EXPECT_THAT(output(), Not(HasSubstr("hush")));
}

TEST_F(Omissions, AChildThatHasGoneBeforeWalcatLooksKeepsItsChanges) {
  db.create_slot("s");
  db.sql("CREATE TABLE brief (more int) INHERITS (m); INSERT INTO brief VALUES (2)");
  db.sql("INSERT INTO m1 (id) VALUES (3); INSERT INTO other VALUES ('x')");
  db.sql("CREATE TABLE bare (); CREATE TABLE heir () INHERITS (bare); CREATE TABLE twin (LIKE m)");
  db.sql("INSERT INTO twin VALUES (4)");
  db.sql("DROP TABLE brief; ALTER TABLE m1 NO INHERIT m");
  const Words peek = walcat({"--start", "--peek", "--format=json", "--table=m,bare"});
  const Outcome outcome = run(peek);
  EXPECT_THAT(outcome, exits(0, R"(cannot tell whether table "public.m1" was a child of)"));
  EXPECT_EQ(rows_in(outcome.out), "insert:brief:2 insert:m1:3");
  EXPECT_THAT(run(peek + Words{"--strict"}), exits(1, "cannot tell"));
}

TEST_F(Omissions, AnUnpublishedChildKeepsACopyFromSucceeding) {
  db.sql("CREATE PUBLICATION m FOR TABLE ONLY m, ONLY m1");
  EXPECT_THAT(check(), AllOf(StartsWith("WARNING"), HasSubstr(lacking + "old.m11")));
  EXPECT_THAT(check({"--exclude-table=m11"}), StartsWith("OK"));
  db.sql("CREATE UNLOGGED TABLE scratch () INHERITS (m)");
  EXPECT_THAT(check({"--exclude-table=m11"}),
              AllOf(StartsWith("WARNING"), HasSubstr("a published table: public.scratch")));
  EXPECT_THAT(check({"--exclude-table=m11,scratch"}), StartsWith("OK"));
  db.sql("DROP TABLE scratch");

  const Words once =
      walcat({"--create-slot", "--start", "--drain", "--format=json", "--publication=m"});
  EXPECT_THAT(run(once + Words{"--strict"}), exits(1, lacking));
  const Outcome snapshot = run(once + Words{"--snapshot"});
  EXPECT_THAT(snapshot, exits(1, "cannot take a snapshot", lacking));
  EXPECT_EQ(snapshot.out + slots(), "");

  EXPECT_THAT(drain(), exits(1, "error: the output lacks", lacking, "ADD TABLE"));
  db.sql("ALTER PUBLICATION m ADD TABLE old.m11");
  EXPECT_EQ(drain(), silent_success);
  EXPECT_EQ(rows_in(output()), "read:m1:1 read:m11:11");
}

TEST_F(Omissions, AreNamedOnceEachAlsoUnderARunningFeed) {
  db.sql(
      R"(CREATE PUBLICATION m FOR TABLE m; ALTER TABLE m1 ADD g int GENERATED ALWAYS AS (1) STORED)");
  const std::string generated = "the output lacks these generated columns: old.m11.g, public.m1.g";
  EXPECT_THAT(check(), AllOf(StartsWith("OK"), HasSubstr("advice: " + generated)));
  EXPECT_THAT(check({"--exclude-column=m1.g"}),
              AllOf(StartsWith("OK"), Not(HasSubstr("generated"))));

  Process reader{walcat({"--create-slot", "--start", "-f", file, "--publication=m"}), hurried()};
  reader.await_message(generated);
  await([&] { return db.active("s"); });
  db.sql("CREATE TABLE m2 () INHERITS (m)");
  reader.await_message(lacking + "public.m2");
  EXPECT_EQ(count(reader.err(), "warning"), 2U);
  db.sql("ALTER TABLE m1 ADD h int GENERATED ALWAYS AS (2) STORED");
  reader.await_message("public.m1.h");
  EXPECT_EQ(count(reader.stop().err, "warning"), 3U);
}

}  // namespace
}  // namespace walcat::test
