// --exactly-once.
#include "kafka/fixture.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class KafkaTransactions : public KafkaTest {
 protected:
  KafkaTransactions() { create_slots("pgoutput"); }

  /// The client has sent a part of one transaction, and the rest waits in the proxy.
  std::unique_ptr<Process> start_inside_a_transaction(const Words& extra = {}) {
    auto client = start(once(Words{"-h", proxy.host()} + extra));
    proxy.hold_after(100'000);
    insert(5000);
    await([&] { return records_sent() > 0; });
    return client;
  }

  void drain_and_compare() {
    await([&] { return !db.active("s"); });
    EXPECT_EQ(run(once({"--drain"})), silent_success);
    EXPECT_EQ(compare_with_reference(), "");
  }

  /// The topic is made first, because there is then little time to wait for it.
  Words timeout_of(int milliseconds) const {
    await([&] {
      return count(must_run(broker().kcat({"-L", "-Xallow.auto.create.topics=true", "-t", topic})),
                   "leader 1") == 3;
    });
    return {fmt::format("--kafka-option=transaction.timeout.ms={}", milliseconds),
            "--kafka-option=topic.metadata.propagation.max.ms=2000"};
  }

  Proxy proxy{db.host()};
};

TEST_F(KafkaTransactions, KnowTheirPositionWhenTheSlotHasGoneBack) {
  insert(5);
  drain_and_compare();
  db.sql("SELECT pg_drop_replication_slot('s')");
  db.copy_slot("reference", "s");
  insert(5);
  drain_and_compare();
  EXPECT_EQ(records_sent(), 10U);
}

TEST_F(KafkaTransactions, StopAtAServerThatWasRestoredFromACopy) {
  db.set_autovacuum(false);  // The restored server has to write more WAL than the first.
  const std::string copy = db.data_dir() + ".copy";
  db.stop();
  must_run({"cp", "-a", db.data_dir(), copy});
  db.start();
  insert(1);
  drain_and_compare();
  db.stop();
  std::filesystem::remove_all(db.data_dir());
  std::filesystem::rename(copy, db.data_dir());
  db.start();
  insert(500);
  const Outcome refusal = run(once({"--drain"}));
  ASSERT_THAT(refusal, exits(3, "as after a restore"));
  EXPECT_THAT(run(once({"--drain", accepting(refusal)})), exits(0));
  EXPECT_EQ(records_sent(), 501U);
}

TEST_F(KafkaTransactions, ShowNothingOfATransactionThatAKillCut) {
  start_inside_a_transaction()->stop(SIGKILL);
  proxy.cut();
  EXPECT_EQ(values(), "");
  drain_and_compare();
  EXPECT_GT(records_sent(), 5000U);
}

TEST_F(KafkaTransactions, GoOnThroughALostConnection) {
  const auto client = start_inside_a_transaction();
  proxy.cut();
  await([&] { return !values().empty() || !client->running(); });
  EXPECT_THAT(client->stop(), exits(0));
  drain_and_compare();
  EXPECT_EQ(records_sent(), 5000U);
}

TEST_F(KafkaTransactions, AreAbortedByAForcedStopSoThatNoConsumerWaits) {
  const auto client = start_inside_a_transaction();
  client->signal(SIGTERM);
  EXPECT_THAT(client->stop(SIGINT), exits(0));
  must_run(broker().kcat({"-Pp0", "-t", topic}), {.input = "later\n"});
  await([&] { return values() == "later\n"; });
}

TEST_F(KafkaTransactions, FenceAnOlderInstance) {
  const auto older = start_inside_a_transaction();
  Process newer{once({"-s1", "-F1"}), launch()};
  newer.await_message("is active");
  proxy.release();
  EXPECT_THAT(older->wait(), exits(1, "fenced"));
  await([&] { return !values().empty() || !newer.running(); });
  EXPECT_THAT(newer.stop(), exits(0));
  drain_and_compare();
}

TEST_F(KafkaTransactions, AreNotFencedByARunThatCannotGoOn) {
  const auto client = start(once());
  insert(1);
  await([&] { return !values().empty(); });
  EXPECT_THAT(run(once({"-dnone"})), exits(1, "does not exist"));
  EXPECT_THAT(run(once({"--drain"})), exits(1, "is active"));
  Cluster staging{{.initdb = Words{}}};
  staging.create_slot("s", "pgoutput");
  EXPECT_THAT(run(once({"-h", staging.host()})), exits(3, "--accept-gap="));
  insert(1);
  await([&] { return count(values(), "\n") == 2 || !client->running(); });
  EXPECT_EQ(client->stop(), silent_success);
}

TEST_F(KafkaTransactions, DoNotTakeAnExpiredPositionForANewStream) {
  broker().create_topic(topic + ".position", {"cleanup.policy=delete"});
  drain_and_compare();
  write_file(
      folder / "all",
      fmt::format(
          R"({{"partitions":[{{"topic":"{}.position","partition":0,"offset":-1}}],"version":1}})",
          topic));
  must_run(java({"org.apache.kafka.tools.DeleteRecordsCommand", "--bootstrap-server",
                 broker().address(), "--offset-json-file", folder / "all"}));
  EXPECT_THAT(run(once()), exits(1, "has expired or was deleted"));
}

TEST_F(KafkaTransactions, ReportAGapUntilItIsAccepted) {
  insert(1);
  drain_and_compare();
  insert(1);
  const std::string gap =
      db.sql("SELECT end_lsn FROM pg_replication_slot_advance('s', pg_current_wal_lsn())");
  insert(1);
  EXPECT_THAT(run(once()), exits(3, "--accept-gap=" + gap));
  EXPECT_THAT(run(once({"--drain", "--accept-gap=" + gap})), exits(0));
  EXPECT_EQ(jq("[., inputs | .new.id] | sort", values()), "[1,3]");
}

TEST_F(KafkaTransactions, RefuseThePositionOfAnotherStreamOrOfALaterVersion) {
  drain_and_compare();
  EXPECT_THAT(run(once({"-Sreference"})), exits(1, "holds the position of slot \"s\""));
  EXPECT_THAT(run(once({"--topic=another"})), exits(1, "with --topic=" + topic));
  const Words overwrite = broker().kcat({"-Pkposition", "-t", topic + ".position"});
  must_run(overwrite, {.input = R"({"version":3})"});
  EXPECT_THAT(run(once()), exits(1, "newer than this walcat's"));
  must_run(overwrite, {.input = "{"});
  EXPECT_THAT(run(once()), exits(1, "is damaged"));
}

TEST_F(KafkaTransactions, ThatOutlastTheTimeoutAreTriedTwice) {
  const auto client = start_inside_a_transaction(timeout_of(3000));
  client->await_message("starting again from the last commit");
  proxy.cut();
  proxy.hold_after(100'000);
  EXPECT_THAT(client->wait(), exits(1, "outlasted Kafka's transaction timeout of 3000 ms",
                                    "hint: Raise transaction.timeout.ms"));
  proxy.cut();
  drain_and_compare();
}

TEST_F(KafkaTransactions, SurviveAnOutageLongerThanTheirTimeout) {
  const auto client = start_inside_a_transaction(timeout_of(10000));
  broker().kill();
  proxy.release();
  client->await_message("Kafka was away until its transaction timed out");
  broker().start();
  await([&] { return !values().empty() || !client->running(); });
  EXPECT_THAT(client->stop(), exits(0));
  drain_and_compare();
}

TEST_F(KafkaTransactions, ShowOneWholeSnapshotAfterAnInterruptedOne) {
  insert(100'000);
  const Words command =
      once({"-Snew", "--create-slot", "--if-not-exists", "--snapshot", "--drain"});
  const Words slowly{"--kafka-option=queue.buffering.max.kbytes=64", "--kafka-option=linger.ms=50"};
  EXPECT_THAT(run(command + slowly + timeout_of(3000)),
              exits(1, "the snapshot outlasted Kafka's transaction timeout"));
  EXPECT_GT(records_sent(), 0U);
  EXPECT_EQ(values() + db.slot("new", "1"), "");

  EXPECT_THAT(run(command), exits(0));
  insert(1);
  EXPECT_EQ(run(command), silent_success);
  const std::string lines = values();
  EXPECT_EQ(count(lines, R"("op":"read")"), 100'000U);
  EXPECT_EQ(jq(R"(select(.op != "read" and .op != "insert") | .op)", lines),
            "snapshot_begin snapshot_end");
  EXPECT_EQ(count(lines, R"("op":"insert")"), 1U);
}

TEST_F(KafkaTransactions, ReplaceTheSlotOfASnapshotThatWasNeverCommitted) {
  insert(2);
  const Words command = once({"-Snew", "--create-slot", "--snapshot", "--drain"});
  // What a run leaves if it dies between naming its slot and committing.
  db.create_slot("new", "pgoutput");
  const std::string position = fmt::format(
      R"(position|{{"version":1,"cluster":"{}","timeline":1,"on_standby":false,"position":"0/0",)"
      R"("snapshot_start":"{}","plugin":"pgoutput","slot":"new","topic":"{}","owner":"gone"}})",
      db.sql("SELECT system_identifier FROM pg_control_system()"), db.confirmed("new").text(),
      topic);
  must_run(broker().kcat({"-P", "-t", topic + ".position", "-p0", "-K|"}), {.input = position});
  EXPECT_THAT(run(command), exits(0, "the last snapshot was interrupted"));
  EXPECT_EQ(db.slot("new", "plugin"), "pgoutput");
  EXPECT_EQ(count(values(), R"("op":"read")"), 2U);
}

TEST_F(KafkaTransactions, KeepTheirPositionInATopicThatManagedServicesAllow) {
  insert(1);
  drain_and_compare();
  EXPECT_THAT(broker().describe_topic(topic + ".position"),
              AllOf(HasSubstr("segment.bytes=52428800"), HasSubstr("cleanup.policy=compact")));
}

TEST_F(KafkaTransactions, StopIfTheirPositionTopicIsDeleted) {
  // Or the broker might make it anew in time, and the stream would rightly go on.
  broker().create_topic(topic, {});
  const auto client = start(once({"--kafka-option=allow.auto.create.topics=false"}));
  insert(1);
  await([&] { return !values().empty(); });
  broker().delete_topic(topic + ".position");
  insert(1);
  EXPECT_THAT(client->wait(), exits(1, "was deleted"));
}

}  // namespace
}  // namespace walcat::test
