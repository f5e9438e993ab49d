// Random sequences of DDL and DML. WALCAT_SEED is the first seed, and WALCAT_SEQUENCES the number.
#include <iostream>

#include "support/fixture.hpp"
#include "support/sequence.hpp"
#include "support/sequence_batch.hpp"

namespace walcat::test {
namespace {

/// The server's work for one piece of DDL grows with the tables and publications of the batch.
constexpr std::size_t sequences_in_a_batch = 150;
constexpr int faults_told_in_full = 5;

/// tests/release.sh adds these lines up.
void print_counts(Tally tally) {
  tally.counts["ordinary sequences with needless copies"] =
      static_cast<int>(tally.ordinary_seeds_with_needless_copies.size());
  for (const char* fault : {"wrong copies", "leaks", "bad keys", "wrong stops"})
    tally.counts.try_emplace(fault);
  for (const auto& [name, number] : tally.counts)
    std::cout << fmt::format("count: {} {}\n", number, name);
  std::cout << fmt::format("seeds of ordinary sequences with needless copies: {}\n",
                           fmt::join(tally.ordinary_seeds_with_needless_copies, " "));
}

/// The parameter is the server's version, or 0 for the system's.
class Sequences : public ::testing::TestWithParam<int> {
 protected:
  /// Returns the number of sequences.
  int run_all(Feed feed, int first_seed, int usual_number) {
    const int first = setting("WALCAT_SEED", first_seed);
    const int sequences = setting("WALCAT_SEQUENCES", usual_number);
    std::map<Setting, std::vector<int>> batches;
    for (int seed = first; seed < first + sequences; ++seed) {
      if (guard == Guard::mask && !setting_of(seed, GetParam()).has_exclusions) continue;
      std::vector<int>& seeds = batches[setting_of(seed, GetParam())];
      seeds.push_back(seed);
      if (seeds.size() == sequences_in_a_batch) run_batch(feed, std::exchange(seeds, {}));
    }
    for (const auto& [shared, seeds] : batches) {
      if (!seeds.empty()) run_batch(feed, seeds);
    }
    print_counts(tally);
    return sequences;
  }

  Guard guard = Guard::exclusion;
  Tally tally;

 private:
  void run_batch(Feed feed, const std::vector<int>& seeds) {
    run_sequences(GetParam() != 0 ? server_of_version(GetParam()) : "", GetParam(), feed, guard,
                  seeds, tally);
    for (const auto& [seed, fault, story] : std::exchange(tally.reports, {})) {
      if (fault.empty()) {
        std::cout << story;
      } else {
        ADD_FAILURE() << fmt::format(
            "WALCAT_SEED={} WALCAT_SEQUENCES=1: {}\n{}", seed, fault,
            ++faults_ <= setting("WALCAT_STORIES", faults_told_in_full) ? story : "");
      }
    }
  }

  int faults_ = 0;
};

TEST_P(Sequences, LeaveATrueCopyWithTrueKeysAndShowNothingExcluded) {
  const int sequences = run_all(Feed::file, 1, 240);
  if (sequences < 100) return;
  EXPECT_LT(tally.counts["refused statements"], tally.counts["statements"] / 5);
  EXPECT_GT(tally.counts["copies"], sequences / 10);
}

INSTANTIATE_TEST_SUITE_P(On, Sequences, ::testing::Values(0, 18, 19),
                         ::testing::PrintToStringParamName());

class TargetSequences : public Sequences {};
class LiveTargetSequences : public Sequences {};

TEST_P(TargetSequences, InABacklogLeaveEqualTablesAndNothingExcluded) {
  run_all(Feed::target, 1, 48);
}

TEST_P(LiveTargetSequences, UnderRunsThatAreKilledLeaveEqualTablesAndNothingExcluded) {
  run_all(Feed::live_target, 1001, 32);
}

TEST_P(TargetSequences, LeaveEqualTablesInADuckdbFile) { run_all(Feed::duckdb, 4001, 16); }

TEST_P(TargetSequences, LeaveEqualTablesInADucklake) { run_all(Feed::ducklake, 5001, 8); }

class MaskedSequences : public Sequences {
 protected:
  MaskedSequences() { guard = Guard::mask; }
};

TEST_P(MaskedSequences, LeaveNoMarkedValueInAFileOrItsCheckpoint) {
  run_all(Feed::file, 2001, 100);
}
TEST_P(MaskedSequences, LeaveNoMarkedValueInATarget) { run_all(Feed::target, 3001, 32); }

INSTANTIATE_TEST_SUITE_P(On, MaskedSequences, ::testing::Values(18),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(On, TargetSequences, ::testing::Values(0),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(On, LiveTargetSequences, ::testing::Values(18),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace walcat::test
