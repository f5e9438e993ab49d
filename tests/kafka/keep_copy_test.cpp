#include "kafka/fixture.hpp"

namespace walcat::test {
namespace {

using KafkaBackfillTo = KafkaTest;

TEST_F(KafkaBackfillTo, BeginsWithTheRowsAndGoesOnExactlyOnce) {
  const Words copy =
      walcat({"--publication=everything", "--to=kafka:" + broker().address(), "--topic=" + topic,
              "--kafka-option=transactional.id=" + topic, "--drain"});
  insert(2);
  EXPECT_THAT(run(copy), exits(0, "created replication slot"));
  insert(1);
  EXPECT_THAT(run(copy), AllOf(exits(0), Not(exits(0, "created"))));
  EXPECT_EQ(sorted(must_run({"jq", "-r", R"jq(select(.new) | "\(.op) \(.new.id)")jq"},
                            {.input = values()})),
            "\ninsert 3\nread 1\nread 2");
  db.sql("SELECT pg_drop_replication_slot('s')");
  EXPECT_THAT(run(copy), exits(3, "the slot is gone"));
}

}  // namespace
}  // namespace walcat::test
