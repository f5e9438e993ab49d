#include "kafka/fixture.hpp"
#include "support/backfill_chaos.hpp"

namespace walcat::test {
namespace {

class KafkaBackfill : public BackfillChaosTest, public ::testing::WithParamInterface<int> {
 protected:
  KafkaBackfill() : BackfillChaosTest(GetParam() == 18 ? server_of_version(18) : chosen_server()) {
    shared_broker().start();
  }

  /// Merges the partitions, each of which has to be in order, and to have every notice.
  static std::string lines_of(const std::string& topic) {
    using Number = std::pair<std::string, std::uint64_t>;
    std::map<Number, std::string> lines;
    std::map<char, Number> last;
    std::map<char, int> notices;
    const std::string records = shared_broker().read(topic, "%p%s\n");
    for (const std::string_view record : split(trim(records), '\n')) {
      const auto line = nlohmann::json::parse(record.substr(1));
      const Number number{line.at("lsn"), line.at("seq")};
      EXPECT_LT(std::exchange(last[record.front()], number), number) << record;
      EXPECT_TRUE(lines.emplace(number, record.substr(1)).second || line.contains("reason"))
          << record;
      notices[record.front()] += line.contains("reason") ? 1 : 0;
    }
    EXPECT_THAT(notices, ::testing::Each(::testing::Pair(::testing::_, notices['0'])));
    std::string merged;
    for (const auto& [number, line] : lines) merged.append(line) += '\n';
    return merged;
  }
};

INSTANTIATE_TEST_SUITE_P(, KafkaBackfill, ::testing::Values(15, 18),
                         ::testing::PrintToStringParamName());

TEST_P(KafkaBackfill, TheTopicIsATrueCopyOfTheTables) {
  const std::string slot = fmt::format("copy{}", GetParam());
  feeds.push_back({slot,
                   {"--kafka=" + shared_broker().address(), "--topic={slot}", "--exactly-once"},
                   [slot] { return lines_of(slot); }});
  run_and_compare(2);
}

}  // namespace
}  // namespace walcat::test
