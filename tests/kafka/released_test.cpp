// A position of version 1 is made here by the rules of that format, without walcat's code for it.
#include "kafka/fixture.hpp"

namespace walcat::test {
namespace {

using KafkaReleased = KafkaTest;

TEST_F(KafkaReleased, AStreamGoesOnFromAPositionOfVersion1) {
  db.create_slot("s", "pgoutput");
  const Lsn snapshot_start = db.confirmed("s");
  insert(2);
  const std::string position = fmt::format(
      R"({{"cluster":"{}","on_standby":false,"owner":"9f3c1a7e52d04b68","plugin":"pgoutput",)"
      R"("position":"{}","slot":"s","snapshot_start":"{}","timeline":1,"topic":"{}","version":1}})",
      db.sql("SELECT system_identifier FROM pg_control_system()"), db.wal_end().text(),
      snapshot_start.text(), topic);
  const std::string position_topic = topic + ".position";
  broker().create_topic(position_topic, {"cleanup.policy=compact"});
  must_run(broker().kcat({"-Pt", position_topic, "-p0", "-kposition"}), {.input = position});

  // The slot is still before the first transaction.
  insert(1);
  EXPECT_EQ(run(once(Words{"--create-slot", "--if-not-exists", "--snapshot"} + until_now())),
            silent_success);
  EXPECT_EQ(jq(".new.id", values()), "3");
  EXPECT_THAT(jq(".snapshot_start", broker().read(position_topic)),
              EndsWith(" " + snapshot_start.text()));
}

}  // namespace
}  // namespace walcat::test
