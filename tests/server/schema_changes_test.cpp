// --schema-changes.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class SchemaChanges : public DecodingTest {
 protected:
  Words command(const Words& extra = {}) const {
    return stream(Words{"--format=json", "--publication=everything", "--schema-changes"} + extra);
  }
};

TEST_F(SchemaChanges, DescribeATableBeforeItsFirstChangeAndAfterEachAlteration) {
  db.sql(
      "CREATE TABLE u (id bigint PRIMARY KEY, v varchar(9)); CREATE ROLE nobody LOGIN REPLICATION");
  db.create_slot("s", "pgoutput");
  for (const char* step :
       {"INSERT INTO u VALUES (1)", "ANALYZE u", "INSERT INTO u VALUES (2)",
        "INSERT INTO u VALUES (3); ALTER TABLE u ALTER v TYPE text; TRUNCATE u", "DROP TABLE u"})
    db.sql(step);
  const std::string plain =
      must_run(stream_to("-", {"--format=json", "--publication=everything", "--peek"}), launch());
  ASSERT_EQ(run(command({"--drain", "-Unobody"})), silent_success);
  EXPECT_EQ(jq(".op", output()), "schema insert insert insert schema truncate");
  EXPECT_EQ(jq(R"(select(.op != "schema"))", output()), jq(".", plain));
  // The table is gone, so the catalog adds nothing.
  const std::string before =
      R"-([{"name":"id","type":"bigint","key":true},{"name":"v","type":"character varying(9)","key":false}])-";
  const std::string known = "map({name, type, key})";
  EXPECT_THAT(output(),
              StartsWith(fmt::format(
                  R"({{"op":"schema","schema":"public","table":"u","lsn":"{}","columns":[)",
                  jq("select(.new.id == 1).lsn", plain))));
  EXPECT_EQ(jq("select(.columns and .previous == null).columns | " + known, output()), before);
  EXPECT_EQ(jq("select(.previous) | (.previous | " + known + "), .columns[1].type", output()),
            before + " text");
}

TEST_F(SchemaChanges, HaveWhatItTakesToCreateTheTableAndStoreNoExpression) {
  db.sql(R"(CREATE TYPE mood AS ENUM ('b'); ALTER TYPE mood ADD VALUE 'a' BEFORE 'b';
            CREATE DOMAIN moods AS mood[] NOT NULL; CREATE TYPE pair AS (n numeric(4, 1), m moods);
            CREATE TABLE u (gone int, id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text DEFAULT 'hush', p pair);
            ALTER TABLE u DROP gone)");
  db.create_slot("s", "pgoutput");
  db.sql("INSERT INTO u (v) VALUES ('v')");
  ASSERT_EQ(run(command({"--drain", "--exactly-once"})), silent_success);
  EXPECT_EQ(jq(".columns[]? | [.number, .not_null, .identity, .default]", output()),
            R"([2,true,"always",null] [3,false,null,"'hush'::text"] [4,false,null,null])");
  EXPECT_EQ(
      jq(".columns[2].definition // empty", output()),
      R"-({"composite":[{"name":"n","type":"numeric(4,1)","definition":null},{"name":"m","type":"public.moods",)-"
      R"-("definition":{"domain":{"type":"public.mood[]","definition":{"array":{"type":"public.mood",)-"
      R"-("definition":{"enum":["a","b"]}}},"not_null":true}}}]})-");
  EXPECT_THAT(read_file(file + ".walcat"), AllOf(HasSubstr("numeric"), Not(HasSubstr("hush"))));
}

TEST_F(SchemaChanges, AreNotRepeatedAfterAReconnectOrInTheNextRun) {
  db.create_slot("s", "pgoutput");
  const auto client = start(command({"--exactly-once"}));
  insert(1);
  await([&] { return count(output(), "\n") == 2; });
  db.terminate_walsender("s");
  insert(1);
  await([&] { return count(output(), "\n") >= 3; });
  client->stop(SIGKILL);
  await([&] { return !db.active("s"); });
  insert(1);
  EXPECT_EQ(run(command({"--exactly-once", "--drain"})), silent_success);
  db.sql("ALTER TABLE t ADD w int");
  insert(1);
  EXPECT_EQ(run(command({"--exactly-once", "--drain"})), silent_success);
  EXPECT_EQ(jq(".op", output()), "schema insert insert insert schema insert");
  EXPECT_EQ(jq(R"(select(.op == "schema").previous | length)", output()), "0 2");
}

TEST_F(SchemaChanges, OfASnapshotAreThoseOfItsStreamAndLackHiddenColumns) {
  db.sql("CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE t ADD m mood[], ADD c char(3)");
  insert(1);
  for (const Words& plugin : {Words{"--publication=everything"}, Words{}}) {
    write_file(file, "");
    db.slot("s", "pg_drop_replication_slot(slot_name)");
    const auto client =
        start(stream(plugin + Words{"--format=json", "--schema-changes", "--create-slot",
                                    "--snapshot", "--exclude-column=v"}));
    await([&] { return contains(output(), "snapshot_end"); });
    db.sql("UPDATE t SET c = 'a'");
    await([&] { return contains(output(), "update"); });
    EXPECT_EQ(client->stop(), silent_success);
    EXPECT_EQ(jq(".op", output()), "snapshot_begin schema read snapshot_end update");
    EXPECT_EQ(jq(".columns[]?.type", output()), plugin.empty()
                                                    ? "integer public.mood[] character"
                                                    : "integer public.mood[] character(3)");
  }
}

}  // namespace
}  // namespace walcat::test
