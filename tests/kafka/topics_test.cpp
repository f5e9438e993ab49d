// Two tables share a topic only if --topic says so.
#include "kafka/fixture.hpp"

namespace walcat::test {
namespace {

class KafkaRecordsOfTables : public KafkaTest {
 protected:
  static Words drain(const Words& extra) {
    return walcat({"--start", "--drain", "--kafka=" + broker().address()}) + extra;
  }
  /// Creates the table, with a row.
  void create(const std::string& table) {
    db.sql(fmt::format("CREATE TABLE {0} (id int PRIMARY KEY); INSERT INTO {0} VALUES (1)", table));
  }
  static std::string tables_in(const std::string& name) {
    return jq(".payload.source.table", broker().read(name));
  }

  const Words as_debezium{"--format=debezium", "--publication=everything",
                          "-otopic.prefix=" + topic};
};

TEST_F(KafkaRecordsOfTables, AreRefusedOneTopicBeforeASlotIsCreated) {
  struct Case {
    std::string one;
    std::string other;
    Words output;
  };
  const std::string long_name(62, 'x');
  const std::vector<Case> cases{
      {"订单", "用户", as_debezium},
      {R"("a.b".c)", R"(a."b.c")", as_debezium},
      {long_name + "1", long_name + "2",
       as_debezium + Words{"-otopic.prefix=" + std::string(200, 'p')}},
      {"a_b.c", "a.b_c", as_json},
      {R"("a b")", R"("a_20b")", {"--format=json", "--plugin=test_decoding"}},
      {"a_b.c",
       "a.b_c",
       {"--format=wal2json", "-oformat-version=2", "--publication=everything",
        "--topic={schema}_{table}"}},
  };
  db.sql(R"(CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE SCHEMA "a.b")");
  for (const auto& [one, other, output] : cases) {
    create(one);
    create(other);
    EXPECT_THAT(run(drain(output + Words{"--create-slot"})),
                exits(1, "cannot have the topic", "hint: Leave the table out"))
        << one;
    db.sql(fmt::format("DROP TABLE {}, {}", one, other));
  }
  EXPECT_EQ(slots(), "");
}

TEST_F(KafkaRecordsOfTables, GoWhereTheUserSendsThem) {
  db.create_slot("s", "pgoutput");
  db.sql("CREATE SCHEMA a; CREATE TABLE 订单 (); CREATE PUBLICATION one FOR TABLE 订单");
  db.sql("INSERT INTO 订单 DEFAULT VALUES");
  create("用户");
  create("a.用户");
  const auto peek = [&](const Words& extra) {
    return run(walcat({"--start", "--peek", "--kafka=" + broker().address()}) + extra);
  };
  EXPECT_THAT(peek(as_debezium + Words{"--exclude-table=用户"}), exits(0));
  EXPECT_THAT(peek({"--format=debezium", "--publication=one", "-otopic.prefix=" + topic}),
              exits(0));
  EXPECT_EQ(tables_in(topic + ".public.__"), "订单 订单");
  EXPECT_THAT(peek(as_debezium + Words{"--topic=" + topic + "-{schema}"}), exits(0));
  EXPECT_THAT(tables_in(topic + "-public"), AllOf(HasSubstr("订单"), HasSubstr("用户")));
  EXPECT_THAT(peek(as_debezium + Words{"--topic=" + topic + "-{table}"}), exits(0));
  EXPECT_EQ(tables_in(topic + "-_E7_94_A8_E6_88_B7"), "用户 用户");
}

TEST_F(KafkaRecordsOfTables, StayApartAcrossRenamesDropsAndRuns) {
  create_slots("pgoutput");
  const Words command = drain(as_debezium + exactly_once());
  create("订单");
  db.sql("DROP TABLE 订单");
  create("订单");
  ASSERT_THAT(run(command + Words{"--backfill"}), exits(0));
  db.sql("ALTER TABLE 订单 RENAME TO 表格; INSERT INTO 表格 VALUES (2)");
  ASSERT_THAT(run(command + Words{"--backfill"}), exits(0));

  db.sql("DROP TABLE 表格");
  create("用户");
  db.sql("DROP TABLE 用户");
  const auto refusal = exits(1, R"(table "public"."用户" cannot have the topic)", "表格");
  EXPECT_THAT(run(command), refusal);
  EXPECT_THAT(tables_in(topic + ".public.__"), AllOf(HasSubstr("表格"), Not(HasSubstr("用户"))));
  EXPECT_THAT(run(drain(as_debezium + Words{"-Sreference"})), refusal);
  EXPECT_THAT(run(command + Words{"--exclude-table=用户"}), exits(0));
}

TEST_F(KafkaRecordsOfTables, StayApartIfOneIsCreatedUnderARunningFeed) {
  create("订单");
  db.create_slot("s", "pgoutput");
  const auto feed = start(walcat({"--start", "--kafka=" + broker().address()}) + as_debezium);
  create("用户");
  EXPECT_THAT(feed->wait(), exits(1, R"(table "public"."用户" cannot have the topic)"));
  EXPECT_EQ(tables_in(topic + ".public.__"), "");
}

}  // namespace
}  // namespace walcat::test
