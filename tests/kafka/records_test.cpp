// What the records hold, and where they go.
#include <set>

#include "kafka/fixture.hpp"

namespace walcat::test {
namespace {

using ::testing::ElementsAre;

using KafkaRecords = KafkaTest;

TEST_F(KafkaRecords, HaveTheLinesOfAFileWithKeysAndHeaders) {
  create_slots("pgoutput");
  insert(20);
  db.sql("UPDATE t SET v = 'é\n' WHERE id < 5; DELETE FROM t WHERE id = 3");
  ASSERT_EQ(run(send({"--drain"})), silent_success);
  EXPECT_EQ(compare_with_reference(), "");
  EXPECT_EQ(broker().read(topic, "%k %h\n"),
            must_run({"jq", "-r", R"jq("\(.key) lsn=\(.lsn),seq=\(.seq),op=\(.op)")jq"},
                     {.input = values()}));
  EXPECT_EQ(jq("select(.key.id == 3) | .op", values()), "insert update delete");
  EXPECT_EQ(peek_with_walcat("s", as_json), "");
}

TEST_F(KafkaRecords, HaveNoKeyThatConversionHasDamaged) {
  db.sql("CREATE DATABASE bytes ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0");
  Sql sql{db.conninfo() + " dbname=bytes"};
  sql("CREATE TABLE k (id text PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES");
  for (const char* slot : {"s", "d"})
    sql(fmt::format("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", slot));
  sql("INSERT INTO k VALUES ('\xe8'), ('\xe9'), ('ok')");
  ASSERT_EQ(run(send({"-dbytes", "--drain"})), silent_success);
  EXPECT_THAT(run(raw({"-dbytes", "-Sd", "--drain", "--publication=everything", "--format=debezium",
                       "-otopic.prefix=p", "-oschemas.enable=false"})),
              exits(0, "such records have no key"));
  EXPECT_EQ(sorted(broker().read(topic, "[%k]\n")),
            sorted("[NULL]\n[NULL]\n[NULL]\n[NULL]\n[{\"id\":\"ok\"}]\n[{\"id\":\"ok\"}]\n"));
}

TEST_F(KafkaRecords, HaveSchemaLinesInEveryPartitionInOrderAndOnce) {
  db.create_slot("s", "pgoutput");
  const Words command = once({"--drain", "--schema-changes", "--table=t"});
  insert(30);
  ASSERT_EQ(run(command), silent_success);
  insert(30);
  db.sql("ALTER TABLE t ADD w int");
  insert(30);
  ASSERT_EQ(run(command), silent_success);
  for (const char* partition : {"0", "1", "2"}) {
    const std::string shapes = jq(R"-("\(.op)\(.columns // .new | length)")-",
                                  broker().read(topic, "%s\n", {"-p", partition}));
    EXPECT_THAT(shapes, ::testing::MatchesRegex("schema2( insert2)+ schema3( insert3)+"));
  }
  EXPECT_EQ(count(values(), "\n"), 96U);
}

TEST_F(KafkaRecords, GoToThePartitionsThatJavaClientsChoose) {
  create_slots("pgoutput");
  insert(50);
  ASSERT_EQ(run(send({"--drain"})), silent_success);
  must_run(java({"org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", broker().address(),
                 "--topic", topic + "-java", "--property", "parse.key=true"}),
           {.input = broker().read(topic, "%k\tvalue\n")});
  EXPECT_EQ(broker().read(topic, "%p %k\n"), broker().read(topic + "-java", "%p %k\n"));
  EXPECT_THAT(broker().read(topic, "%p"), AllOf(StartsWith("0"), HasSubstr("1"), EndsWith("2")));
}

TEST_F(KafkaRecords, GoToATopicForEachTableWhateverItsName) {
  db.sql(R"(CREATE TABLE "a.b {slot}é" (id int))");
  db.create_slot("named", "pgoutput");
  db.sql(R"(INSERT INTO "a.b {slot}é" SELECT generate_series(1, 5); TRUNCATE t;
            SELECT pg_logical_emit_message(true, 'p', 'note'))");
  ASSERT_EQ(run(walcat({"--start", "--drain", "-Snamed", "--transactions",
                        "--kafka=" + broker().address()}) +
                as_json),
            silent_success);
  const std::string odd = "named.public.a_2Eb_20_7Bslot_7D_C3_A9";
  EXPECT_THAT(
      broker().topics("named."),
      ElementsAre("named._walcat.messages", "named._walcat.transactions", odd, "named.public.t"));
  EXPECT_EQ(broker().read(odd, "%p %k,"), "0 NULL,0 NULL,0 NULL,0 NULL,0 NULL,");
  EXPECT_EQ(jq(".new.id", broker().read(odd)), "1 2 3 4 5");
  EXPECT_THAT(broker().read("named.public.t", "%p %k %h"),
              AllOf(StartsWith("0 {} "), EndsWith("seq=6,op=truncate")));
  EXPECT_EQ(jq(".op", broker().read("named._walcat.transactions")), "begin commit");
  EXPECT_EQ(jq(".content", broker().read("named._walcat.messages")), "note");
}

TEST_F(KafkaRecords, WithTombstonesRetireKeysInACompactedTopic) {
  broker().create_topic(topic, {"cleanup.policy=compact"});
  db.sql("CREATE TABLE keyless (id int); ALTER TABLE t REPLICA IDENTITY FULL");
  create_slots("pgoutput");
  insert(3);
  db.sql("DELETE FROM t WHERE id = 1; UPDATE t SET id = 9 WHERE id = 2; UPDATE t SET v = ''");
  ASSERT_EQ(run(send({"--drain", "--tombstones"})), silent_success);
  const std::string records = broker().read(topic, R"({"key":%k,"size":%S,"headers":"%h"})");
  const auto history = [&](int id) {
    return jq(
        fmt::format(R"(select(.key.id == {}) | [(.headers | split("op=")[1]), .size < 0][])", id),
        records);
  };
  EXPECT_EQ(history(1), "insert false delete false tombstone true");
  EXPECT_EQ(history(2), "insert false tombstone true");
  EXPECT_EQ(history(3), "insert false update false");
  EXPECT_EQ(history(9), "update false update false");

  db.sql("TRUNCATE t");
  EXPECT_EQ(run(send({"--drain"})), silent_success);
  db.sql("INSERT INTO keyless VALUES (1)");
  EXPECT_THAT(run(send({"--drain"})), exits(1, "public.keyless", "A compacted topic takes only"));
}

TEST_F(KafkaRecords, HaveNoTombstoneForAKeyThatAnotherRowMayHaveTaken) {
  db.sql("CREATE TABLE d (id int PRIMARY KEY DEFERRABLE); ALTER TABLE d REPLICA IDENTITY FULL");
  create_slots("pgoutput");
  db.sql("INSERT INTO d VALUES (1), (2); UPDATE d SET id = id + 1");
  ASSERT_EQ(run(send({"--drain", "--tombstones"})), silent_success);
  EXPECT_EQ(compare_with_reference(), "");
}

TEST_F(KafkaRecords, WithoutATableGoInOrderToOnePartition) {
  create_slots("test_decoding");
  insert(100);
  insert(100);
  EXPECT_THAT(run(raw({"--drain", "--topic={table}"})), exits(1, "{table}"));
  EXPECT_THAT(run(raw({"--drain", "--format=json", "--tombstones"})), exits(1, "needs keys"));
  ASSERT_EQ(run(walcat({"--start", "--drain", "--kafka=" + broker().address()})), silent_success);
  EXPECT_EQ(difference(broker().read("s"), expected()), "");
  EXPECT_EQ(jq("[.partition, .key, .headers]", must_run(broker().kcat({"-CJc1", "-ts"}))),
            "[0,null,null]");
}

TEST_F(KafkaRecords, InTheFormatsOfWal2jsonAreItsLines) {
  create_slots("pgoutput");
  insert(5000);
  for (const char* version : {"1", "2"}) {
    const Words format{"--format=wal2json", "--publication=p", "-oinclude-lsn",
                       fmt::format("-oformat-version={}", version)};
    ASSERT_EQ(run(raw(format + Words{"--peek", "--topic=" + topic + version})), silent_success);
    EXPECT_EQ(difference(sorted(broker().read(topic + version)),
                         sorted(peek_with_walcat("reference", format))),
              "");
  }
  EXPECT_THAT(broker().read(topic + "2", "%k %h\n"), HasSubstr("seq=5000,op=insert\n"));
}

TEST_F(KafkaRecords, BeginWithASnapshotAndPassTheFilters) {
  db.sql("CREATE TABLE other AS SELECT 1");
  insert(2);
  const Words command = send({"--create-slot", "--if-not-exists", "--snapshot", "--drain",
                              "--table=t", "--exclude-column=v"});
  ASSERT_EQ(run(command), silent_success);
  insert(1);
  ASSERT_THAT(run(command), exits(0, "no snapshot is taken"));
  EXPECT_EQ(sorted(must_run({"jq", "-c", "[.op, .new]"}, {.input = values()})), R"(
["insert",{"id":3}]
["read",{"id":1}]
["read",{"id":2}]
["snapshot_begin",null]
["snapshot_end",null])");
}

TEST_F(KafkaRecords, OfASnapshotHaveDistinctNumbersAndOnePairOfMarkersWithIncludeLsn) {
  insert(2500);
  ASSERT_EQ(run(raw({"--create-slot", "--snapshot", "--drain", "--publication=p",
                     "--format=wal2json", "-oformat-version=2", "-oinclude-lsn"})),
            silent_success);
  const std::string headers = broker().read(topic, "%h\n");
  std::set<std::string_view> places;
  for (const std::string_view line : split(trim(headers), '\n'))
    places.insert(line.substr(0, line.find(",op=")));
  EXPECT_EQ(places.size(), 2502U);
  EXPECT_EQ(count(headers, "\n"), 2502U);
  EXPECT_EQ(count(headers, "op=snapshot_begin"), 1U);
  EXPECT_EQ(count(headers, "op=snapshot_end"), 1U);
}

}  // namespace
}  // namespace walcat::test
