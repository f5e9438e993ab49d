// --to=postgresql: what it refuses, and what it does not let pass in silence.
#include "support/targets.hpp"

namespace walcat::test {
namespace {

class TargetGuards : public TargetTest {
 protected:
  TargetGuards() { insert(3); }

  /// A first run, --dry-run and --check all say so, and none of them changes anything.
  template <typename... Texts>
  void expect_refusal(const Texts&... texts) {
    EXPECT_THAT(drain(), exits(1, texts...));
    EXPECT_THAT(run(feed({"--dry-run"})), exits(1, texts...));
    const Outcome check = run(feed({"--check"}));
    EXPECT_THAT(check.out, AllOf(StartsWith("CRITICAL"), HasSubstr(texts)...));
    EXPECT_EQ(slots(), "");
    EXPECT_EQ(target("SELECT to_regnamespace('walcat')"), "");
  }
};

TEST_F(TargetGuards, RowsThatItDidNotWriteAreReplacedOnlyOnRequest) {
  prepare_target();
  target("INSERT INTO t VALUES (1, 'mine'), (9, 'mine')");
  expect_refusal("has rows that walcat did not write", "--replace-rows");
  catch_up({"--replace-rows"});

  db.sql("CREATE TABLE later AS SELECT 1 AS n");
  target("CREATE TABLE later AS SELECT 2 AS n");
  EXPECT_THAT(drain(), exits(1, R"("public.later" has rows)"));
  target("DELETE FROM later; ALTER TABLE t ADD n int DEFAULT 8");
  db.sql("ALTER TABLE t ADD n int");
  EXPECT_THAT(drain(), exits(1, "values of its own"));
  EXPECT_EQ(target("SELECT sum(n) FROM t"), "24");
  catch_up({"--replace-rows"});
}

TEST_F(TargetGuards, ATargetThatCouldNotKeepTheRowsIsRefusedBeforeASlotIsMade) {
  target("CREATE UNLOGGED TABLE t (id int)");
  expect_refusal("is unlogged");
  target("DROP TABLE t; CREATE TABLE t (id int, own int NOT NULL)");
  expect_refusal("needs a value");
  target("DROP TABLE t; CREATE TABLE t (id real)");
  expect_refusal("is real in the target");
  target("DROP TABLE t");
  db.sql(
      "CREATE EXTENSION citext; CREATE TABLE names (name citext PRIMARY KEY, n int); INSERT INTO "
      "names VALUES ('a')");
  expect_refusal("CREATE EXTENSION \"citext\"");
  target("CREATE EXTENSION citext");
  other.sql("ALTER DATABASE app OWNER TO postgres");
  expect_refusal("GRANT CREATE ON DATABASE app TO feed");
  other.sql("ALTER DATABASE app OWNER TO feed");
  catch_up();
  db.sql("UPDATE names SET name = 'A'; UPDATE names SET n = 1");
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetGuards, ATableOfTheUsersInPlaceOfAKeptOneIsNotOverwritten) {
  catch_up();
  db.sql("DROP TABLE t");
  catch_up();
  target("DROP TABLE t; CREATE TABLE t AS SELECT 7 AS id");
  db.sql("CREATE TABLE t AS SELECT 1 AS id");
  EXPECT_THAT(drain(), exits(1, "has rows that walcat did not write"));
  EXPECT_EQ(target("TABLE t"), "7");
  catch_up({"--replace-rows"});
  for (const bool is_written : {false, true}) {
    db.sql("DROP TABLE t");
    catch_up();
    if (is_written) target("INSERT INTO t VALUES (7)");
    db.sql("CREATE TABLE t AS SELECT 2 AS id");
    EXPECT_THAT(drain(), exits(is_written ? 1 : 0));
  }
}

TEST_F(TargetGuards, WhatTheUserWritesToAKeptTableOutlastsItsRenameAndItsPartitionsReturn) {
  db.sql(R"(
    CREATE TABLE r (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE stays ();
    CREATE TABLE a PARTITION OF r FOR VALUES FROM (0) TO (9);
    CREATE PUBLICATION picked FOR TABLE t, r, stays WITH (publish_via_partition_root))");
  publication = "picked";
  prepare_target();
  catch_up();
  db.sql("ALTER PUBLICATION picked DROP TABLE t, r");
  catch_up();
  target("INSERT INTO t (id) VALUES (7); INSERT INTO r VALUES (7)");
  db.sql("ALTER TABLE t RENAME TO u; ALTER PUBLICATION picked ADD TABLE u");
  EXPECT_THAT(drain(), exits(0));
  db.sql("ALTER TABLE r DETACH PARTITION a; ALTER PUBLICATION picked ADD TABLE a");
  EXPECT_THAT(drain(), exits(1, "has rows that walcat did not write"));
  EXPECT_EQ(target("SELECT count(*) FROM t JOIN r USING (id) WHERE id = 7"), "1");
}

TEST_F(TargetGuards, TheUsersOwnValuesSurviveANewKeyAndAPartitionsNewColumn) {
  db.sql(
      "CREATE TABLE r (id int PRIMARY KEY) PARTITION BY LIST (id); "
      "CREATE TABLE a PARTITION OF r FOR VALUES IN (1); CREATE TABLE b PARTITION OF r FOR VALUES "
      "IN (2); "
      "INSERT INTO r VALUES (1), (2)");
  catch_up();
  target(
      "ALTER TABLE r ADD note text; UPDATE b SET note = 'mine'; ALTER TABLE t ADD note text; "
      "UPDATE t SET note = 'mine'");
  db.sql("ALTER TABLE r ADD note text");
  EXPECT_THAT(drain(), exits(1, "values of its own"));
  target("ALTER TABLE r RENAME note TO own");
  catch_up();
  db.sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD u uuid DEFAULT gen_random_uuid() PRIMARY KEY");
  EXPECT_THAT(drain(), exits(1, "cannot keep the values of the target's own columns"));
  EXPECT_EQ(target("SELECT count(note) + (SELECT count(own) FROM r) FROM t"), "4");
  catch_up({"--replace-rows"});
}

TEST_F(TargetGuards, TypesThatDifferFromTheSourcesChangeNoRowInSilence) {
  db.sql(
      "CREATE DOMAIN amount AS numeric(10, 4); CREATE TABLE r (id int, n amount) PARTITION BY "
      "RANGE (id); "
      "CREATE TABLE a PARTITION OF r FOR VALUES FROM (10) TO (20); "
      "CREATE TABLE b PARTITION OF r FOR VALUES FROM (100) TO (200); INSERT INTO r VALUES (15), "
      "(150); "
      "CREATE PUBLICATION roots FOR TABLE r WITH (publish_via_partition_root)");
  publication = "roots";
  target("CREATE DOMAIN amount AS numeric(10, 2)");
  expect_refusal("has numeric(10,2) in the target");
  target(
      "DROP DOMAIN amount; CREATE DOMAIN amount AS numeric DEFAULT 1; CREATE TABLE r (id text, n "
      "amount)");
  ASSERT_THAT(drain(), exits(0));
  db.sql("ALTER TABLE r ADD m amount");
  ASSERT_THAT(drain(), exits(0));
  EXPECT_EQ(target("SELECT count(m) FROM r"), "0");
  db.sql("DROP TABLE a");
  ASSERT_THAT(drain(), exits(0));
  EXPECT_EQ(target("SELECT string_agg(id, ' ') FROM r"), "150");
}

TEST_F(TargetGuards, RowsThatBreakADeferredKeyWhichTheSourceHasDroppedCostANewCopy) {
  db.sql(
      "CREATE TABLE d (id int PRIMARY KEY DEFERRABLE); ALTER TABLE d REPLICA IDENTITY FULL; INSERT "
      "INTO d VALUES (1), (2)");
  catch_up();
  db.sql("UPDATE d SET id = id + 1");
  EXPECT_EQ(catch_up(), 0U);
  db.sql("ALTER TABLE d DROP CONSTRAINT d_pkey; INSERT INTO d VALUES (2)");
  catch_up();
}

TEST_F(TargetGuards, TheSourceIsNoTargetButItsNeighbourIs) {
  url = fmt::format("postgresql:///postgres?host={}", db.socket_dir());
  expect_refusal("the target is the source");
  db.sql("CREATE DATABASE neighbour");
  url = "PostgreSQL:///neighbour";
  EXPECT_THAT(drain(), exits(0));
}

TEST_F(TargetGuards, ADryRunPrintsSqlThatWorksAndChangesNothing) {
  db.sql("CREATE TYPE mood AS ENUM ('a'); ALTER TABLE t ADD m mood; CREATE INDEX by_v ON t (v)");
  publication = "unmade";
  const std::string script = out_of(run(feed({"--dry-run", "--create-publication"})));
  EXPECT_THAT(script, HasSubstr("-- Left to pg_dump: index by_v."));
  EXPECT_EQ(slots() + db.sql("SELECT pubname FROM pg_publication WHERE pubname = 'unmade'"), "");
  target(script);
  catch_up({"--create-publication"});
  EXPECT_THAT(run(feed({"--check"})).out, StartsWith("OK: replication slot"));
}

TEST_F(TargetGuards, ACheckBeforeTheFirstRunDoesNotVouchForTheMissingSlot) {
  EXPECT_THAT(run(feed({"--check"})).out, StartsWith("OK: the server is fit"));
}

TEST_F(TargetGuards, TriggersAndForeignKeysNeedAGrantAndDoNotFire) {
  catch_up();
  const auto process = start(feed());
  db.sql("INSERT INTO t (v) VALUES ('before')");
  await_equal();
  target(R"(
    CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.v := upper(NEW.v); RETURN NEW; END';
    CREATE TRIGGER shout BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION shout())");
  db.sql("INSERT INTO t (v) VALUES ('after')");
  EXPECT_THAT(process->wait(), exits(1, "GRANT SET ON PARAMETER session_replication_role TO feed"));
  EXPECT_THAT(run(feed({"--check"})).out, HasSubstr("session_replication_role"));
  grant_replica_role();
  const std::string child =
      "CREATE TABLE child (id int PRIMARY KEY REFERENCES t ON DELETE CASCADE)";
  target(child);
  db.sql(child + "; INSERT INTO child VALUES (1), (2)");
  catch_up();
  db.sql("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (50); INSERT INTO child VALUES (50)");
  EXPECT_EQ(catch_up(), 0U);
  db.sql(
      "ALTER TABLE t ALTER id TYPE bigint; ALTER TABLE child ALTER id TYPE bigint; "
      "INSERT INTO t VALUES (5e9); INSERT INTO child VALUES (5e9)");
  catch_up();
  EXPECT_EQ(target("SELECT convalidated FROM pg_constraint WHERE contype = 'f'"), "t");
}

TEST_F(TargetGuards, AMissingRowColumnOrTableMakesTheTableStale) {
  catch_up();
  target("DELETE FROM t WHERE id = 2");
  db.sql("UPDATE t SET v = 'changed'");
  EXPECT_THAT(drain(), exits(0, R"("public.t" is stale: row_missing)"));
  EXPECT_EQ(differences(), "");
  for (const char* damage : {"ALTER TABLE t DROP v", "DROP TABLE t"}) {
    target(damage);
    EXPECT_EQ(catch_up(), 1U);
  }
}

TEST_F(TargetGuards, ARefusedRowStopsTheRunAndTheNextGoesOnThere) {
  catch_up();
  target(
      "ALTER TABLE t ADD CONSTRAINT polite CHECK (v <> 'rude'); INSERT INTO t VALUES (7, 'mine')");
  for (const char* row : {"4, 'fine'", "5, 'rude'", "6, 'fine'", "7, 'theirs'"})
    db.sql(fmt::format("INSERT INTO t VALUES ({})", row));
  EXPECT_THAT(run(feed()),
              exits(1, R"(row (id)=(5) of table "public.t")", "polite", "run walcat again"));
  EXPECT_EQ(target("SELECT string_agg(id::text, '' ORDER BY id) FROM t"), "12347");
  target("ALTER TABLE t DROP CONSTRAINT polite");
  EXPECT_THAT(drain(), exits(1, "row (id)=(7)", "duplicate key"));
  target("DELETE FROM t WHERE v = 'mine'; CREATE VIEW report AS SELECT v FROM t");
  db.sql("ALTER TABLE t DROP v");
  EXPECT_THAT(drain(), exits(1, "view public.report depends on column v", "never uses CASCADE"));
  target("DROP VIEW report");
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetGuards, ReadersKeepTheOldRowsUntilTheNewOnesAreAllThere) {
  db.sql("ALTER TABLE t ADD n int DEFAULT 1");
  insert(97);
  catch_up();
  db.sql("ALTER TABLE t ALTER n TYPE int USING 2; UPDATE t SET v = '' WHERE id = 1");
  Process slow{feed({"--backfill-rate=20"}), hurried()};
  await([&] {
    return !target("SELECT 1 FROM walcat.tables WHERE record LIKE '%\"side\"%'").empty();
  });
  db.sql("UPDATE t SET id = -id WHERE id IN (1, 99); DELETE FROM t WHERE id IN (2, 98)");
  EXPECT_THAT(run(feed({"--check"})).out, HasSubstr("stale: column_changed"));
  slow.stop(SIGKILL);
  EXPECT_EQ(target("SELECT count(*) || ' ' || sum(n) FROM t"), "100 100");
  await([&] { return !db.active("s"); });
  EXPECT_EQ(catch_up(), 0U) << "the copy goes on where it was";
  EXPECT_EQ(target("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'copy%'"), "0");
}

TEST_F(TargetGuards, ASecondWalcatIsRefusedAndASecondFeedKeepsOffTheTables) {
  catch_up();
  const auto first = start(feed());
  EXPECT_THAT(run(feed()), exits(1, "another walcat is writing"));
  EXPECT_THAT(drain({"--slot=second", "--replace-rows"}), exits(1, R"(is written from slot "s")"));
  insert(1);
  await_equal();
  EXPECT_THAT(first->stop(), exits(0));
  catch_up({"--slot=second", "--replace-rows"});
  EXPECT_THAT(drain(), exits(1, R"(is written from slot "second")"));
}

TEST_F(TargetGuards, ARestoredTargetGoesBackToItsOwnPositionOrReportsAGap) {
  catch_up();
  other.sql("CREATE DATABASE backup TEMPLATE app OWNER feed");
  db.copy_slot("s", "earlier");
  const auto restore = [&] {
    other.sql("DROP DATABASE app WITH (FORCE)");
    other.sql("CREATE DATABASE app TEMPLATE backup OWNER feed");
  };
  db.sql("DELETE FROM t WHERE id = 1");
  catch_up();
  restore();
  db.sql("INSERT INTO t VALUES (1, 'again')");
  const Outcome refusal = drain();
  EXPECT_THAT(refusal, exits(3, "without a gap"));
  EXPECT_EQ(catch_up({accepting(refusal)}), 1U);

  restore();
  db.sql("SELECT pg_drop_replication_slot('s')");
  db.copy_slot("earlier", "s");
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetGuards, APasswordComesFromTheUrlOrPgpassAndIsNeverShown) {
  other.sql("ALTER ROLE feed PASSWORD 'hunter/2'");
  other.authenticate_by("host all feed all scram-sha-256\nhost all postgres all trust");
  const std::string plain = url;
  const auto with = [&](const std::string& password) {
    url = plain;
    url.insert(url.find('@'), ':' + password);
    return drain({"--verbose"});
  };
  for (const char* wrong : {"hunter", "hunter/2", "x@hunter", "x?y@hunter", "hunter%zz"})
    EXPECT_THAT(with(wrong), AllOf(exits(1), Not(exits(1, "hunter"))));
  EXPECT_THAT(with("hunter%2F2"), AllOf(exits(0), Not(exits(0, "hunter"))));
  db.sql("SELECT pg_replication_slot_advance('s', pg_current_wal_lsn()) FROM pg_switch_wal()");
  const Outcome gap = with("hunter%2F2");
  EXPECT_THAT(gap,
              AllOf(exits(3, "the target postgresql://" + other.host()), Not(exits(3, "hunter"))));

  url = plain;
  write_file(folder / "pgpass", "*:*:app:feed:hunter/2\n");
  std::filesystem::permissions(folder / "pgpass", std::filesystem::perms::owner_read);
  Launch how = launch();
  how.environment["PGPASSFILE"] = folder / "pgpass";
  EXPECT_THAT(test::run(feed({"--drain", accepting(gap)}), how), exits(0));
}

}  // namespace
}  // namespace walcat::test
