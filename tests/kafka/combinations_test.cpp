// Every combination of plugin, format, destination and mode works, or is refused before it has
// changed anything. WALCAT_COMBINATIONS and WALCAT_SEED make a larger or a different sample.
#include <random>

#include "kafka/fixture.hpp"
#include "support/jobs.hpp"
#include "support/warehouse.hpp"

namespace walcat::test {
namespace {

std::vector<Words> product(const std::vector<std::vector<Words>>& choices) {
  std::vector<Words> lines{{}};
  for (const auto& choice : choices) {
    std::vector<Words> longer;
    for (const Words& line : lines) {
      for (const Words& words : choice) longer.push_back(line + words);
    }
    lines = std::move(longer);
  }
  return lines;
}

struct Line {
  Words words;

  bool has(std::string_view start) const {
    return std::ranges::any_of(words, [&](const auto& word) { return word.starts_with(start); });
  }
  bool has_next_run() const { return !has("--peek") && !has("--temporary"); }

  // These say what the manual does.

  bool has_possible_format() const {
    if (has("--publication") || has("--format=raw")) return true;
    if (has("-Pwal2json")) return has("--format=wal2json");
    return has("--format=json") || has("--format=pretty");
  }
  bool can_be_exactly_once() const {
    return (has("-fout") || has("--kafka")) && has_next_run() && !has("--format=pretty") &&
           !(has("--publication") && has("--format=raw"));
  }
  bool can_have_snapshot() const {
    return !has("--format=raw") && (!has("--peek") || has("--temporary"));
  }
  bool can_have_backfill() const {
    return has("--publication") && (has("--format=json") || has("--format=debezium"));
  }
  bool is_allowed() const {
    return has_possible_format() && (!has("--exactly-once") || can_be_exactly_once()) &&
           (!has("--snapshot") || can_have_snapshot()) &&
           (!has("--backfill") || can_have_backfill()) && (!has("--rotate-size") || has("-fout"));
  }
};

class KafkaCombinations : public KafkaTest {
 protected:
  void try_sample(const std::string& plugin) {
    db.create_slot("origin", plugin);
    db.sql("INSERT INTO t VALUES (1, 'needle')");
    std::vector<Words> lines = product(
        {{{plugin == "pgoutput" ? "--publication=p" : "-P" + plugin}},
         {{"--format=raw"},
          {"--format=json"},
          {"--format=wal2json"},
          {"--format=pretty"},
          {"--format=debezium", "-otopic.prefix=p"}},
         {{"-fout"}, {"-f-"}, {"--exec=cat"}, {"--kafka=" + broker().address(), "--topic={slot}"}},
         {until_now(), {"--drain"}, {"--peek"}},
         {{}, {"--create-slot", "--snapshot"}},
         {{}, {"--create-slot", "--temporary"}},
         {{}, {"--backfill"}},
         {{}, {"--jobs=2"}},
         {{}, {"--rotate-size=1"}},
         {{}, {"--exactly-once"}}});
    std::ranges::shuffle(lines, std::mt19937{static_cast<unsigned>(setting("WALCAT_SEED", 1))});

    const int most = setting("WALCAT_COMBINATIONS", 40);
    std::map<bool, int> tried;
    for (const Words& words : lines) {
      const Line line{words};
      if (tried[line.is_allowed()] == most) continue;
      ++tried[line.is_allowed()];
      SCOPED_TRACE(fmt::format("{}", fmt::join(words, " ")));
      try_line(line, fmt::format("{}_{}_", plugin, tried[true] + tried[false]));
    }
    std::cout << tried[true] << " worked, and " << tried[false] << " were refused\n";
    for (const std::string& made : broker().topics("")) {
      for (const std::string& slot : refused_) EXPECT_FALSE(contains(made, slot)) << made;
    }
  }

 private:
  void try_line(const Line& line, const std::string& slot) {
    const bool is_new = line.has("--create-slot");
    if (!is_new) db.copy_slot("origin", slot);
    const std::string before = db.slot(slot, "confirmed_flush_lsn");
    const TempDir place;
    const bool needs_state_file =
        line.has("--backfill") && !line.has("--exactly-once") && line.has_next_run();
    const Outcome outcome =
        test::run(Words{"env", "-C", place.path()} + walcat({"--start", "-S", slot}) + line.words +
                      (needs_state_file ? Words{"--state-file=state"} : Words{}),
                  with_ranges(launch(), 400'000));
    await([&] { return !is_read(db, slot); });
    EXPECT_EQ(db.slot(slot, "confirmed_flush_lsn") != before,
              line.is_allowed() && line.has_next_run());
    db.slot(slot, "pg_drop_replication_slot(slot_name)");
    await([&] { return slots() == "origin"; });

    if (!line.is_allowed()) {
      EXPECT_THAT(outcome, exits(1, "walcat: error: "));
      EXPECT_TRUE(std::filesystem::is_empty(place.path()) && outcome.out.empty()) << outcome;
      refused_.push_back(slot);
      return;
    }
    ASSERT_THAT(outcome, exits(0));
    // The row comes as a change unless the slot is newer, and once more if it is copied.
    const bool is_copied = line.has("--snapshot") || (line.has("--backfill") && !line.has("-E"));
    const std::size_t times = (is_new ? 0U : 1U) + (is_copied ? 1U : 0U);
    const bool reads_topic = line.has("--kafka") && times > 0;
    const std::string written =
        reads_topic ? broker().read(slot, "%s") : outcome.out + read_generations(place / "out");
    EXPECT_EQ(count(written, "needle"), times) << written;
  }

  Words refused_;
};

TEST_F(KafkaCombinations, FromTestDecoding) { try_sample("test_decoding"); }
TEST_F(KafkaCombinations, FromWal2json) { try_sample("wal2json"); }
TEST_F(KafkaCombinations, FromPgoutput) { try_sample("pgoutput"); }

class KafkaCombinationsTo : public KafkaTest {
 protected:
  static bool is_allowed(const Line& line) {
    const bool is_database = !line.has("--to=file") && !line.has("--to=kafka");
    const bool has_format = line.has("--format");
    return !line.has("-Ptest_decoding") && !line.has("--temporary") &&
           (is_database ? !has_format && !line.has("--snapshot")
                        : !line.has("--format=wal2json")) &&
           (!line.has("--rotate-size") || line.has("--to=file"));
  }

  void try_line(Line line, const std::string& slot) {
    const TempDir place;
    const Warehouse warehouse{line.has("--to=ducklake") ? Warehouse::Kind::lake
                                                        : Warehouse::Kind::file};
    const bool is_duckdb = line.has("--to=duck");
    if (is_duckdb) line.words.front() = "--to=" + warehouse.address();
    if (line.has("--if-not-exists")) db.copy_slot("origin", slot);
    const std::string before = db.slot(slot, "confirmed_flush_lsn");
    const Outcome outcome =
        test::run(Words{"env", "-C", place.path()} +
                      walcat({"-S", slot, "--publication=p", "--drain"}) + line.words,
                  with_ranges(launch(), 400'000));
    await([&] { return !is_read(db, slot); });
    const bool has_moved = db.slot(slot, "confirmed_flush_lsn") != before;
    db.slot(slot, "pg_drop_replication_slot(slot_name)");
    await([&] { return slots() == "origin"; });

    std::string written = read_generations(place / "out");
    if (!copy_("SELECT to_regnamespace('walcat')").empty()) {
      written = copy_("SELECT string_agg(v, ' ') FROM t");
      copy_("SET client_min_messages = error; DROP SCHEMA walcat CASCADE; DROP TABLE t");
    }
    if (warehouse.exists()) written = warehouse("SELECT v FROM public.t");
    if (!is_allowed(line)) {
      EXPECT_THAT(outcome, exits(1, "walcat: error: "));
      EXPECT_FALSE(has_moved || warehouse.exists() || !std::filesystem::is_empty(place.path()));
      EXPECT_EQ(written, "");
      refused.push_back(slot);
      return;
    }
    ASSERT_THAT(outcome, exits(0));
    EXPECT_TRUE(has_moved);
    if (line.has("--to=kafka")) written = broker().read(slot, "%s");
    const bool is_masked = line.has("--mask");
    EXPECT_THAT(written, AllOf(HasSubstr(is_masked ? "hay" : "needle"),
                               Not(HasSubstr(is_masked ? "needle" : "hay"))));
  }

  Words refused;

 private:
  Sql copy_{(db.sql("CREATE DATABASE copy"), db.conninfo() + " dbname=copy")};
};

TEST_F(KafkaCombinationsTo, EachDestination) {
  db.create_slot("origin", "pgoutput");
  db.sql("INSERT INTO t VALUES (1, 'needle')");
  std::vector<Words> lines = product(
      {{{"--to=file:out"},
        {"--to=kafka:" + broker().address(), "--topic={slot}"},
        {"--to=postgresql:///copy"},
        {"--to=duckdb"},
        {"--to=ducklake"}},
       {{}, {"--format=json"}, {"--format=wal2json"}, {"--format=debezium", "-otopic.prefix=p"}},
       {{}, {"--if-not-exists"}, {"--snapshot"}, {"--temporary"}, {"-Ptest_decoding"}},
       {{}, {"--jobs=2"}},
       {{}, {"--rotate-size=1"}},
       {{}, {"--mask=v=const:hay"}}});
  std::ranges::shuffle(lines, std::mt19937{static_cast<unsigned>(setting("WALCAT_SEED", 1))});
  std::map<bool, int> tried;
  for (const Words& words : lines) {
    int& number = tried[is_allowed({words})];
    if (number == setting("WALCAT_COMBINATIONS", 12)) continue;
    ++number;
    SCOPED_TRACE(fmt::format("{}", fmt::join(words, " ")));
    try_line({words}, fmt::format("to_{}_", tried[true] + tried[false]));
  }
  std::cout << tried[true] << " worked, and " << tried[false] << " were refused\n";
  for (const std::string& made : broker().topics("")) {
    for (const std::string& slot : refused) EXPECT_FALSE(contains(made, slot)) << made;
  }
}

}  // namespace
}  // namespace walcat::test
