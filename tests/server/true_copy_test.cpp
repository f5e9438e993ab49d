// Sequences of DDL that leave little trace in the catalog, and work that has to cost no copy.
#include "support/backfilling.hpp"

namespace walcat::test {
namespace {

/// It has a schema of its name, with the plain table t and the partitioned table r.
struct CopyCase {
  std::string name;
  /// Each is a transaction.
  Words steps;
};

constexpr const char* tables_of_a_case = R"(
  CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (m mood);
  CREATE TABLE t (id int PRIMARY KEY, v text, w text, moods mood[], pair pair);
  CREATE TABLE r (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
  CREATE TABLE r1 PARTITION OF r FOR VALUES FROM (0) TO (100);
  CREATE TABLE r2 PARTITION OF r FOR VALUES FROM (100) TO (200);
  INSERT INTO t VALUES (1, 'v', 'w'), (2, 'v', 'w'); INSERT INTO r VALUES (1, 'v'), (101, 'v'))";

std::vector<CopyCase> sequences_that_change_rows() {
  const std::string unlog = "ALTER TABLE t SET UNLOGGED";
  const std::string log = "ALTER TABLE t SET LOGGED";
  const std::string remove = "DELETE FROM t WHERE id = 1";
  const std::string swap =
      "ALTER TABLE t RENAME v TO x; ALTER TABLE t RENAME w TO v; ALTER TABLE t RENAME x TO w";
  const std::string add_label = "ALTER TYPE mood ADD VALUE 'typo'";
  const std::string rename_label = "ALTER TYPE mood RENAME VALUE 'typo' TO 'good'";
  return {
      {"unlogged_partition",
       {"CREATE UNLOGGED TABLE r3 PARTITION OF r DEFAULT", "INSERT INTO r VALUES (200, 'v')",
        "ALTER TABLE r3 SET LOGGED"}},
      {"unlogged_load", {"TRUNCATE t;" + unlog + "; INSERT INTO t VALUES (3);" + log}},
      {"unlogged_then_grant", {unlog, remove, log, "GRANT SELECT ON t TO PUBLIC"}},
      {"unlogged_then_vacuum_full", {unlog, remove, log, "VACUUM FULL t"}},
      {"unlogged_then_update", {unlog, remove, log, "UPDATE t SET v = 'new'"}},
      {"unlogged_then_empty", {unlog, "DELETE FROM t", log}},
      {"column_added_again",
       {"ALTER TABLE t ADD x int", "UPDATE t SET x = 1", "ALTER TABLE t DROP x",
        "ALTER TABLE t ADD x int"}},
      {"new_column_retyped",
       {"ALTER TABLE t ADD x timestamp", "UPDATE t SET x = '2020-01-01'",
        "ALTER TABLE t ALTER x TYPE timestamptz"}},
      {"names_swapped_back", {swap, "INSERT INTO t (id, v, w) VALUES (3, 'v', 'w')", swap}},
      {"partition_truncated_after_root",
       {"TRUNCATE r; INSERT INTO r VALUES (2), (102); TRUNCATE r1; INSERT INTO r VALUES (3)"}},
      {"partition_truncated_at_birth",
       {"CREATE TABLE r3 PARTITION OF r DEFAULT; INSERT INTO r VALUES (200), (201); TRUNCATE r3;"
        "INSERT INTO r VALUES (200)"}},
      {"label_in_array", {add_label, "UPDATE t SET moods = '{typo}'", rename_label}},
      {"label_in_composite", {add_label, "UPDATE t SET pair = '(typo)'", rename_label}},
  };
}

/// The name of each begins with "ordinary".
std::vector<CopyCase> ordinary_work() {
  const std::string load = "INSERT INTO t VALUES (3), (4); INSERT INTO r VALUES (3), (103)";
  const std::string partition = "CREATE TABLE r3 PARTITION OF r FOR VALUES FROM (200) TO (300)";
  const std::string fill = "INSERT INTO r VALUES (200), (201)";
  return {
      {"ordinary_dml",
       {load, "UPDATE t SET v = 'new'; UPDATE r SET id = 104 WHERE id = 1",
        "DELETE FROM t WHERE id < 3; DELETE FROM r"}},
      {"ordinary_analyze", {"ANALYZE t, r", "VACUUM FREEZE t, r"}},
      {"ordinary_grant", {"GRANT SELECT ON t, r, r1 TO PUBLIC", "GRANT UPDATE (v) ON t TO PUBLIC"}},
      {"ordinary_index", {"CREATE INDEX ON t (v); CREATE INDEX ON r (v)"}},
      {"ordinary_vacuum_full", {"VACUUM FULL t, r"}},
      {"ordinary_vacuum_full_amid_dml",
       {load, "VACUUM FULL t, r", "UPDATE t SET v = 'new' WHERE id = 1"}},
      {"ordinary_column",
       {"ALTER TABLE t ADD x int; ALTER TABLE r ADD x text", "UPDATE t SET x = 1 WHERE id = 1"}},
      {"ordinary_partition", {partition, fill}},
      {"ordinary_partition_in_one_transaction", {partition + ";" + fill}},
      {"ordinary_truncate", {"TRUNCATE t, r", load}},
      {"ordinary_truncate_in_one_transaction", {"TRUNCATE t, r;" + load}},
      {"ordinary_truncate_in_savepoint",
       {"BEGIN; SAVEPOINT a; TRUNCATE t, r;" + load + "; RELEASE a; COMMIT"}},
  };
}

class TrueCopy : public BackfillTest {
 protected:
  TrueCopy() : BackfillTest({.settings = "timezone = UTC"}) {
    std::ranges::copy(ordinary_work(), std::back_inserter(cases));
    db.sql("ALTER PUBLICATION everything SET (publish_via_partition_root)");
    for (const CopyCase& each : cases) {
      db.sql(fmt::format("CREATE SCHEMA {0}; SET search_path = {0}; {1}; RESET search_path",
                         each.name, tables_of_a_case));
    }
  }

  /// Takes the first step of every case, then the second, and so on.
  void take_steps(const std::function<void()>& after_each = [] {}) {
    for (std::size_t step = 0; step < 4; ++step) {
      for (const CopyCase& each : cases) {
        if (step >= each.steps.size()) continue;
        db.sql("SET search_path = " + each.name);
        db.sql(each.steps[step]);
      }
      db.sql("RESET search_path");
      after_each();
    }
  }

  /// A running walcat has looked at the catalog once it has copied a new table.
  void await_look() {
    const std::string name = fmt::format("look{}", ++looks_);
    db.sql(fmt::format("CREATE TABLE {} (id int PRIMARY KEY)", name));
    await([&] { return contains(output(), '"' + name + '"'); });
  }

  std::unique_ptr<Process> follow_after_first_copies() {
    auto reader = follow(options);
    await_lines("backfill_end", (2 * cases.size()) + 1);
    return reader;
  }

  void catch_up() const { ASSERT_THAT(drain(options), exits(0)); }

  void expect_true_copies() {
    EXPECT_EQ(faults(), "");
    EXPECT_EQ(jq(R"(select(.op == "stale" and (.schema | startswith("ordinary"))) |
                    .schema + "." + .table)",
                 output()),
              "");
    EXPECT_EQ(count(output(), R"("op":"backfill_begin","schema":"ordinary)"),
              2 * ordinary_work().size());
  }

  void expect_true_copies_from(Process& reader) {
    await_look();
    holds_for(patience, [&] { return reader.running() && !faults().empty(); });
    ASSERT_THAT(reader.stop(), exits(0));
    expect_true_copies();
  }

  std::vector<CopyCase> cases = sequences_that_change_rows();
  const Words options{"--reload-stale", "--values=json"};

 private:
  int looks_ = 0;
};

TEST_F(TrueCopy, OutlastsEachSequenceBetweenTwoDrains) {
  catch_up();
  take_steps();
  catch_up();
  expect_true_copies();
}

TEST_F(TrueCopy, OutlastsEachSequenceWithADrainAfterEachStep) {
  catch_up();
  take_steps([&] { catch_up(); });
  expect_true_copies();
}

TEST_F(TrueCopy, OutlastsEachSequenceUnderARunningFeed) {
  const auto reader = follow_after_first_copies();
  take_steps();
  expect_true_copies_from(*reader);
}

TEST_F(TrueCopy, OutlastsEachSequenceUnderARunningFeedWithLongPauses) {
  const auto reader = follow_after_first_copies();
  take_steps([&] { await_look(); });
  expect_true_copies_from(*reader);
}

TEST_F(TrueCopy, OutlastsEachSequenceWithRowsOfOverTwoBillionTransactionsAgo) {
  skip_to_xids({0x6000'0000U, 0xC000'0000U});
  ASSERT_EQ(db.sql("SELECT bool_and(age(xmin) < 0) FROM ordinary_vacuum_full.t"), "t");
  catch_up();
  take_steps();
  catch_up();
  expect_true_copies();
}

using TrueCopyOfOneTable = BackfillTest;

TEST_F(TrueCopyOfOneTable, NeedsNoRightsBeyondTheColumns) {
  db.sql("DROP PUBLICATION p; CREATE ROLE reader LOGIN REPLICATION");
  db.sql("GRANT SELECT (id, v) ON t TO reader");
  insert(2);
  const Words as_reader{"-Ureader", "--reload-stale"};
  ASSERT_THAT(drain(as_reader), exits(0));
  for (const char* cover : {"GRANT INSERT ON t TO PUBLIC", "VACUUM FULL t", "SELECT 1"}) {
    for (const char* step : {"ALTER TABLE t SET UNLOGGED", "UPDATE t SET v = v || 'y'",
                             "ALTER TABLE t SET LOGGED", cover})
      db.sql(step);
    ASSERT_THAT(drain(as_reader), exits(0));
    EXPECT_EQ(faults(), "") << cover;
  }
}

TEST_F(TrueCopyOfOneTable, IsNotProvedByWhatItHeldEarlierInTheBacklog) {
  insert(1);
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  db.sql("DROP PUBLICATION p; TRUNCATE t");
  db.sql("DO $$ BEGIN FOR n IN 1..20000 LOOP INSERT INTO t VALUES (n); COMMIT; END LOOP; END $$");
  for (const char* step : {"INSERT INTO t VALUES (0)", "ALTER TABLE t SET UNLOGGED",
                           "DELETE FROM t WHERE id = 0", "ALTER TABLE t SET LOGGED"})
    db.sql(step);
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  EXPECT_EQ(faults(), "");
}

TEST_F(TrueCopyOfOneTable, FollowsAnEmptyEnumAndThePartitionsOfAnUnloggedTable) {
  db.sql(R"(ALTER PUBLICATION everything SET (publish_via_partition_root);
    CREATE TYPE bare AS ENUM (); ALTER TABLE t ADD e bare;
    CREATE TABLE r (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE UNLOGGED TABLE middle PARTITION OF r DEFAULT PARTITION BY RANGE (id);
    CREATE TABLE leaf PARTITION OF middle DEFAULT; INSERT INTO r VALUES (1))");
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  for (const char* step :
       {"ALTER TYPE bare ADD VALUE 'a'", "INSERT INTO t (e) VALUES ('a')",
        "ALTER TYPE bare RENAME VALUE 'a' TO 'b'", "ALTER TABLE r DETACH PARTITION middle",
        "DELETE FROM middle", "ALTER TABLE r ATTACH PARTITION middle DEFAULT"})
    db.sql(step);
  ASSERT_THAT(drain({"--reload-stale"}), exits(0));
  EXPECT_EQ(faults(), "");
}

TEST_F(TrueCopyOfOneTable, IsStaleAfterARunWithOtherFilters) {
  const Words command = stream({"--create-slot", "--if-not-exists", "--drain", "--format=json",
                                "--publication=p", "--state-file", folder / "state"});
  insert(2);
  ASSERT_THAT(run(command + Words{"--backfill"}), exits(0));
  ASSERT_THAT(run(command), exits(0));
  ASSERT_EQ(run(command + Words{"--backfill"}), silent_success);
  db.sql("DELETE FROM t WHERE id = 1");
  ASSERT_THAT(run(command + Words{"--op=insert"}), exits(0));
  EXPECT_THAT(run(command + Words{"--backfill"}), exits(0, "is stale: unobserved"));
}

TEST_F(TrueCopyOfOneTable, HasANewLabelInItsDescriptionBeforeARowHasIt) {
  db.sql("CREATE TYPE e AS ENUM ('old'); ALTER TABLE t ADD e e DEFAULT 'old'");
  const auto reader = follow({"--schema-changes"});
  await_lines("backfill_end");
  insert(1);
  await_lines("insert");
  db.sql("ALTER TYPE e ADD VALUE 'new'; ALTER TYPE e RENAME TO f");
  db.sql("INSERT INTO t (e) VALUES ('new')");
  await_lines("insert", 2);
  EXPECT_EQ(jq(R"(.new.e // .columns[2].default // empty)", output()),
            "'old'::public.e old 'old'::public.f new");
}

TEST_F(TrueCopyOfOneTable, IsNotMadeAgainAfterAutovacuum) {
  insert(2000);
  ASSERT_EQ(drain({"--reload-stale"}), silent_success);
  db.sql("DELETE FROM t WHERE id > 5");
  await([&] {
    return db.sql(
               "SELECT autovacuum_count > 0 AND autoanalyze_count > 0 AND n_dead_tup = 0 AND "
               "n_tup_del > 0 FROM pg_stat_user_tables") == "t";
  });
  EXPECT_EQ(drain({"--reload-stale"}), silent_success);
  EXPECT_EQ(lines_of("backfill_begin"), 1U);
  EXPECT_EQ(faults(), "");
}

TEST_F(TrueCopyOfOneTable, HasItsDescriptionEvenIfItIsEmptyOrIdle) {
  const auto descriptions = [&] {
    EXPECT_THAT(drain({"--schema-changes"}), exits(0));
    return jq(R"(select(.op == "schema") | [.columns[].name] | join(","))", output());
  };
  EXPECT_EQ(descriptions(), "id,v");
  EXPECT_EQ(descriptions(), "id,v");
  db.sql("ALTER TABLE t ADD w int");
  EXPECT_EQ(descriptions(), "id,v id,v,w");
  EXPECT_EQ(lines_of("backfill_begin"), 1U);
}

}  // namespace
}  // namespace walcat::test
