#include "walcat/source/replication/pacer.hpp"

#include <gtest/gtest.h>

namespace walcat::source {
namespace {

using namespace std::chrono_literals;

class PacerTest : public ::testing::Test {
 protected:
  /// The pause after reading these messages, which the server sent `gap` apart.
  Duration round(int messages, pg::ServerTime gap = 4us, std::size_t size = 100) {
    for (int i = 0; i < messages; ++i) pacer.note_message(size, time += gap, change::Role::change);
    return pacer.pause();
  }

  /// The same for a transaction that began after this silence.
  Duration transaction(pg::ServerTime silence) {
    pacer.note_message(20, time += silence, change::Role::begin);
    return round(100);
  }

  Duration long_backlog() {
    for (int i = 0; i < 50; ++i) round(100);
    return round(100);
  }

  Pacer pacer{/*unix_socket=*/false};
  pg::ServerTime time{};
};

TEST_F(PacerTest, LiveCommitsAreNeverHeldUp) {
  for (int commit = 0; commit < 1000; ++commit) {
    ASSERT_EQ(round(3), 0s);
    pacer.note_caught_up();
  }
}

TEST_F(PacerTest, PausesGrowWithABacklogAndEndWithIt) {
  EXPECT_LT(round(100), 1ms);
  EXPECT_EQ(long_backlog(), 32ms);
  pacer.note_caught_up();
  EXPECT_EQ(round(3), 0s);
}

TEST_F(PacerTest, ThereIsNoPauseWhileDataComesInBulk) {
  long_backlog();
  EXPECT_EQ(round(1, 4us, 100'000), 0s);
}

TEST_F(PacerTest, APauseThatSilencedTheServerIsShortened) {
  const Duration before = long_backlog();
  EXPECT_EQ(round(1, 20ms), before / 2);
}

TEST_F(PacerTest, TheTimeToReadATransactionDoesNotKeepPausesShort) {
  for (int i = 0; i < 50; ++i) transaction(1ms);
  EXPECT_EQ(transaction(1ms), 32ms);
}

TEST_F(PacerTest, ALongSilenceBetweenTransactionsShortensThePause) {
  const Duration before = long_backlog();
  EXPECT_EQ(transaction(20ms), before / 2);
}

}  // namespace
}  // namespace walcat::source
