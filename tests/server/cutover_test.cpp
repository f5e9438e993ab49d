#include "support/decoding.hpp"
#include "support/targets.hpp"

namespace walcat::test {
namespace {

class Cutover : public TargetTest {
 protected:
  Cutover() { insert(100); }

  Outcome cut_over(const Words& extra = {}) const { return run(feed({"--cutover"}) + extra); }

  /// Runs the statements in the source while the cutover is comparing the rows.
  Outcome cut_over_despite(const std::string& statements, Sql& session) {
    Sql holder = target_session();
    holder("BEGIN; LOCK TABLE t");
    Process process{feed({"--cutover"}), launch()};
    await([&] { return other.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"; });
    session(statements);
    holder("COMMIT");
    return process.wait();
  }
};

TEST_F(Cutover, DrainsAStoppedFeedSetsTheSequencesAndSaysWhatToRemove) {
  EXPECT_THAT(cut_over(), exits(1, "no feed has written"));
  db.sql("CREATE SEQUENCE ring MAXVALUE 5 CYCLE; SELECT setval('ring', 5)");
  target("CREATE SEQUENCE ring MAXVALUE 5 CYCLE");
  catch_up();
  insert(5);
  db.sql("SELECT nextval('ring')");
  db.sql(
      "CREATE TABLE later (id int GENERATED ALWAYS AS IDENTITY); INSERT INTO later DEFAULT VALUES");
  const std::string said = out_of(cut_over());
  EXPECT_THAT(said, StartsWith("cutover complete: the target has all changes of 2 tables and the "
                               "sequences; 106 rows verified\n"));
  EXPECT_EQ(differences(), "");
  EXPECT_EQ(target("INSERT INTO t DEFAULT VALUES RETURNING id"), "106");
  EXPECT_EQ(target("INSERT INTO later DEFAULT VALUES RETURNING id"), "2");
  EXPECT_EQ(target("SELECT nextval('ring')"), "2");

  const auto command_for = [&](const std::string& side) {
    const std::string rest = said.substr(said.find(side) + side.size());
    return rest.substr(0, rest.find('\n'));
  };
  db.sql(command_for("on the source: "));
  target(command_for("on the target: "));
  EXPECT_EQ(slots(), "");
  EXPECT_EQ(target("SELECT to_regnamespace('walcat')"), "");
}

TEST_F(Cutover, WaitsForARunningFeedAndForItsDdl) {
  catch_up();
  const auto live = start(feed());
  Sql holder = target_session();
  holder("BEGIN; LOCK TABLE t IN SHARE MODE");
  insert(5);
  db.sql("SELECT setval('t_id_seq', 500); ALTER TABLE t ADD n int DEFAULT 3");
  Process process{feed({"--cutover", "--no-verify", "--format=json"}), launch()};
  process.await_message("the target has yet to reach");
  holder("COMMIT");
  EXPECT_EQ(jq(".status, .verified", out_of(process.wait())), "complete false");
  EXPECT_EQ(differences(), "");
  EXPECT_EQ(target("SELECT nextval('t_id_seq')"), "501");
  EXPECT_TRUE(live->running());
}

TEST_F(Cutover, FailsIfTheSourceChangesOrIsAboutTo) {
  db.sql("CREATE TABLE a (n int)");
  catch_up();
  Sql writer{db.conninfo()};
  EXPECT_THAT(cut_over_despite("INSERT INTO a VALUES (1)", writer), exits(1, "has changed during"));
  catch_up();
  EXPECT_THAT(cut_over_despite("CREATE TABLE b (n int)", writer), exits(1, "DDL has changed"));
  catch_up();
  EXPECT_THAT(cut_over_despite("SELECT nextval('t_id_seq')", writer),
              exits(1, "t_id_seq\" has changed"));
  EXPECT_THAT(cut_over_despite("BEGIN; INSERT INTO a VALUES (2)", writer),
              exits(1, "is writing to table public.a"));
  EXPECT_THAT(cut_over({"--no-verify"}), exits(1, "is writing to table public.a"));
  writer("COMMIT");
  EXPECT_THAT(cut_over(), exits(0));
}

TEST_F(Cutover, FailsForADamagedTargetAndForASequenceThatItCannotSet) {
  catch_up();
  target("DELETE FROM t WHERE id = 1");
  const Outcome outcome = cut_over();
  EXPECT_THAT(outcome, exits(2));
  EXPECT_THAT(outcome.out, EndsWith("different: 1 of 1 table\n"));
  target("ALTER SEQUENCE t_id_seq MAXVALUE 200");
  db.sql("SELECT setval('t_id_seq', 500)");
  EXPECT_THAT(cut_over({"--no-verify"}), exits(1, "t_id_seq", "could not set all"));
  EXPECT_THAT(cut_over({"--mask=v=null"}), exits(1, "cannot be used with --mask"));
}

TEST_F(Cutover, FailsAtOnceForASequenceThatItMayNotRead) {
  catch_up();
  insert(1);
  db.sql("CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON t TO reader");
  EXPECT_THAT(cut_over({"--username=reader"}), exits(1, "t_id_seq", "GRANT", "could not read all"));
  EXPECT_EQ(target("SELECT count(*) FROM t"), "100");
}

TEST_F(Cutover, WithoutVerifyingStillHeedsARepairALostTableAndAnotherSequence) {
  target(
      "CREATE SEQUENCE mine; CREATE TABLE t (id int DEFAULT nextval('mine') PRIMARY KEY, v text)");
  catch_up();
  target("DELETE FROM t WHERE id = 1");
  ASSERT_THAT(verify({"--repair"}), exits(2));
  EXPECT_THAT(cut_over({"--no-verify"}), exits(0));
  EXPECT_EQ(differences(), "");
  EXPECT_EQ(target("SELECT nextval('mine')"), "101");

  target("ALTER TABLE t DROP v");
  EXPECT_THAT(cut_over({"--no-verify"}), exits(1, R"(lacks column "v" of table "public.t")"));
  catch_up();
  db.sql("ALTER PUBLICATION everything SET (publish = 'insert')");
  EXPECT_THAT(cut_over({"--no-verify"}), exits(1, "needs a feed with all operations"));
}

TEST_F(Cutover, RefusesOtherOptionsThanTheFeeds) {
  ASSERT_THAT(drain({"--mask=v=const:masked"}), exits(0));
  EXPECT_THAT(cut_over(), exits(1, "other publications, filters or masks"));
  EXPECT_EQ(target("SELECT DISTINCT v FROM t"), "masked");
  catch_up();
  EXPECT_THAT(cut_over({"--exclude-column=v"}), exits(1, "other publications, filters or masks"));
  EXPECT_EQ(differences(), "");
}

TEST_F(Cutover, ListsWhatOnlyTheSourceHas) {
  publication = "p";
  db.sql(R"(
    CREATE TABLE unpublished (n int); CREATE INDEX by_v ON t (v); CREATE INDEX renamed ON t (v, id);
    ALTER TABLE t ADD CHECK (id > 0), ADD hidden int; CREATE VIEW view AS SELECT 1;
    CREATE FUNCTION f(int) RETURNS int RETURN 1; CREATE SEQUENCE tickets;
    ALTER TABLE t ENABLE ROW LEVEL SECURITY; SELECT lo_create(7))");
  const Words filter{"--exclude-column=hidden"};
  ASSERT_THAT(drain(filter), exits(0));
  target(
      "CREATE INDEX ON t (v, id); CREATE INDEX by_v ON t (id); ALTER TABLE t ADD CHECK (id > -9); "
      "CREATE VIEW view AS SELECT 2");
  EXPECT_THAT(out_of(cut_over(filter)),
              StartsWith("the target lacks columns: public.t.hidden\n"
                         "the target lacks constraints: t_id_check on public.t\n"
                         "the target lacks functions: public.f(integer)\n"
                         "the target lacks indexes: public.by_v\n"
                         "the target lacks large objects: 1 in all, with OIDs from 7 to 7\n"
                         "the target lacks row security: public.t\n"
                         "the target lacks sequences: public.tickets\n"
                         "the target lacks unpublished tables: public.unpublished\n"
                         "the target lacks views: public.view\ncutover complete"));
}

}  // namespace
}  // namespace walcat::test
