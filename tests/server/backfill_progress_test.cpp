// That every copy comes to an end, and keeps what it has done.
#include "support/backfilling.hpp"

namespace walcat::test {
namespace {

class BackfillProgress : public BackfillTest {
 protected:
  /// Each read takes 100 rows, and three times as many arrive before the next.
  void copy_while_t_grows(std::size_t tables) {
    {
      const std::jthread writer{[this](const std::stop_token& stop) {
        for (Sql sql{db.conninfo()}; !stop.stop_requested(); std::this_thread::sleep_for(100ms)) {
          if (lines_of("backfill_begin") > 0)
            sql("INSERT INTO t (v) SELECT generate_series(1, 300)");
        }
      }};
      const auto reader = follow({"--backfill-rate=1000"});
      await_lines("backfill_end", tables);
      ASSERT_THAT(reader->stop(), exits(0));
    }
    ASSERT_EQ(drain(), silent_success);
  }
};

TEST_F(BackfillProgress, EndsAtTheLastKeyOfItsTimeAndGivesOtherTablesTurns) {
  db.sql("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u SELECT generate_series(1, 50)");
  insert(2500);
  copy_while_t_grows(2);
  EXPECT_EQ(reasons("backfill_end"), "u:new t:new");
  EXPECT_LE(lines_of("read"), 2550U + 5000U) << "it has followed the new rows";
  EXPECT_EQ(faults(), "");
}

TEST_F(BackfillProgress, GetsPastNewRowsInTheMiddleOfTheKeys) {
  insert(500);
  db.sql("INSERT INTO t (id) SELECT generate_series(1000000000, 1000000499)");
  copy_while_t_grows(1);
  EXPECT_EQ(faults(), "");
}

TEST_F(BackfillProgress, FailsRatherThanRepeatOrSkipRows) {
  // It prints as an integer, and reads only the first byte.
  db.sql(R"(CREATE TYPE odd;
    CREATE FUNCTION odd_in(cstring) RETURNS odd AS 'charin' LANGUAGE internal IMMUTABLE STRICT;
    CREATE FUNCTION odd_out(odd) RETURNS cstring AS 'int4out' LANGUAGE internal IMMUTABLE STRICT;
    CREATE TYPE odd (INPUT = odd_in, OUTPUT = odd_out, LIKE = int4);
    CREATE CAST (int4 AS odd) WITHOUT FUNCTION; CREATE CAST (odd AS int4) WITHOUT FUNCTION AS IMPLICIT;
    CREATE TABLE back (id odd PRIMARY KEY); INSERT INTO back SELECT generate_series(100, 130)::odd;
    CREATE TABLE ahead (id odd PRIMARY KEY); INSERT INTO ahead SELECT generate_series(1, 30)::odd)");
  const Outcome outcome = drain({"--backfill-rate=100"});
  const std::string cause = ": the server reads the text of a key as another value";
  EXPECT_THAT(outcome, exits(1, R"("public.back")" + cause, R"("public.ahead")" + cause));
  EXPECT_EQ(reasons("backfill_end"), "t:new");
}

TEST_F(BackfillProgress, OutlastsRunsThatStopAtAnEndPosition) {
  const Words state{"-f", file, "--state-file", folder / "state"};
  insert(2);
  ASSERT_EQ(run(without_destination(state + Words{"--drain"})), silent_success);

  insert(1);
  const Words first_end = until_now();
  insert(1);
  const Words second_end = until_now();
  insert(1);
  EXPECT_THAT(run(without_destination(state + first_end)), exits(0));
  EXPECT_EQ(lines_of("insert"), 1U);
  Words plain = without_destination(state + second_end);
  std::erase(plain, "--backfill");
  EXPECT_EQ(run(plain), silent_success);
  EXPECT_EQ(lines_of("insert"), 2U);

  ASSERT_EQ(run(without_destination(state + Words{"--drain"})), silent_success);
  EXPECT_EQ(jq(".op", output()), "backfill_begin read read backfill_end insert insert insert");
}

TEST_F(BackfillProgress, ReadsARowAgainIfDebeziumsConsumerWouldLoseItsLargeValue) {
  db.sql("ALTER TABLE t ALTER v SET STORAGE EXTERNAL");
  insert(2, 12'000);
  const Words debezium{"--format=debezium", "-otopic.prefix=x"};
  const auto records = [&] {
    return jq(R"jq((.payload // .) | "\(.op):\(.after.id):\(.after.v | length > 100)")jq",
              output());
  };
  ASSERT_EQ(drain(debezium), silent_success);
  db.sql("UPDATE t SET id = 3 WHERE id = 1");
  EXPECT_THAT(drain(debezium), exits(0));
  EXPECT_EQ(records(), "r:1:true r:2:true d:null:false c:3:false r:3:true");

  const auto reader = follow(debezium);
  db.sql("UPDATE t SET id = 4 WHERE id = 2; UPDATE t SET id = 5 WHERE id = 4");
  await([&] { return records().ends_with("c:5:false r:5:true"); });
  EXPECT_THAT(reader->stop(), exits(0));

  // A table that cannot be read by its key is read whole, once.
  db.sql(
      "CREATE UNIQUE INDEX falling ON t (id DESC); ALTER TABLE t REPLICA IDENTITY USING INDEX "
      "falling");
  ASSERT_THAT(drain(debezium), exits(0));
  db.sql("UPDATE t SET id = 6 WHERE id = 3");
  EXPECT_THAT(drain(debezium), exits(0));
  EXPECT_THAT(records(), EndsWith("c:6:false r:5:true r:6:true"));
}

}  // namespace
}  // namespace walcat::test
