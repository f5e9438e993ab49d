// --format=debezium beside the real connector, and before real consumers.
#include "kafka/debezium_records.hpp"
#include "kafka/debezium_tables.hpp"
#include "support/connect.hpp"
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

/// Between them they have each option and each mode. The first has a topic for each table, and the
/// others one topic each, which is quicker and shows the order.
std::vector<Words> option_sets() {
  return {
      {},
      {"decimal.handling.mode=double", "time.precision.mode=adaptive_time_microseconds",
       "binary.handling.mode=base64", "include.unknown.datatypes=true",
       "provide.transaction.metadata=true"},
      {"decimal.handling.mode=string", "time.precision.mode=connect", "binary.handling.mode=hex",
       "interval.handling.mode=string", "hstore.handling.mode=map",
       "include.unknown.datatypes=true", "unavailable.value.placeholder=hex:3f21"},
      {"time.precision.mode=isostring", "binary.handling.mode=base64-url-safe",
       "tombstones.on.delete=false", "skipped.operations=none", "provide.transaction.metadata=true",
       "message.key.columns=.*[.]T[23]:part,id;public.large_full:n"},
      {"time.precision.mode=microseconds", "skipped.operations=u,d", "schemas.enable=false",
       "replace.null.with.default=false"},
      {"time.precision.mode=nanoseconds", "skipped.operations=c,t", "schemas.enable=key",
       "include.unknown.datatypes=true", "unavailable.value.placeholder=(gone)"},
  };
}

// Debezium fails on an array of sparsevec, and on a sparsevec that it has to make up.
constexpr const char* vector_tables = R"(
  CREATE EXTENSION vector; CREATE DOMAIN plane AS vector(2);
  CREATE TABLE vectors (id int PRIMARY KEY, a vector(3), b halfvec, c sparsevec(9), d plane,
                        e vector NOT NULL DEFAULT '[1]', f halfvec NOT NULL, g vector[], h halfvec[]);
  CREATE TABLE hundreds (id int PRIMARY KEY, v numeric(5, -2));
  CREATE PUBLICATION everything FOR ALL TABLES)";
constexpr const char* vector_changes = R"(
  INSERT INTO vectors VALUES (1, '[1,0.1,1e-10]', '[0.1,65504,-0]', '{1:0.1,2:1e20,3:2}/9', '[1,2]',
                              '[2]', '[3]', '{"[1,2]","[3]"}', '{"[0.5]"}');
  INSERT INTO vectors (id, b, f) SELECT 2, array_fill(0.5, '{2000}')::halfvec, '[1]';
  UPDATE vectors SET a = '[0,0,0]'; DELETE FROM vectors WHERE id = 1;
  INSERT INTO hundreds VALUES (1, 12345))";

Words for_debezium(const Words& options) {
  Words settings;
  for (const std::string& option : options) {
    if (option == "schemas.enable=key") {
      settings.emplace_back("value.converter.schemas.enable=false");
    } else if (option.starts_with("schemas.") || option.starts_with("replace.")) {
      settings = settings + Words{"key.converter." + option, "value.converter." + option};
    } else {
      settings.push_back(option);
    }
  }
  return settings;
}

/// A snapshot's records, sorted by table and id once their marks have been checked.
std::vector<KafkaRecord> with_checked_marks(std::vector<KafkaRecord> rows) {
  const auto member = [](const KafkaRecord& row, const std::string& name) {
    const auto start = row.value.rfind('"' + name + "\":\"") + name.size() + 4;
    return row.value.substr(start, row.value.find('"', start) - start);
  };
  const auto table = [&](const KafkaRecord& row) { return member(row, "table"); };
  for (std::size_t at = 0; at < rows.size(); ++at) {
    std::string mark = "true";
    if (at > 0 && table(rows[at - 1]) != table(rows[at])) mark = "first_in_data_collection";
    if (at + 1 < rows.size() && table(rows[at + 1]) != table(rows[at]))
      mark = "last_in_data_collection";
    if (at == 0) mark = "first";
    EXPECT_EQ(member(rows[at], "snapshot"), at + 1 < rows.size() ? mark : "last");
  }
  std::ranges::sort(rows, {}, [&](const KafkaRecord& row) {
    return table(row) + row.value.substr(row.value.rfind(R"("after":{"id":)"), 16);
  });
  return rows;
}

class KafkaDebezium : public ServerTest {
 protected:
  KafkaDebezium() : ServerTest({.settings = "timezone = UTC"}) {}

  static Broker& broker() {
    static Broker with_one_partition{{.settings = "num.partitions=1"}};
    return with_one_partition;
  }

  static Words debezium_format(const Words& options) {
    return Words{"--start", "--publication=everything", "--format=debezium",
                 "-otopic.prefix=shop"} +
           plugin_options(options);
  }

  Words connector(const std::string& slot, const std::string& topic, const Words& options) const {
    return debezium_settings(db, slot, "everything") + for_debezium(options) +
           Words{"topic.prefix=shop"} + moved_to(topic);
  }

  /// `topic` may have $0 for the usual one.
  static Words moved_to(const std::string& topic) {
    return {"transforms=move",
            "transforms.move.type=org.apache.kafka.connect.transforms.RegexRouter",
            "transforms.move.regex=.*", "transforms.move.replacement=" + topic};
  }

  void send(const std::string& slot, const Words& options, const Words& extra) const {
    const Outcome outcome = run(walcat({"-S", slot, "--drain", "--kafka=" + broker().address()}) +
                                debezium_format(options) + extra);
    ASSERT_EQ(outcome.status, 0) << outcome;
  }

  /// Waits until Debezium has written that many.
  static std::vector<KafkaRecord> await_records(const std::string& topic, std::size_t expected,
                                                Process& connect) {
    const bool is_short = holds_for(2 * patience, [&] {
      if (broker().read(topic, "x").size() >= expected) return false;
      std::this_thread::sleep_for(500ms);  // Looking takes the time that Debezium needs.
      return true;
    });
    EXPECT_FALSE(is_short) << topic << "\n" << connect.err();
    return read_records(broker(), topic);
  }

  /// Returns walcat's records.
  static std::vector<KafkaRecord> compare_vectors(const Cluster& server, Process& connect) {
    must_run(
        walcat({"--drain", "--kafka=" + broker().address()}) + debezium_format({"topic.prefix=ai"}),
        {.environment = server.environment()});
    auto records = read_records(broker(), "ai.public.vectors");
    RecordComparison comparison;
    comparison.compare("vectors", records, await_records("their_ai.public.vectors", 6, connect));
    EXPECT_TRUE(comparison.differences().empty()) << comparison.differences();

    const auto scale = [](const KafkaRecord& record) {
      return jq(".schema.fields[1].fields[1].parameters.scale", record.value);
    };
    records.push_back(read_records(broker(), "ai.public.hundreds").at(0));
    EXPECT_EQ(scale(records.back()), "-2");
    EXPECT_EQ(scale(await_records("their_ai.public.hundreds", 1, connect).at(0)), "2046");
    return records;
  }

  static std::string consume(const std::string& consumer, const std::string& input) {
    return must_run(java(Broker::Options{}.java +
                         Words{source_dir() + "/tests/kafka/Consumers.java", consumer}),
                    {.input = input});
  }

  static void expect_connect_accepts(const std::vector<KafkaRecord>& records) {
    std::string lines;
    for (const KafkaRecord& record : records) lines += record.key + '\n' + record.value + '\n';
    const std::string verdicts = consume("connect", lines);
    EXPECT_EQ(count(verdicts, "\n"), records.size());
    // Only tombstones and truncates have no row.
    EXPECT_EQ(
        count(verdicts, "dropped"),
        static_cast<std::size_t>(std::ranges::count_if(records, [](const KafkaRecord& record) {
          return record.value == "NULL" || contains(record.value, R"("op":"t")");
        })));
  }
};

TEST_F(KafkaDebezium, RecordsAreThoseOfTheConnectorUnderEachOption) {
  DebeziumTables tables{db};
  const std::vector<Words> sets = option_sets();
  db.create_slot("s", "pgoutput");
  tables.change();
  tables.prepare_for_snapshot();
  tables.end();
  // Debezium would copy a partition's rows a second time, under its parent's name.
  std::vector<Words> connectors{connector(
      "theirs", "theirs_snapshot", {"snapshot.mode=initial", "table.exclude.list=public.parted"})};
  for (std::size_t set = 0; set < sets.size(); ++set) {
    const std::string theirs = fmt::format("theirs{}", set);
    db.copy_slot("s", theirs);
    db.copy_slot("s", fmt::format("ours{}", set));
    connectors.push_back(connector(theirs, set == 0 ? "theirs.$0" : theirs, sets[set]));
  }
  Cluster with_vectors{{.bin = server_of_release("pgvector")}};
  with_vectors.sql(vector_tables);
  for (const char* slot : {"s", "vectors"}) with_vectors.create_slot(slot, "pgoutput");
  with_vectors.sql(vector_changes);
  connectors.push_back(debezium_settings(with_vectors, "vectors", "everything") +
                       Words{"topic.prefix=ai"} + moved_to("their_$0"));
  Process connect{connect_command(broker(), folder, connectors)};

  // Until then, too few records of walcat's would pass for all.
  const auto await_last = [&](const std::string& topic, std::string_view last) {
    await(
        [&] {
          return std::this_thread::sleep_for(100ms),
                 contains(broker().read(topic, "%s", {"-o-2"}), last);
        },
        3 * patience);
  };
  std::vector<KafkaRecord> with_schemas;
  for (std::size_t set = 0; set < sets.size(); ++set) {
    SCOPED_TRACE(fmt::to_string(fmt::join(sets[set], " ")));
    const std::string ours = fmt::format("ours{}", set);
    send(ours, sets[set], set == 0 ? Words{"--exactly-once"} : Words{"--topic=" + ours});
    await_last(set == 0 ? "theirs.shop.public.zz_last" : fmt::format("theirs{}", set),
               R"("table":"zz_last")");
    RecordComparison comparison;
    const Words topics = set == 0 ? broker().topics("shop.") : Words{ours};
    for (const std::string& topic : topics) {
      const auto records = read_records(broker(), topic);
      const std::string theirs = set == 0 ? "theirs." + topic : fmt::format("theirs{}", set);
      comparison.compare(topic, records, await_records(theirs, records.size(), connect));
      if (set < 4) with_schemas.insert(with_schemas.end(), records.begin(), records.end());
    }
    EXPECT_TRUE(comparison.differences().empty()) << comparison.differences();
    EXPECT_GT(comparison.compared(), 50U);
  }
  EXPECT_EQ(broker().topics("theirs.").size(), broker().topics("shop.").size());

  send("snapshot", {}, {"--create-slot", "--snapshot", "--topic=ours_snapshot"});
  const auto rows = read_records(broker(), "ours_snapshot");
  await_last("theirs_snapshot", R"("snapshot":"last")");
  RecordComparison comparison;
  comparison.compare("snapshot", with_checked_marks(rows),
                     with_checked_marks(await_records("theirs_snapshot", rows.size(), connect)));
  EXPECT_TRUE(comparison.differences().empty()) << comparison.differences();
  EXPECT_GT(comparison.compared(), 30U);
  std::ranges::copy(compare_vectors(with_vectors, connect), std::back_inserter(with_schemas));
  connect.stop(SIGKILL);
  expect_connect_accepts(with_schemas);
}

TEST_F(KafkaDebezium, ConnectAcceptsTheRecordsThatDebeziumCannotWriteAndNoKeyHasAHiddenColumn) {
  db.create_slot("s", "pgoutput");
  db.sql(R"(
    CREATE PUBLICATION everything FOR ALL TABLES; CREATE TYPE mood AS ENUM ('ok');
    CREATE TABLE odd (id numeric(4) PRIMARY KEY, a int, b mood[], c bit(9)[], d int[], e point[],
                      f numeric NOT NULL, g money[], h interval[] NOT NULL);
    CREATE TABLE hidden (secret text, id int, PRIMARY KEY (secret, id));
    ALTER TABLE hidden REPLICA IDENTITY FULL)");
  db.sql(R"(
    INSERT INTO odd VALUES ('NaN', NULL, '{NULL}', '{100000001}', '{{1},{2}}', ARRAY[point(1, 2)],
                            'Infinity', '{1}', '{1 s}');
    UPDATE odd SET id = 1, a = 1; INSERT INTO hidden VALUES ('hunter2', 1); UPDATE hidden SET id = 2)");
  db.sql("ALTER TABLE odd ALTER a SET NOT NULL");
  send("s", {"include.unknown.datatypes"},
       {"--topic=odd", "--exclude-column=secret", "--backfill", "--exactly-once",
        "--kafka-option=transactional.id=odd"});
  const auto records = read_records(broker(), "odd");
  ASSERT_EQ(records.size(), 8U);
  expect_connect_accepts(records);
  EXPECT_EQ(records[4].key, "NULL");
  EXPECT_THAT(broker().read("odd", "%h%k%s"),
              AllOf(Not(HasSubstr("hunter2")), Not(HasSubstr("secret"))));
}

TEST_F(KafkaDebezium, FlinkReadsTheFormWithoutSchemas) {
  db.sql(
      "CREATE TABLE orders (id int PRIMARY KEY, note text, total numeric(10, 2), placed "
      "timestamptz,"
      "paid bool); ALTER TABLE orders REPLICA IDENTITY FULL; INSERT INTO orders VALUES (1);"
      "CREATE PUBLICATION everything FOR TABLE orders");
  const auto drain = [&](const Words& extra) {
    return must_run(walcat({"--drain"}) + extra +
                        debezium_format({"schemas.enable=false", "decimal.handling.mode=string"}),
                    launch());
  };
  const std::string snapshot = drain({"--create-slot", "--snapshot"});
  db.sql(
      "UPDATE orders SET note = 'a', total = -1.5, placed = '2020-01-02 03:04:05.6+01', paid = "
      "true;"
      "UPDATE orders SET id = 2");
  EXPECT_EQ(consume("flink", snapshot + drain({})),
            "+I(1,null,null,null,null)\n"
            "-U(1,null,null,null,null)\n"
            "+U(1,a,-1.50,2020-01-02T02:04:05.600,true)\n"
            "-D(1,a,-1.50,2020-01-02T02:04:05.600,true)\n"
            "+I(2,a,-1.50,2020-01-02T02:04:05.600,true)\n");
}

}  // namespace
}  // namespace walcat::test
