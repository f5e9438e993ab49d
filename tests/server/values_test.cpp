// --values, and values of any size.
#include "support/decoding.hpp"
#include "support/random_tables.hpp"

namespace walcat::test {
namespace {

class Values : public DecodingTest, public ::testing::WithParamInterface<std::string> {
 protected:
  Values() { db.create_slot("s", GetParam()); }

  std::string snapshot(const Words& extra) {
    return must_run(walcat({"--start", "--temporary", "--create-slot", "-Scopied", "--snapshot",
                            "--drain", "--format=json"}) +
                        source() + extra,
                    launch());
  }
};

INSTANTIATE_TEST_SUITE_P(, Values, ::testing::Values("pgoutput", "test_decoding"),
                         [](const auto& test) { return test.param; });

TEST_P(Values, AsJsonAreThoseOfToJsonbForEveryType) {
  RandomTables tables{db, 8, RandomTables::OwnTypes::nested};
  tables.insert(20);
  EXPECT_EQ(tables.compare_with_to_jsonb(json({"--values=json"})), "");
  EXPECT_EQ(tables.compare_with_to_jsonb(snapshot({"--values= JSON"})), "");
}

TEST_P(Values, AsTextAreTheServersText) {
  RandomTables tables{db, 8, RandomTables::OwnTypes::nested};
  tables.insert(20);
  EXPECT_EQ(tables.compare_with_text(json({"--values=text"})), "");
  EXPECT_EQ(tables.compare_with_text(snapshot({"--values=text"})), "");
}

TEST_P(Values, FollowATypeThatIsAlteredOrSayThatTheyCannot) {
  db.sql("CREATE TYPE pair AS (a int, b int); CREATE TABLE u (p pair)");
  db.copy_slot("s", "later");
  const auto client = start(stream(source() + Words{"--format=json", "--values=json"}));
  db.sql("INSERT INTO u VALUES ((1, 2))");
  await([&] { return count(output(), "\n") == 1; });
  db.sql("ALTER TYPE pair ADD ATTRIBUTE c int");
  db.sql("INSERT INTO u VALUES ((3, 4, 5))");
  await([&] { return count(output(), "\n") == 2; });
  EXPECT_THAT(client->stop(), exits(0));
  EXPECT_EQ(jq(".new.p", output()), R"({"a":1,"b":2} {"a":3,"b":4,"c":5})");

  const Outcome late = read({"-Slater", "--format=json", "--values=json"});
  EXPECT_THAT(
      late,
      exits(0, "had other fields at the time of a change; such values are written as strings"));
  EXPECT_EQ(jq(".new.p", late.out), R"((1,2) {"a":3,"b":4,"c":5})");
}

TEST_P(Values, NeverLetTheTextOfOneTypePassForAnother) {
  db.sql("CREATE TYPE pair AS (a int, b text); CREATE TABLE u (p pair)");
  const auto client = start(stream(source() + Words{"--format=json", "--values=json"}));
  const std::string insert_row = R"(INSERT INTO u VALUES ((1, '7},"admin":{"x":1')))";
  db.copy_slot("s", "later");
  db.sql(insert_row);
  await([&] { return count(output(), "\n") == 1; });
  db.sql("ALTER TYPE pair DROP ATTRIBUTE b, ADD ATTRIBUTE c int");
  db.sql("INSERT INTO u VALUES ((3, 4))");
  await([&] { return count(output(), "\n") == 2; });
  db.sql("INSERT INTO u VALUES ((5, 6))");
  await([&] { return count(output(), "\n") == 3; });
  // Only a look or the stream can show that the second row came after the ALTER.
  EXPECT_THAT(jq(".new.p", output()),
              ::testing::AnyOf(::testing::EndsWith(R"(} (3,4) {"a":5,"c":6})"),
                               ::testing::EndsWith(R"(} {"a":3,"c":4} {"a":5,"c":6})")));

  const Outcome late = read({"-Slater", "--format=json", "--values=json", "--table=u"});
  EXPECT_THAT(late, exits(0, "may have lost a field"));
  EXPECT_THAT(jq(".new | map(type)[]", late.out), StartsWith("string "));
}

TEST_P(Values, NeverLetTextPassForAnHstore) {
  db.sql("CREATE EXTENSION hstore; CREATE TYPE pair AS (a int, b text); CREATE TABLE u (p pair)");
  db.sql("INSERT INTO u VALUES ((1, 'été'))");
  db.sql("ALTER TYPE pair DROP ATTRIBUTE b, ADD ATTRIBUTE c hstore");
  const Outcome late = read({"--format=json", "--values=json"});
  EXPECT_THAT(late, exits(0, "are written as strings"));
  EXPECT_THAT(jq(".new.p", late.out), HasSubstr("été"));
}

TEST_P(Values, ThatAreWrittenInPiecesComeOutWhole) {
  db.sql("CREATE TABLE u (a text, n int, j jsonb); ALTER TABLE u REPLICA IDENTITY FULL");
  db.sql(
      R"(INSERT INTO u SELECT repeat(E'é"😀''\n\\', 300000), 1, jsonb_agg(ARRAY[E'a \\" é', n::text]) FROM generate_series(1, 99999) n)");
  const std::string expected = jq(".", db.sql("SELECT row_to_json(u) FROM u"));
  EXPECT_EQ(difference(jq(".new // empty", snapshot({})), expected), "");
  db.sql("DELETE FROM u");
  insert(1);
  const std::string lines = json();
  EXPECT_EQ(jq(".op", lines), "insert delete insert");
  EXPECT_EQ(
      difference(jq(R"(select(.table == "u") | .new // .old)", lines), expected + " " + expected),
      "");
}

TEST_P(Values, ThatAreHugeMakeTheStreamStartAgainWithoutAGapOrARepeat) {
  const auto client = start(stream(source() + Words{"--format=json", "-v"}));
  insert(1, 40'000'000);
  client->await_message("streaming initiated", 2);
  insert(1);
  await([&] { return output().ends_with("\"xxxxxxxxxx\"},\"old\":null}\n"); });
  EXPECT_THAT(client->stop(), exits(0, "to give back the memory"));
  EXPECT_EQ(jq(".new.v | length", output()), "40000000 10");
}

}  // namespace
}  // namespace walcat::test
