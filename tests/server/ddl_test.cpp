// Filters go by what a table was when it was changed.
#include "support/filtering.hpp"

namespace walcat::test {
namespace {

class Ddl : public FilteringTest {
 protected:
  Ddl() {
    db.sql(R"(CREATE SCHEMA other;
              CREATE TABLE ev (id int PRIMARY KEY, secret text) PARTITION BY RANGE (id);
              CREATE TABLE part PARTITION OF ev FOR VALUES FROM (0) TO (100))");
    db.create_slot("base", GetParam().plugin);
  }

  static bool can_hide_columns() { return !GetParam().name.starts_with("Raw"); }

  /// The one row that was inserted into `part` has to count as one of `ev`.
  void expect_row_of_ev(std::size_t warnings) {
    const auto checked = [&](const std::string& filter) {
      const Outcome outcome = filtered({filter});
      EXPECT_EQ(outcome.status, 0) << filter;
      EXPECT_EQ(count(outcome.err, "warning: "), warnings) << filter << "\n" << outcome.err;
      return outcome.out;
    };
    EXPECT_EQ(tables_in(checked("--table=ev")), "part");
    EXPECT_EQ(tables_in(checked("--exclude-table=ev")), "");
    if (!can_hide_columns()) return;
    EXPECT_THAT(checked("--exclude-column=ev.secret"),
                AllOf(HasSubstr("part"), Not(HasSubstr("hush"))));
  }

  Words following(const Words& filter) {
    db.copy_slot("base", "s");
    return stream(source() + GetParam().words + filter);
  }

  /// Runs the statements one by one while the client cannot read.
  void behind_the_back_of(Process& client, const Words& statements) {
    client.signal(SIGSTOP);
    for (const std::string& statement : statements) db.sql(statement);
    client.signal(SIGCONT);
  }

  void await_tables(const std::string& expected) {
    insert(1);
    await([&] {
      return output().ends_with('\n') && tables_in(output()).ends_with('t') &&
             output().find("xxxxxxxxxx", seen_) != std::string::npos;
    });
    seen_ = output().size();
    EXPECT_EQ(tables_in(output()), expected);
  }

 private:
  std::size_t seen_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, Ddl, filterings(), name_of_filtering);

constexpr const char* a_row = "INSERT INTO ev VALUES (1, 'hush');";
constexpr const char* detach = "ALTER TABLE ev DETACH PARTITION part";

TEST_P(Ddl, ADetachedOrDroppedPartitionCountsAsOneWithAWarning) {
  db.sql(a_row);
  db.sql(detach);
  expect_row_of_ev(1);
  db.sql("DROP TABLE part");
  expect_row_of_ev(1);
}

TEST_P(Ddl, SoDoesOneThatIsDetachedInTheSameTransaction) {
  db.sql(std::string{a_row} + detach);
  expect_row_of_ev(1);
}

TEST_P(Ddl, SoDoesOneThatIsRenamedAndMoved) {
  db.sql(a_row);
  db.sql("ALTER TABLE part RENAME TO piece; ALTER TABLE piece SET SCHEMA other");
  expect_row_of_ev(0);
}

TEST_P(Ddl, SoDoesOneWhoseRootHasGivenItsNameToAnother) {
  db.sql(a_row);
  db.sql("ALTER TABLE ev RENAME TO old; CREATE TABLE ev (LIKE old) PARTITION BY RANGE (id)");
  expect_row_of_ev(1);
}

TEST_P(Ddl, SoDoesOneWhoseRootIsReplacedByATableWithOtherColumns) {
  db.sql(a_row);
  db.sql(
      "ALTER TABLE ev RENAME TO old; CREATE TABLE ev (LIKE old, more int) PARTITION BY RANGE (id)");
  expect_row_of_ev(1);
  db.sql("DROP TABLE old");
  expect_row_of_ev(1);
}

TEST_P(Ddl, SoDoesADroppedOneWithItsOwnOrderOfColumns) {
  db.sql(
      "DROP TABLE part; CREATE TABLE part (secret text, id int NOT NULL); ALTER TABLE ev ATTACH "
      "PARTITION part DEFAULT");
  db.sql(a_row);
  db.sql("DROP TABLE part; ALTER TABLE ev RENAME secret TO token");
  EXPECT_EQ(tables({"--table=ev"}), "part");
  if (!can_hide_columns()) return;
  EXPECT_THAT(filtered({"--exclude-column=ev.token"}).out,
              AllOf(HasSubstr("part"), Not(HasSubstr("hush"))));
}

TEST_P(Ddl, ATableIsWantedUnderEitherNameOfItsSchema) {
  db.sql("ALTER TABLE ev SET SCHEMA other; ALTER TABLE part SET SCHEMA other");
  db.sql("INSERT INTO other.ev VALUES (1, 'hush')");
  db.sql("ALTER SCHEMA other RENAME TO blue");
  EXPECT_THAT(filtered({"--table=blue.ev"}).out, HasSubstr("hush"));
  db.sql("CREATE SCHEMA other; CREATE TABLE other.ev (LIKE blue.ev) PARTITION BY RANGE (id)");
  EXPECT_THAT(filtered({"--table=other.ev"}).out, HasSubstr("hush"));
}

TEST_P(Ddl, APartitionThatIsCreatedOnDemandRaisesNoDoubt) {
  db.sql(R"(DO $$ BEGIN
              BEGIN CREATE TABLE high PARTITION OF ev DEFAULT; EXCEPTION WHEN duplicate_table THEN NULL; END;
              INSERT INTO ev VALUES (100);
            END $$)");
  EXPECT_EQ(tables({"--table=ev", "--strict"}), "high");
}

TEST_P(Ddl, ThatBeganBeforeAChangeAndEndedAfterItDoesNotLoseThatChange) {
  const auto client = start(following({"--table=ev", "--table=t"}));
  Sql migration{db.conninfo()};
  migration("BEGIN; INSERT INTO t (v) VALUES ('first')");
  client->signal(SIGSTOP);
  db.sql(a_row);
  migration(std::string{detach} + "; COMMIT");
  client->signal(SIGCONT);
  await([&] { return contains(output(), "first"); });
  EXPECT_THAT(output(), HasSubstr("hush"));
  client->stop();
  await([&] { return !db.active("s"); });
  EXPECT_EQ(tables({"--table=ev"}), "part");
}

TEST_P(Ddl, ARunningClientDoubtsATableThatMayHaveBeenAttachedBeforeItWent) {
  db.sql("CREATE TABLE loose (LIKE ev)");
  const auto client = start(following({"--table=ev", "--table=t"}));
  behind_the_back_of(*client, {"ALTER TABLE ev ATTACH PARTITION loose DEFAULT",
                               "INSERT INTO ev VALUES (100)", "DROP TABLE loose"});
  await_tables("loose t");
  EXPECT_THAT(client->stop(), exits(0, "was a partition of"));
}

TEST_P(Ddl, ThatChangesNoNameOrParentRaisesNoDoubt) {
  db.sql(a_row);
  for (const char* harmless :
       {"GRANT SELECT ON ev, part TO PUBLIC", "VACUUM FULL part", "ANALYZE ev",
        "CREATE INDEX ON ev (secret)", "ALTER TABLE ev ADD more int",
        "CREATE TABLE high PARTITION OF ev DEFAULT", "GRANT ALL ON SCHEMA public TO PUBLIC",
        "CREATE ROLE heir; ALTER TABLE ev OWNER TO heir; ALTER TABLE part OWNER TO heir"})
    db.sql(harmless);
  expect_row_of_ev(0);
}

TEST_P(Ddl, RowsOfOtherTablesAreNotTakenForTheRootsAndADetachedOneStaysExcluded) {
  db.sql("CREATE TABLE alike (LIKE ev); CREATE TABLE unlike (id int, v text)");
  db.sql(a_row);
  db.sql(detach);
  db.sql(
      "INSERT INTO part VALUES (2); INSERT INTO alike VALUES (3); INSERT INTO unlike VALUES (4)");
  db.sql("DROP TABLE unlike");
  // pgoutput leaves out the commit that would show which row came before the DETACH.
  EXPECT_EQ(tables({"--table=ev"}), GetParam().plugin == "pgoutput" ? "part part" : "part");
  EXPECT_EQ(tables({"--exclude-table=ev"}), "alike unlike");
  EXPECT_EQ(tables({"--exclude-table=ev", "--table=*", "--table=part"}), "part part alike unlike");
}

TEST_P(Ddl, ARunningClientRemembersAPartitionThatIsDropped) {
  const auto client = start(following({"--table=ev", "--table=t"}));
  behind_the_back_of(*client,
                     {a_row, "ANALYZE part", "INSERT INTO ev VALUES (2)", "DROP TABLE part"});
  await_tables("part part t");
  EXPECT_EQ(client->stop(), silent_success);
}

TEST_P(Ddl, ARunningClientFollowsADetach) {
  const auto client = start(following({"--table=ev", "--table=t"}));
  db.sql(std::string{a_row} + detach);
  await_tables("part t");
  db.sql("INSERT INTO part VALUES (2)");
  await_tables("part t t");
  EXPECT_EQ(client->stop().status, 0);
}

TEST_P(Ddl, ABusyClientFollowsADetachOrSaysThatItCannotTell) {
  const auto client = start(following({"--table=ev", "--table=t"}));
  for (int id = 10; id < 30; ++id) {
    db.sql(fmt::format("INSERT INTO ev VALUES ({}, 'row{}')", id, id));
    await([&] { return contains(output(), fmt::format("row{}", id)); });
  }
  db.sql(std::string{a_row} + detach);
  db.sql("INSERT INTO part VALUES (2, 'after')");
  insert(1);
  await([&] { return contains(output(), "xxxxxxxxxx"); });
  EXPECT_THAT(output(), HasSubstr("hush"));
  EXPECT_TRUE(!contains(output(), "after") || contains(client->err(), "its changes are written"));
}

TEST_P(Ddl, TheNextRunRemembersWhatAKilledOneKnew) {
  const Words command = following({"--table=ev", "--exactly-once", "-F1000"});
  const auto client = start(command);
  db.sql(a_row);
  await([&] { return output().ends_with('\n') && contains(output(), "hush"); });
  client->stop(SIGKILL);
  db.sql("DROP TABLE part");
  await([&] { return !db.active("s"); });
  EXPECT_EQ(run(command + Words{"--drain", "--strict"}), silent_success);
  EXPECT_EQ(tables_in(output()), "part");
}

TEST_P(Ddl, ARenamedTableIsWantedUnderEitherName) {
  insert(1);
  db.sql("ALTER TABLE t RENAME TO u");
  db.sql("INSERT INTO u DEFAULT VALUES");
  EXPECT_EQ(tables({"--table=public.u"}), "t u");
  const Outcome outcome = filtered({"--table=public.t"});
  EXPECT_THAT(outcome, exits(0, "--table=public.t matches no table"));
  EXPECT_EQ(tables_in(outcome.out), "t");
}

TEST_P(Ddl, ARenameThatTakesATableOutOfTheFilterIsReported) {
  db.sql("CREATE TABLE wanted (id int)");
  const auto client = start(following({"--table=wanted", "--table=t"}));
  db.sql("ALTER TABLE wanted RENAME TO lost");
  db.sql("INSERT INTO lost VALUES (1)");
  await_tables("t");
  EXPECT_THAT(client->stop(),
              exits(0, "\"public.lost\" or its parent has been renamed", "are left out"));
}

TEST_P(Ddl, StrictStopsBeforeAnythingDoubtfulIsWrittenOrConfirmed) {
  EXPECT_THAT(filtered({"--table=typo", "--strict"}),
              exits(1, "error: --table=typo matches no table"));
  insert(1);
  db.sql(a_row);
  db.sql(detach);
  const Outcome outcome = filtered({"--exclude-table=ev", "--strict"});
  EXPECT_THAT(
      outcome,
      exits(1, R"(error: cannot tell whether table "public.part" was a partition of "public.ev")"));
  EXPECT_EQ(tables_in(outcome.out), "t");
  await([&] { return !db.active("s"); });
  EXPECT_THAT(tables_in(read(GetParam().words).out), EndsWith("part"));
}

class Wal2jsonSlot : public DecodingTest {};

TEST_F(Wal2jsonSlot, FollowsATableThatIsReplacedByAPartitionedOne) {
  db.sql("CREATE TABLE u (v text); CREATE TABLE unwanted (v text)");
  db.create_slot("s", "wal2json");
  const auto client = start(stream({"--table=public.t", "--table=public.u"}));
  db.sql(
      "INSERT INTO u VALUES ('x'); DROP TABLE t; CREATE TABLE t (v text) PARTITION BY LIST (v); "
      "CREATE TABLE part PARTITION OF t DEFAULT");
  for (int row = 0; row < 3; ++row) insert(1);
  db.sql("INSERT INTO unwanted VALUES ('x'); INSERT INTO u VALUES ('last')");
  await([&] { return contains(output(), "last") || !client->running(); });
  EXPECT_THAT(client->stop(), exits(0));
  EXPECT_EQ(jq(".change[].table", output()), "u part part part u");
}

}  // namespace
}  // namespace walcat::test
