// Hidden columns and keys while tables are altered.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class Columns : public DecodingTest, public ::testing::WithParamInterface<std::string> {
 protected:
  Columns() {
    db.sql("CREATE TABLE users (id int PRIMARY KEY, secret text, name text)");
    db.create_slot("s", GetParam());
  }

  void add_user(const std::string& table = "users") {
    db.sql(fmt::format("INSERT INTO {} VALUES ({}, 'hush', 'n')", table, ++users_));
  }

  /// The names of the columns in each new row. The slot stays where it is.
  std::string shown(const Words& filter) {
    const Outcome outcome =
        run(stream_to("-", source() + Words{"--format=json", "--peek"} + filter));
    EXPECT_EQ(outcome.status, 0) << outcome;
    return names_in(outcome.out);
  }

  static std::string names_in(const std::string& lines) {
    return jq(R"(.new | keys_unsorted | join(","))", lines);
  }

 private:
  int users_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, Columns, ::testing::Values("pgoutput", "test_decoding"),
                         [](const auto& test) { return test.param; });

TEST_P(Columns, StayExcludedAcrossARenameInEitherDirection) {
  add_user();
  db.sql("ALTER TABLE users RENAME secret TO token");
  add_user();
  for (const char* pattern : {"secret", "token", "users.token"})
    EXPECT_EQ(shown({"--exclude-column", pattern}), "id,name id,name") << pattern;
  db.sql("ALTER TABLE users RENAME TO people");
  add_user("people");
  EXPECT_EQ(shown({"--exclude-column=people.token"}), "id,name id,name id,name");
  db.sql("DROP TABLE people");
  EXPECT_THAT(shown({"--exclude-column=secret"}), StartsWith("id,name id,name "));
}

TEST_P(Columns, ThatMayBeAnExcludedOneAreHiddenWhenANameIsUsedAgain) {
  add_user();
  db.sql(
      "ALTER TABLE users RENAME secret TO token; ALTER TABLE users ADD secret int, DROP name, ADD "
      "note text");
  db.sql("INSERT INTO users VALUES (9, 'hush')");
  // Other DDL could have had the same result, with the secret under the names of these columns.
  EXPECT_EQ(shown({"--exclude-column=secret"}), GetParam() == "pgoutput" ? "id id" : "id id,note");
  EXPECT_EQ(shown({"--exclude-column=note"}), "id,secret,name id,token,secret");
}

TEST_P(Columns, StayExcludedIfOnlyTheirTableIsRenamed) {
  add_user();
  db.sql("ALTER TABLE users RENAME TO people");
  add_user("people");
  for (const char* pattern : {"users.secret", "people.secret"})
    EXPECT_EQ(shown({"--exclude-column", pattern}), "id,name id,name") << pattern;
}

TEST_P(Columns, StayExcludedBesideOneThatTheSameTransactionDrops) {
  db.sql("CREATE TABLE u (id int, junk text, secret text)");
  db.sql("ALTER TABLE u DROP junk; INSERT INTO u VALUES (1, 'hush')");
  db.sql("ALTER TABLE u RENAME secret TO token");
  db.sql("INSERT INTO u VALUES (2, 'hush')");
  for (const char* pattern : {"secret", "u.token"})
    EXPECT_EQ(shown({"--exclude-column", pattern}), "id id") << pattern;
}

TEST_P(Columns, StayExcludedFromARunningClientThroughASwapAndADrop) {
  const auto client =
      start(stream(source() + Words{"--format=json", "--exclude-column=users.secret"}));
  add_user();
  await([&] { return count(output(), "\n") == 1; });
  db.sql(
      "ALTER TABLE users RENAME secret TO x; ALTER TABLE users RENAME name TO secret; ALTER TABLE "
      "users RENAME x TO name;"
      "INSERT INTO users VALUES (8, 'hush')");
  await([&] { return count(output(), "\n") == 2; });
  db.sql(
      "ALTER TABLE users RENAME name TO last; INSERT INTO users VALUES (9, 'hush'); DROP TABLE "
      "users");
  await([&] { return count(output(), "\n") == 3; });
  EXPECT_THAT(output(), Not(HasSubstr("hush")));
}

TEST_P(Columns, StayExcludedInTheNextRunAndInNewPartitions) {
  db.sql("CREATE TABLE ev (id int, secret text, name text) PARTITION BY LIST (id)");
  const Words command = stream(source() + Words{"--format=json", "--drain", "--exactly-once",
                                                "--exclude-column=users.secret,ev.secret"});
  ASSERT_EQ(run(command), silent_success);
  db.sql("ALTER TABLE users RENAME secret TO token; ALTER TABLE users RENAME TO people");
  db.sql("ALTER TABLE ev RENAME secret TO token");
  db.sql("CREATE TABLE part PARTITION OF ev DEFAULT");
  add_user("people");
  add_user("ev");
  EXPECT_THAT(run(command),
              exits(0, R"(column "token" of table "public.people" is hidden, because)"));
  EXPECT_EQ(names_in(output()), "id,name id,name");
}

TEST_P(Columns, OutsideAnAllowListAreHiddenEvenIfTheyAreNew) {
  add_user();
  db.sql("ALTER TABLE users ADD pin int DEFAULT 1; ALTER TABLE users RENAME name TO label");
  add_user();
  insert(1);
  EXPECT_EQ(shown({"--column=id", "--column=USERS.Name"}), "id,name id id");
  EXPECT_EQ(shown({"--column=users.*", "--exclude-column=secret,pin", "--table=users"}),
            "id,name id,label");
  EXPECT_THAT(read({"--format=json", "--column=users.id", "--column=typo"}),
              exits(0, "--column=typo matches no column",
                    R"(--column leaves table "public.t" without any column)"));
}

class Keys : public DecodingTest {
 protected:
  Keys() {
    db.sql("CREATE TABLE k (a int PRIMARY KEY, b int); ALTER TABLE k REPLICA IDENTITY FULL");
    db.create_slot("s", "pgoutput");
  }

  void move_the_key() {
    db.sql("INSERT INTO k VALUES (1, 2)");
    db.sql("ALTER TABLE k DROP CONSTRAINT k_pkey, ADD PRIMARY KEY (b)");
    db.sql("INSERT INTO k VALUES (3, 4)");
  }
};

TEST_F(Keys, OfRowsThatMayBeFromBeforeAMoveAreNullWithAWarning) {
  move_the_key();
  const Outcome strict = read({"--format=json", "--strict"});
  EXPECT_THAT(strict, exits(1, R"(error: cannot tell which key table "public.k" had)"));
  EXPECT_EQ(strict.out, "");
  await([&] { return !db.active("s"); });
  const Outcome other = read({"--format=wal2json", "-oformat-version=2", "-oinclude-pk", "--peek"});
  EXPECT_EQ(jq("select(.pk) | [.pk[].name]", other.out), "[] []");
  const Outcome outcome = read({"--format=json"});
  EXPECT_THAT(outcome, exits(0, "such changes have no key"));
  EXPECT_EQ(jq(".key", outcome.out), "null null");
}

TEST_F(Keys, AreTheNewOnesOnceALookHasShownTheMove) {
  const Words command = stream(source() + Words{"--format=json", "--drain", "--exactly-once"});
  move_the_key();
  EXPECT_THAT(run(command), exits(0, "such changes have no key"));
  db.sql("INSERT INTO k VALUES (5, 6)");
  EXPECT_EQ(run(command), silent_success);
  EXPECT_EQ(jq(".key", output()), R"(null null {"b":6})");
}

TEST_F(Keys, SurviveARenameAndWorkOnTheirIndex) {
  db.sql("INSERT INTO k VALUES (1, 2)");
  for (const char* harmless : {"ALTER TABLE k RENAME a TO c", "REINDEX TABLE CONCURRENTLY k",
                               "CLUSTER k USING k_pkey", "ALTER TABLE k DROP b"})
    db.sql(harmless);
  db.sql("INSERT INTO k VALUES (3)");
  EXPECT_EQ(jq(".key", json()), R"({"a":1} {"c":3})");
}

TEST_F(Keys, ComeFromThePartitionsIfAllHaveTheSameAndItTellsThemApart) {
  db.sql(R"(CREATE TABLE ev (id int, day int) PARTITION BY LIST (day);
            CREATE TABLE one PARTITION OF ev (PRIMARY KEY (id, day)) FOR VALUES IN (1);
            CREATE TABLE two (day int, id int, PRIMARY KEY (day, id)); ALTER TABLE ev ATTACH PARTITION two FOR VALUES IN (2);
            CREATE PUBLICATION rooted FOR TABLE ev WITH (publish_via_partition_root = true))");
  const Words command = stream_to("-", {"--format=json", "--publication=rooted", "--drain"});
  db.sql("INSERT INTO ev VALUES (7, 1), (8, 2); DELETE FROM ev WHERE id = 8");
  const Outcome same = run(command);
  EXPECT_EQ(same.err, "");
  EXPECT_EQ(jq(".key", same.out), R"({"id":7,"day":1} {"id":8,"day":2} {"id":8,"day":2})");
  db.sql("CREATE TABLE three PARTITION OF ev (PRIMARY KEY (id)) FOR VALUES IN (3)");
  db.sql("INSERT INTO ev VALUES (9, 1)");
  const Outcome mixed = run(command);
  EXPECT_THAT(mixed, exits(0, "another replica identity"));
  EXPECT_EQ(jq(".key", mixed.out), "null");
}

}  // namespace
}  // namespace walcat::test
