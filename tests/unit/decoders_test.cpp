#include <random>
#include <set>
#include <sstream>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "fuzz/harness.hpp"
#include "support/files.hpp"
#include "support/programs.hpp"
#include "walcat/base/error.hpp"

namespace walcat::test {
namespace {

class Decoders : public ::testing::TestWithParam<std::string> {
 protected:
  /// The parsers of text keep no state, so they skip the messages that they have had.
  void run(std::string_view input) {
    if (GetParam() != "text") {
      run_target(GetParam(), input);
      return;
    }
    for_each_message(input, [&](std::size_t /*offset*/, std::string_view message) {
      if (parsed_.emplace(message).second) run_text_parsers(message);
    });
  }

  std::string seed = read_file(source_dir() + "/tests/fuzz/seeds/" + GetParam());

 private:
  std::set<std::string> parsed_;
};

INSTANTIATE_TEST_SUITE_P(, Decoders,
                         ::testing::Values("pgoutput", "test_decoding", "wal2json", "text"),
                         [](const auto& test) { return test.param; });

// The harness also throws if an output that has to be JSON for any input is not.
TEST_P(Decoders, AnswerDamageWithAnErrorOrWithOutput) {
  ASSERT_THAT(run_target(GetParam(), seed), ::testing::HasSubstr("naïve"));
  std::mt19937 random{static_cast<unsigned>(setting("WALCAT_SEED", 1))};
  for (int round = 0; round < 300; ++round) {
    std::string damaged = seed;
    for (int faults = 0; faults < 8; ++faults) {
      const std::size_t at = random() % damaged.size();
      damaged.replace(at, random() % 6, random() % 3, static_cast<char>(random()));
    }
    EXPECT_NO_THROW(run(damaged)) << round;
  }
}

TEST(IntactMessages, GiveJsonInEveryFormat) {
  for (const std::string plugin : {"pgoutput", "test_decoding"}) {
    const std::string all =
        run_pipelines(plugin, read_file(source_dir() + "/tests/fuzz/seeds/" + plugin));
    // The first output of test_decoding is its own text.
    std::istringstream output{all.substr(plugin == "pgoutput" ? 0 : all.find(R"({"op":)"))};
    int values = 0;
    for (nlohmann::json value; !(output >> std::ws).eof(); ++values)
      ASSERT_NO_THROW(output >> value) << plugin;
    EXPECT_GT(values, 10) << plugin;
  }
}

}  // namespace
}  // namespace walcat::test
