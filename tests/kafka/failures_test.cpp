// What Kafka refuses, and its absence.
#include <librdkafka/rdkafka.h>

#include "kafka/fixture.hpp"

namespace walcat::test {
namespace {

class KafkaFailures : public KafkaTest {
 protected:
  KafkaFailures() { create_slots("pgoutput"); }

  Words as_user(const std::string& name, const std::string& password) const {
    write_file(folder / "kcat.conf",
               fmt::format("# Kafka\r\nsecurity.protocol = SASL_SSL\r\n\r\nsasl.mechanism=PLAIN\r\n"
                           "sasl.username={}\r\nsasl.password={}\r\nssl.ca.location={}\r\n",
                           name, password, broker().certificate()));
    return {"--drain", "-v", "--kafka=" + broker().secure_address(),
            "--kafka-config=" + folder / "kcat.conf"};
  }
};

TEST_F(KafkaFailures, ARecordTooLargeForTheClientStopsTheStreamBeforeIt) {
  insert(1);
  insert(1, 5000);
  insert(1);
  EXPECT_THAT(
      run(send({"--kafka-option=message.max.bytes=2000"})),
      exits(1, "table \"public.t\" at 0/", R"(the key {"id":2})", "hint: Raise message.max.bytes"));
  EXPECT_EQ(jq(".new.id", values()), "1");
  ASSERT_EQ(run(send({"--drain"})), silent_success);
  EXPECT_EQ(compare_with_reference(), "");
}

TEST_F(KafkaFailures, ARecordTooLargeForTheTopicIsPassedByNoOther) {
  broker().create_topic(topic, {"max.message.bytes=2000"});
  db.sql("INSERT INTO t VALUES (1, 'first')");
  db.sql("UPDATE t SET v = repeat('x', 5000)");
  for (int row = 0; row < 20; ++row) db.sql("UPDATE t SET v = 'later'");
  for (const Words& mode : {Words{}, exactly_once()}) {
    EXPECT_THAT(run(send(mode + Words{"--kafka-option=batch.num.messages=1"})),
                exits(1, "table \"public.t\" at 0/", "hint: Raise max.message.bytes"));
    EXPECT_THAT(values(), Not(HasSubstr("later")));
    await([&] { return !db.active("s"); });
    EXPECT_EQ(count(peek_with_walcat("s", as_json), "update"), 21U);
  }
}

TEST_F(KafkaFailures, OnlyTheBrokerLimitsARecordAndTheRowIsNamed) {
  db.sql(R"(
    INSERT INTO t VALUES (1, repeat('x', 1010000));
    CREATE TABLE wide (id text PRIMARY KEY, small text, large text, secret text))");
  db.sql("INSERT INTO wide VALUES ('hunter2', 'a', repeat('x', 1100000), repeat('y', 2000000))");
  const auto names = [](const std::string& key) {
    return exits(1, key + R"(, and its largest column is "large", with 1100000 bytes)",
                 "hint: Raise max.message.bytes");
  };
  // The queue's size is no limit either.
  const Words hiding{"--exclude-column=secret", "--kafka-option=queue.buffering.max.kbytes=100"};
  EXPECT_THAT(run(send(hiding)), names(R"(the key {"id":"hunter2"})"));
  EXPECT_EQ(jq(".new.v | length", values()), "1010000");
  const Words as_debezium{"--format=debezium", "-otopic.prefix=a", "--publication=everything"};
  EXPECT_THAT(run(raw(hiding + as_debezium)), names(R"(the key {"id":"hunter2"})"));
  for (const Words& format : {as_json, as_debezium}) {
    EXPECT_THAT(run(raw(hiding + format + Words{"--exclude-column=wide.id"})),
                AllOf(names("no key"), Not(exits(1, "hunter2"))));
  }
}

TEST_F(KafkaFailures, AMissingTopicIsNamedWithItsTable) {
  insert(1);
  for (const Words& mode : {Words{}, exactly_once()}) {
    EXPECT_THAT(run(send(mode + Words{"--kafka-option=allow.auto.create.topics=false",
                                      "--kafka-option=topic.metadata.propagation.max.ms=500"})),
                exits(1, "table \"public.t\" at 0/", topic, "hint: Create the topic"));
  }
  ASSERT_EQ(run(send({"--drain"})), silent_success);
  EXPECT_EQ(compare_with_reference(), "");
}

TEST_F(KafkaFailures, TlsAndSaslLetInWhoMayWriteAndKeepThePasswordOutOfTheLog) {
  insert(3);
  const auto secretive = Not(::testing::Field(&Outcome::err, HasSubstr("secret-of")));
  EXPECT_THAT(run(send(as_user("admin", "secret-of-nobody"))),
              AllOf(exits(1, "could not connect to Kafka", "hint: Check security"), secretive));
  EXPECT_THAT(run(send(as_user("guest", "secret-of-guest"))),
              AllOf(exits(1, "hint: Allow this principal"), secretive));
  must_run(java({"org.apache.kafka.tools.AclCommand", "--bootstrap-server", broker().address(),
                 "--add", "--allow-principal=User:guest", "--operation=Write",
                 "--topic=" + topic + "Guest.position"}));
  EXPECT_THAT(run(send(as_user("guest", "secret-of-guest"))),
              AllOf(exits(1, "table \"public.t\" at 0/", "hint: Allow this principal"), secretive));
  EXPECT_THAT(run(once(as_user("guest", "secret-of-guest"))),
              AllOf(exits(1, "allow this principal"), secretive));
  EXPECT_THAT(run(once(as_user("guest", "secret-of-guest") +
                       Words{"--kafka-option=transactional.id=" + topic + "Guest"})),
              exits(1, "could not create topic", "Create it with one partition"));
  EXPECT_THAT(run(once(as_user("admin", "secret-of-admin") + Words{"--kafka-option=debug=conf"})),
              AllOf(exits(0), secretive));
  EXPECT_EQ(compare_with_reference(), "");
}

TEST_F(KafkaFailures, ScramWorksOrTheHintNamesTheLibraryThatItTakes) {
  const Outcome outcome = run(send(as_user("admin", "secret-of-admin") +
                                   Words{"--kafka-option=sasl.mechanism=SCRAM-SHA-512"}));
  if (rd_kafka_version() >= 0x020601ff) {
    EXPECT_THAT(outcome, exits(0));
  } else {
    EXPECT_THAT(outcome, exits(1, "hint: The password may be right", "librdkafka before 2.6.1"));
  }
}

TEST_F(KafkaFailures, NoSlotIsCreatedUntilABrokerAnswers) {
  const Words command = send({"--create-slot", "-Snew", "--kafka=" + fresh_address()});
  EXPECT_THAT(run(command + Words{"-n"}), exits(1, "could not connect to Kafka", "refused"));
  Process client{command, launch()};
  client.await_message("waiting 5 seconds to try again");
  client.stop();
  EXPECT_EQ(db.slot("new", "1"), "");
}

TEST_F(KafkaFailures, AnOutageIsAStalledOutput) {
  const auto client = start(send({"-s1", "-F1", "--stall-timeout=4s"}));
  broker().kill();
  for (int batch = 0; batch < 10; ++batch) insert(2000, 1500);
  client->await_message("waiting for Kafka");
  client->await_message("the output has stalled");
  EXPECT_EQ(count(peek_with_walcat("s", as_json), "insert"), 20'000U);

  broker().start();
  const Lsn end = db.wal_end();
  await([&] { return db.confirmed("s") >= end || !client->running(); });
  EXPECT_THAT(client->stop(), exits(0, "Kafka takes records again"));
  EXPECT_EQ(compare_with_reference(), "");
}

TEST_F(KafkaFailures, AStopDuringAnOutageConfirmsNothingThatKafkaLacks) {
  const auto plain = start(send());
  db.copy_slot("reference", "other");
  Process transactional{once({"-Sother"}), launch()};
  await([&] { return db.active("other"); });
  broker().kill();
  insert(5);
  for (Process* client : {plain.get(), &transactional}) {
    client->await_message("waiting for Kafka");
    client->signal(SIGTERM);
  }
  EXPECT_THAT(plain->wait(), exits(0));
  EXPECT_THAT(transactional.wait(), exits(0));
  for (const char* slot : {"s", "other"})
    EXPECT_EQ(count(peek_with_walcat(slot, as_json), "insert"), 5U);
}

TEST_F(KafkaFailures, ThePositionTopicGetsTheReplicasThatItCanOrElseIsRefused) {
  const Broker alone{{.settings = "\ndefault.replication.factor=3\n"}};
  EXPECT_THAT(
      run(once({"--kafka=" + alone.address()})),
      exits(1, "could not create topic", "replication factor", "Create it with one partition"));

  const Broker second{{.joins = &alone}};
  EXPECT_THAT(run(once({"--drain", "--kafka=" + alone.address()})), exits(0));
  EXPECT_EQ(jq(".topics[].partitions[].replicas | length",
               must_run(alone.kcat({"-LJt", topic + ".position"}))),
            "2");
}

}  // namespace
}  // namespace walcat::test
