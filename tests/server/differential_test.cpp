// The original and walcat read copies of one slot, and must not be told apart.
#include <set>

#include "support/fixture.hpp"

namespace walcat::test {
namespace {

struct Variant {
  std::string name;
  std::string plugin;
  Words options;
};

class Differential : public ServerTest {
 protected:
  void create_base(const std::string& plugin, bool two_phase = false) {
    db.sql(fmt::format("SELECT pg_create_logical_replication_slot('base', '{}', false, {})", plugin,
                       two_phase));
    db.create_slot("positions");
  }

  void make_history() {
    db.sql(R"(INSERT INTO t (v) VALUES ('plain'), (E'two\nlines'), ('it''s "quoted"'), (NULL))");
    db.sql("UPDATE t SET v = 'naïve' WHERE id = 1");
    db.sql("SELECT pg_logical_emit_message(false, 'note', 'by itself')");
    db.sql("CREATE TABLE other (n numeric(6, 2) NOT NULL DEFAULT 1 PRIMARY KEY)");
    // Begins first and commits last, so that LSNs go backwards.
    Sql slow{db.conninfo()};
    slow("BEGIN; INSERT INTO t (v) VALUES ('early')");
    db.sql(
        "BEGIN; INSERT INTO other VALUES (1.5); SAVEPOINT a; DELETE FROM t WHERE id = 2;"
        "ROLLBACK TO a; DELETE FROM t WHERE id = 3;"
        "SELECT pg_logical_emit_message(true, 'note', 'inside'); COMMIT");
    slow("INSERT INTO t (v) VALUES ('late'); COMMIT");
    db.sql("TRUNCATE other");
    insert(2);
  }

  /// Two runs: one with `first`, and then one to the end.
  std::vector<Outcome> play(const std::string& program, const Words& options, const Words& first) {
    db.copy_slot("base", "s");
    const Words command = Words{program, "-d", "postgres", "-S", "s", "--start", "-n", "-f", "-"} +
                          plugin_options(options);
    std::vector<Outcome> outcomes;
    for (const Words& limits : {first, Words{}}) {
      outcomes.push_back(run(command + Words{"-E", end.text()} + limits));
      await([&] { return !db.active("s"); });
    }
    db.sql("SELECT pg_drop_replication_slot('s')");
    return outcomes;
  }

  bool has_one_message_a_transaction(const Words& options) {
    const auto has = [&](const char* option) { return std::ranges::count(options, option) > 0; };
    return db.slot("base", "plugin") == "wal2json" && !has("format-version=2") &&
           !has("write-in-chunks");
  }

  /// For such a message the original confirms the transaction's beginning, so that its next run
  /// starts with whole transactions that it has written before. walcat's must not.
  static void drop_repeats(const std::string& first_run, std::string& next_run) {
    std::size_t size = std::min(first_run.size(), next_run.size());
    while (!first_run.ends_with(next_run.substr(0, size))) --size;
    next_run.erase(0, size);
  }

  /// Returns all that was written.
  std::string compare(const Words& options, const Words& first = {}) {
    SCOPED_TRACE(::testing::PrintToString(options + first));
    auto theirs = play(original_program(), options, first);
    const auto ours = play(walcat_program(), options, first);
    if (has_one_message_a_transaction(options)) drop_repeats(theirs[0].out, theirs[1].out);
    for (const std::size_t turn : {0U, 1U}) {
      EXPECT_EQ(ours[turn].status, theirs[turn].status) << ours[turn];
      EXPECT_EQ(difference(ours[turn].out, theirs[turn].out), "") << "in run " << turn + 1;
    }
    return ours[0].out + ours[1].out;
  }

  /// Just before, on and just after each message.
  std::set<Lsn> interesting_positions() {
    std::set<Lsn> positions;
    for (const std::string& text : db.session().column(
             "SELECT lsn FROM pg_logical_slot_peek_changes('positions', NULL, NULL)")) {
      const std::uint64_t at = Lsn::parse(text).value_or(Lsn{}).value();
      for (const Lsn near : {Lsn{at - 1}, Lsn{at}, Lsn{at + 1}}) {
        if (near < end) positions.insert(near);
      }
    }
    return positions;
  }

  Lsn end;
};

class DifferentialPlugins : public Differential, public ::testing::WithParamInterface<Variant> {
 protected:
  DifferentialPlugins() {
    create_base(GetParam().plugin);
    make_history();
    end = db.wal_end();
    // With more to come, where a run ends does not depend on timing.
    db.sql("BEGIN; INSERT INTO t (v) VALUES ('undone'); ROLLBACK");
    insert(1);
  }
};

TEST_P(DifferentialPlugins, EndposGivesTheSameBytesAndTheSameNextRun) {
  ASSERT_THAT(compare(GetParam().options), HasSubstr("naïve"));
  for (const Lsn position : interesting_positions()) {
    compare(GetParam().options, {"-E", position.text()});
  }
}

TEST_P(DifferentialPlugins, StartposGivesTheSameBytesAndTheSameNextRun) {
  const auto positions = interesting_positions();
  ASSERT_GT(positions.size(), 30U);
  for (const Lsn position : positions) compare(GetParam().options, {"-I", position.text()});
}

INSTANTIATE_TEST_SUITE_P(
    , DifferentialPlugins,
    ::testing::Values(Variant{"TestDecoding", "test_decoding"},
                      Variant{"Wal2json1", "wal2json", {"include-xids"}},
                      Variant{"Wal2jsonChunks", "wal2json", {"write-in-chunks", "pretty-print"}},
                      Variant{"Wal2json2", "wal2json", {"format-version=2"}},
                      Variant{"Pgoutput",
                              "pgoutput",
                              {"proto_version=1", "publication_names=p", "messages=true"}},
                      Variant{"Decoderbufs", "decoderbufs"}),
    [](const auto& test) { return test.param.name; });

TEST_F(Differential, EveryOptionOfWal2jsonGivesTheSameBytes) {
  create_base("wal2json");
  make_history();
  end = db.wal_end();
  Words options{"actions=insert,delete",      "filter-origins=1",
                "filter-tables=public.other", "add-tables=*.t",
                "filter-msg-prefixes=note",   "add-msg-prefixes=note",
                "include-unchanged-toast=1",  "no-such-option=1"};
  for (const char* flag :
       {"include-xids", "include-timestamp", "include-schemas", "include-types", "include-typmod",
        "include-type-oids", "include-domain-data-type", "include-column-positions",
        "include-origin", "include-not-null", "include-default", "include-pk", "include-lsn",
        "include-transaction", "numeric-data-types-as-string", "pretty-print", "write-in-chunks"}) {
    options = options + Words{flag, fmt::format("{}=false", flag)};
  }
  std::set<std::string> outputs;
  for (const char* format : {"format-version=1", "format-version=2"}) {
    for (const std::string& option : options) outputs.insert(compare({format, option}));
  }
  EXPECT_GT(outputs.size(), 25U) << "the options should reach the plugin";
}

TEST_F(Differential, OptionsOfTestDecodingGiveTheSameBytes) {
  db.sql("ALTER ROLE postgres SET logical_decoding_work_mem = '64kB'");
  create_base("test_decoding");
  make_history();
  db.sql("SELECT pg_logical_emit_message(true, 'note', 'all there is')");
  insert(3000);
  end = db.wal_end();
  EXPECT_THAT(compare({"skip-empty-xacts=1", "include-timestamp"}), HasSubstr("all there is"));
  EXPECT_THAT(compare({"include-xids=0"}), StartsWith("BEGIN\n"));
  EXPECT_THAT(compare({"stream-changes=1"}), HasSubstr("streaming change"));
}

}  // namespace
}  // namespace walcat::test
