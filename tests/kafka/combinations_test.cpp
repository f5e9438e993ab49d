// Every combination of format, plugin, destination and mode works, or is refused before it has
// changed anything.
#include "kafka/fixture.hpp"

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

class KafkaCombinations : public KafkaTest {
 protected:
  void try_all(const std::string& plugin, int expected_to_work) {
    db.create_slot("origin", plugin);
    db.sql("INSERT INTO t VALUES (1, 'needle')");
    const Words source = plugin == "pgoutput" ? Words{"--publication=p"} : Words{"-P", plugin};
    int worked = 0;
    for (const Words& words : product({{{"--format=raw"}, {"--format=json"}, {"--format=wal2json"}},
                                       {{"-fout"}, {"-f-"}, {"--kafka=" + broker().address()}},
                                       {until_now(), {"--drain"}, {"--peek"}},
                                       {{}, {"--create-slot", "--snapshot"}},
                                       {{}, {"--rotate-size=1"}},
                                       {{}, {"--exactly-once"}}})) {
      SCOPED_TRACE(fmt::format("{}", fmt::join(words, " ")));
      worked += works(words + source, fmt::format("{}_{}_", plugin, ++tried_)) ? 1 : 0;
    }
    EXPECT_EQ(worked, expected_to_work);
    for (const std::string& made : broker().topics("")) {
      for (const std::string& slot : refused_) EXPECT_FALSE(contains(made, slot)) << made;
    }
  }

 private:
  bool works(const Words& words, const std::string& slot) {
    const auto has = [&](const std::string& word) { return std::ranges::count(words, word) > 0; };
    const bool to_kafka = !has("-fout") && !has("-f-");
    if (!has("--snapshot")) db.copy_slot("origin", slot);
    const std::string before = db.slot(slot, "confirmed_flush_lsn");
    const TempDir place;
    const Outcome outcome = run(Words{"env", "-C", place.path()} + walcat({"--start", "-S", slot}) +
                                words + (to_kafka ? Words{"--topic={slot}"} : Words{}));
    await([&] { return !db.active(slot); });
    EXPECT_EQ(db.slot(slot, "confirmed_flush_lsn") == before, outcome.status != 0 || has("--peek"));
    db.slot(slot, "pg_drop_replication_slot(slot_name)");
    if (outcome.status != 0) {
      EXPECT_THAT(outcome, exits(1, "walcat: error: "));
      EXPECT_TRUE(std::filesystem::is_empty(place.path()) && outcome.out.empty()) << outcome;
      refused_.push_back(slot);
      return false;
    }
    const std::string written =
        to_kafka ? broker().read(slot, "%s") : outcome.out + read_generations(place / "out");
    EXPECT_EQ(count(written, "needle"), 1U) << written;
    return true;
  }

  int tried_ = 0;
  Words refused_;
};

// The rules allow 18 lines with raw output, 12 of them without --exactly-once, and 32 with a
// format.
TEST_F(KafkaCombinations, FromTestDecoding) { try_all("test_decoding", 18 + 32); }
TEST_F(KafkaCombinations, FromWal2json) { try_all("wal2json", 18 + 32); }
TEST_F(KafkaCombinations, FromPgoutput) { try_all("pgoutput", 12 + 32 + 32); }

}  // namespace
}  // namespace walcat::test
