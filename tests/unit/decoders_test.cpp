#include <random>

#include <gmock/gmock.h>

#include "fuzz/harness.hpp"
#include "support/files.hpp"
#include "support/programs.hpp"
#include "walcat/base/error.hpp"

namespace walcat::test {
namespace {

class Decoders : public ::testing::TestWithParam<std::string> {
 protected:
  std::string seed = read_file(source_dir() + "/tests/fuzz/seeds/" + GetParam());
};

INSTANTIATE_TEST_SUITE_P(, Decoders,
                         ::testing::Values("pgoutput", "test_decoding", "wal2json", "text"),
                         [](const auto& test) { return test.param; });

TEST_P(Decoders, AnswerDamageWithAnErrorOrWithOutput) {
  ASSERT_THAT(run_target(GetParam(), seed), ::testing::HasSubstr("naïve"));
  std::mt19937 random{static_cast<unsigned>(setting("WALCAT_SEED", 1))};
  for (int round = 0; round < 300; ++round) {
    std::string damaged = seed;
    for (int faults = 0; faults < 8; ++faults) {
      const std::size_t at = random() % damaged.size();
      damaged.replace(at, random() % 6, random() % 3, static_cast<char>(random()));
    }
    EXPECT_NO_THROW(run_target(GetParam(), damaged)) << round;
  }
}

}  // namespace
}  // namespace walcat::test
