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

TEST_F(KafkaBackfillTo, MasksKeysAndHeadersToo) {
  db.sql("CREATE TABLE person (name text PRIMARY KEY); INSERT INTO person VALUES ('hush1')");
  write_file(folder / "key", "0123456789abcdef");
  const Words copy =
      walcat({"--publication=everything", "--to=kafka:" + broker().address(), "--topic=" + topic,
              "--kafka-option=transactional.id=" + topic, "--format=debezium", "-otopic.prefix=p",
              "--drain", "--mask=name=hash", "--mask-key-file=" + (folder / "key")});
  ASSERT_THAT(run(copy), exits(0));
  db.sql("UPDATE person SET name = 'hush2'; DELETE FROM person");
  ASSERT_THAT(run(copy), exits(0));
  EXPECT_THAT(broker().read(topic, "%k %h %s\n"),
              AllOf(HasSubstr("__debezium.oldkey="), Not(HasSubstr("hush"))));
}

}  // namespace
}  // namespace walcat::test
