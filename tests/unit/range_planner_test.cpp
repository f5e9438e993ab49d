#include "walcat/source/parallel/range_planner.hpp"

#include <gtest/gtest.h>

#include "walcat/base/error.hpp"

namespace walcat::source::parallel {
namespace {

constexpr std::uint64_t mb = 1U << 20U;

Range megabytes(std::uint64_t restart, std::uint64_t begin, std::uint64_t end) {
  return {Lsn{restart * mb}, Lsn{begin * mb}, Lsn{end * mb}};
}

std::optional<Range> next_or_none(RangePlanner& planner, const Range& rest) {
  try {
    return planner.next(rest, /*grows=*/false);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// The sizes in megabytes, if the restart position is this far behind each cut, or stays at 1 MB.
std::vector<std::uint64_t> sizes(RangePlanner planner, std::uint64_t backlog,
                                 std::optional<std::uint64_t> behind, std::uint64_t density = 1) {
  std::vector<std::uint64_t> found;
  Range rest = megabytes(1, 1, 1 + backlog);
  while (const auto range = next_or_none(planner, rest)) {
    EXPECT_EQ(range->begin.value(), rest.begin.value());
    found.push_back(range->size() / mb);
    planner.note_output(*range, range->size() * density);
    rest.begin = range->end;
    if (behind) rest.restart = Lsn{rest.begin.value() - (*behind * mb)};
  }
  return found;
}

using Sizes = std::vector<std::uint64_t>;

TEST(RangePlanner, NeverCutsInAPagesHeader) {
  for (std::uint64_t offset = 0; offset < 48; ++offset)
    EXPECT_EQ(cut_before(Lsn{8192 + offset}).value(), 8192U);
  EXPECT_EQ(cut_before(Lsn{8192 + 48}).value(), 8192U + 48);
  EXPECT_EQ(cut_before(Lsn{8192 - 1}).value(), 8192U - 8);
}

TEST(RangePlanner, BeginsAndEndsWithShortRanges) {
  EXPECT_EQ(sizes({2, 2048 * mb}, 352, 0), (Sizes{16, 32, 48, 64, 64, 64, 32, 16, 16}));
}

TEST(RangePlanner, ReadsNoMoreAgainThanItDecodesUntilThatWouldTakeTooLong) {
  EXPECT_EQ(sizes({2, 2048 * mb}, 10'000, std::nullopt),
            (Sizes{16, 32, 48, 96, 192, 384, 768, 1024}));
}

TEST(RangePlanner, KeepsOutputWithinHalfOfTheTemporaryFiles) {
  EXPECT_EQ(sizes({1, 40 * mb}, 30, 0, /*density=*/4), (Sizes{16, 5, 5, 4}));
}

TEST(RangePlanner, GivesUpIfThatKeepsRangesMuchShorterThanWhatTheyReadAgain) {
  EXPECT_EQ(sizes({2, 100 * mb}, 10'000, std::nullopt), (Sizes{16, 32, 48, 50, 50, 50}));
}

TEST(RangePlanner, LeavesTheEndOfAGrowingBacklogToTheWalsender) {
  RangePlanner planner{2, 2048 * mb};
  EXPECT_FALSE(planner.next(megabytes(1, 1, 16), /*grows=*/true));
  EXPECT_TRUE(planner.next(megabytes(1, 1, 17), /*grows=*/true));
}

TEST(RangePlanner, TellsAHugeTransactionFromWalThatIsNotOurs) {
  HugeTransactionWatch foreign;
  for (std::uint64_t at = 64; at < 1000; at += 64)
    EXPECT_FALSE(foreign.check(megabytes(at - 20, at, at + 64), 0));

  HugeTransactionWatch huge;
  EXPECT_FALSE(huge.check(megabytes(1, 1, 16), 100));
  EXPECT_FALSE(huge.check(megabytes(10, 16, 64), 0));
  EXPECT_EQ(huge.check(megabytes(10, 64, 128), 0).value_or(Lsn{}).value(), 16 * mb);
}

}  // namespace
}  // namespace walcat::source::parallel
