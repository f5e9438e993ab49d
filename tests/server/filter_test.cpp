#include "support/filtering.hpp"

namespace walcat::test {
namespace {

class Filters : public FilteringTest {
 protected:
  Filters() {
    db.sql(R"(CREATE SCHEMA archive; CREATE TABLE archive.t (id int PRIMARY KEY);
              CREATE TABLE "Odd, ""name.*" (id int PRIMARY KEY);
              CREATE TABLE orders (id int PRIMARY KEY, secret text) PARTITION BY RANGE (id);
              CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
              CREATE TABLE archive.lowest PARTITION OF low DEFAULT)");
    db.create_slot("base", GetParam().plugin);
  }

  void touch_all() {
    db.sql(
        R"(INSERT INTO archive.t VALUES (1); INSERT INTO t VALUES (1); INSERT INTO "Odd, ""name.*" VALUES (1))");
    db.sql("INSERT INTO orders VALUES (1, 'hush')");
  }
};

INSTANTIATE_TEST_SUITE_P(, Filters, filterings(), name_of_filtering);

TEST_P(Filters, ChooseTablesAndTheirPartitions) {
  touch_all();
  const std::string odd = R"(Odd, "name.*)";
  EXPECT_EQ(tables({"--table=t"}), "t t");
  EXPECT_EQ(tables({"--table= PUBLIC . T "}), "t");
  EXPECT_EQ(tables({"--table=public.order*"}), "lowest");
  EXPECT_EQ(tables({"--table=orders", R"(--table="Odd, ""name.*")"}), odd + " lowest");
  EXPECT_EQ(tables({R"(--table=Odd, \"name\.\*)"}), odd);
  EXPECT_EQ(tables({"--table=public.*", "--exclude-table=[A-Z]*"}), "t lowest");
  EXPECT_EQ(tables({"--exclude-table=orders", "--exclude-table=archive.t"}), "t " + odd);
  EXPECT_EQ(tables({"--table=lowest", "--exclude-table=low"}), "");
}

TEST_P(Filters, ChooseOperations) {
  db.sql(
      "INSERT INTO t VALUES (1); SELECT pg_logical_emit_message(true, 'p', 'c'); INSERT INTO "
      "orders VALUES (1);"
      "UPDATE t SET v = 'a'; DELETE FROM orders");
  EXPECT_EQ(tables({"--op=update"}), "t");
  EXPECT_EQ(tables({"--op", "Delete, message", "--op=update"}), "message t lowest");
  EXPECT_EQ(tables({"--table=orders"}), "message lowest lowest");
  db.sql("TRUNCATE t, archive.lowest");
  // The plugin's format 1 has no TRUNCATE.
  EXPECT_EQ(tables({"--op=truncate", "--table=orders"}),
            GetParam().name == "RawWal2json1" ? "" : "lowest");
}

TEST_P(Filters, PrintNothingForAFilteredTransactionAndTheSlotAdvances) {
  touch_all();
  const Lsn end = db.wal_end();
  const Outcome outcome = filtered({"--table=typo", "--exclude-table=odd*"});
  EXPECT_EQ(outcome, (Outcome{.err = "walcat: warning: --table=typo matches no table\n"
                                     "walcat: warning: --exclude-table=odd* matches no table; "
                                     "public.\"Odd, \"\"name.*\" has capitals\n"}));
  EXPECT_GE(db.confirmed("s"), end);
}

TEST_P(Filters, CoverWhatIsCreatedOrAttachedWhileStreaming) {
  db.copy_slot("base", "s");
  const auto client = start(
      stream(source() + GetParam().words + Words{"--table=orders", "--table=later", "--table=t"}));
  const auto await_tables = [&](const std::string& expected) {
    insert(1);
    await([&] { return tables_in(output()).ends_with(expected + "t"); });
  };
  db.sql("CREATE TABLE loose (LIKE orders INCLUDING ALL); INSERT INTO loose VALUES (20)");
  await_tables("");
  db.sql("ALTER TABLE orders ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)");
  db.sql("INSERT INTO orders VALUES (21)");
  db.sql(
      "CREATE TABLE later (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF later "
      "DEFAULT;"
      "INSERT INTO later VALUES (1)");
  await_tables("part ");
  // The catalog's connection may be closed while it is idle.
  db.sql(
      "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = "
      "'walcat' AND "
      "backend_type = 'client backend'");
  db.sql("CREATE TABLE high PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (99)");
  await_tables("high ");
  EXPECT_EQ(tables_in(output()), "t loose part t high t");
  EXPECT_EQ(client->stop().err, "walcat: warning: --table=later matches no table\n");
}

TEST_P(Filters, HideColumnsOrRefuse) {
  db.sql("ALTER TABLE archive.lowest REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'shown')");
  db.sql("INSERT INTO orders VALUES (1, 'hush'); UPDATE orders SET id = 2; DELETE FROM orders");
  for (const char* column : {"secret", "ORDERS.Sec*", "public.orders.secret"}) {
    const Outcome outcome = filtered({"--exclude-column", column, "--exclude-column=order*.v"});
    if (GetParam().name.starts_with("Raw")) {
      EXPECT_THAT(outcome, exits(1, "--exclude-column needs --format=json"));
      continue;
    }
    EXPECT_THAT(outcome, exits(0, "--exclude-column=order*.v matches no column"));
    EXPECT_EQ(tables_in(outcome.out), "t lowest lowest lowest");
    EXPECT_THAT(outcome.out,
                AllOf(HasSubstr("shown"), Not(HasSubstr("hush")), Not(HasSubstr("secret"))));
  }
}

TEST_P(Filters, KnowAPartitionWhoseCommitWaitsForAStandby) {
  db.copy_slot("base", "s");
  db.configure("synchronous_standby_names = walcat");
  const auto client =
      start(stream(source() + GetParam().words + Words{"--table=orders", "-s1", "-F1"}));
  db.sql(
      "CREATE TABLE high PARTITION OF orders FOR VALUES FROM (10) TO (20); INSERT INTO orders "
      "VALUES (10)");
  EXPECT_EQ(tables_in(output()), "high");
}

class Sieves : public DecodingTest {
 protected:
  Sieves() : DecodingTest({.settings = "log_replication_commands = on"}) {
    db.sql(R"(CREATE TABLE "a b" (id int); CREATE TABLE other (id int))");
  }
};

TEST_F(Sieves, Wal2jsonKeepsItsBytesWhateverItsOptions) {
  db.create_slot("base", "wal2json");
  db.sql("SELECT pg_logical_emit_message(false, 'p', 'alone')");
  db.sql(
      "INSERT INTO other VALUES (1); INSERT INTO t VALUES (1); INSERT INTO other VALUES (1); "
      "INSERT INTO t VALUES (2)");
  for (const Words& options :
       std::vector<Words>{{},
                          {"pretty-print=1", "include-lsn=1"},
                          {"write-in-chunks=1", "pretty-print=1"},
                          {"include-schemas=0", "pretty-print=1"},
                          {"format-version=2", "include-xids=1"},
                          {"format-version=2", "include-transaction=0", "include-schemas=0"}}) {
    db.slot("s", "pg_drop_replication_slot(slot_name)");
    db.copy_slot("base", "s");
    const std::string expected = peek("base", options + Words{"add-tables=*.t"});
    const Outcome outcome =
        run(stream_to("-", plugin_options(options) + until_now() + Words{"--table=[t]"}));
    EXPECT_EQ(outcome, Outcome{.out = expected});
  }
}

TEST_F(Sieves, TestDecodingKeepsItsBytesAndShortensATruncate) {
  db.create_slot("s");
  db.sql(
      R"(INSERT INTO other VALUES (1); INSERT INTO t VALUES (1, E'a\nb'); TRUNCATE t, other, "a b" CASCADE)");
  EXPECT_EQ(read({"--exclude-table=other", "-o", "include-xids=0"}),
            Outcome{.out = "BEGIN\ntable public.t: INSERT: id[integer]:1 v[text]:'a\nb'\n"
                           "table public.t, public.\"a b\": TRUNCATE: cascade\nCOMMIT\n"});
}

TEST_F(Sieves, AColumnOfAPartitionIsHiddenOrThatIsRefused) {
  db.sql(
      R"(CREATE TABLE users (id int PRIMARY KEY, password text) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF users DEFAULT;
            CREATE PUBLICATION rooted FOR TABLE users WITH (publish_via_partition_root = true))");
  db.create_slot("s", "pgoutput");
  db.sql("INSERT INTO users VALUES (1, 'hush')");
  EXPECT_THAT(
      run(stream({"--format=json", "--publication=rooted", "--exclude-column=part.password"})),
      exits(1, "hint: Name the root"));
  db.sql("DROP TABLE part");
  const Outcome outcome = read({"--format=json", "--exclude-column=users.password"});
  EXPECT_THAT(outcome, exits(0, "the column is hidden"));
  EXPECT_EQ(jq(".new", outcome.out), R"({"id":1})");
}

TEST_F(Sieves, AChangeKeepsItsNumberAndAKeyIsWholeOrNull) {
  db.create_slot("s", "pgoutput");
  db.sql(
      "INSERT INTO other VALUES (1); SELECT pg_logical_emit_message(true, 'p', 'c'); INSERT INTO t "
      "VALUES (1)");
  EXPECT_EQ(jq("[.seq, .key, .new]", json({"--table=t", "--op=insert", "--exclude-column=t.id"})),
            R"([3,null,{"v":null}])");
}

}  // namespace
}  // namespace walcat::test
