#include "walcat/engine/positions.hpp"

#include <gtest/gtest.h>

namespace walcat::engine {
namespace {

using namespace std::chrono_literals;

/// The write and the flush position of a status.
using Reported = std::pair<std::uint64_t, std::uint64_t>;

class PositionsTest : public ::testing::Test {
 protected:
  /// Starts at position 100, with the first status sent.
  void begin(Duration fsync_interval, Duration status_interval) {
    positions = Positions{fsync_interval, status_interval};
    positions.begin(Lsn{100}, Lsn{100}, now);
    if (positions.status_due(now)) positions.report(now);
  }

  void pass(Duration time, bool listening = true) {
    now += time;
    positions.observe(sink, listening, now);
  }

  Reported report() {
    const source::Status status = positions.report(now);
    return {status.written.value(), status.durable.value()};
  }

  Positions positions{0s, 0s};
  sink::State sink;
  Instant now = Instant{} + 1h;
};

TEST_F(PositionsTest, OnlyDurableIsReportedAsFlushed) {
  begin(10s, 10s);
  positions.receive(Lsn{400});
  sink = {.accepted = {1, Lsn{300}}, .durable = {1, Lsn{200}}};
  pass(1s);
  EXPECT_EQ(report(), Reported(300, 200));
}

TEST_F(PositionsTest, NothingFallsAndNothingBehindTheSlotIsReported) {
  begin(10s, 10s);
  positions.receive(Lsn{50});
  EXPECT_EQ(positions.received(), Lsn{100});
  sink = {.accepted = {1, Lsn{100}}, .durable = {1, Lsn{99}}};
  pass(1s);
  EXPECT_EQ(report(), Reported(100, 0));
}

TEST_F(PositionsTest, APeriodicStatusWaitsForTheSyncThatFallsDueWithIt) {
  begin(10s, 10s);
  pass(10s);
  positions.report(now);
  positions.receive(Lsn{200});
  pass(3s);
  EXPECT_FALSE(positions.take_sync(now));
  EXPECT_EQ(positions.deadline(), now + 7s);
  pass(7s);
  EXPECT_TRUE(positions.take_sync(now));
  EXPECT_FALSE(positions.status_due(now));
  sink.durable = {1, Lsn{200}};
  pass(5ms);
  EXPECT_TRUE(positions.status_due(now));
}

TEST_F(PositionsTest, WithBothTimersOffThereIsNothingToWakeFor) {
  begin(0s, 0s);
  positions.receive(Lsn{200});
  pass(24h);
  EXPECT_EQ(positions.deadline(), never);
  EXPECT_FALSE(positions.status_due(now));
}

TEST_F(PositionsTest, AReplyComesAfterASyncWithHeartbeatsWhileThatIsSlow) {
  begin(0s, 0s);
  positions.receive(Lsn{200});
  positions.request_reply(now);
  ASSERT_TRUE(positions.take_sync(now));
  sink.syncing = true;
  pass(Positions::heartbeat / 2);
  EXPECT_FALSE(positions.status_due(now));
  pass(Positions::heartbeat / 2);
  EXPECT_TRUE(positions.status_due(now));
  EXPECT_TRUE(positions.report(now).is_heartbeat);

  sink = {.durable = {1, Lsn{200}}};
  pass(1ms);
  EXPECT_TRUE(positions.status_due(now));
  const source::Status reply = positions.report(now);
  EXPECT_FALSE(reply.is_heartbeat);
  EXPECT_EQ(reply.durable, Lsn{200});
  EXPECT_EQ(positions.deadline(), never);
}

TEST_F(PositionsTest, WhileNotListeningItSpeaksUpUnasked) {
  begin(0s, 0s);
  pass(1h, /*listening=*/false);
  ASSERT_TRUE(positions.status_due(now));
  positions.report(now);
  EXPECT_EQ(positions.deadline(), now + Positions::heartbeat);
}

TEST_F(PositionsTest, PositionsOfARewrittenHistoryAreNeverReported) {
  begin(10s, 10s);
  positions.receive(Lsn{900});
  sink = {.accepted = {1, Lsn{900}}, .durable = {1, Lsn{800}}};
  positions.rewind(/*mark=*/2);
  positions.begin(Lsn{500}, Lsn{100}, now);
  pass(0s);
  EXPECT_EQ(report(), Reported(0, 0));
  ASSERT_TRUE(positions.take_sync(now));
  sink.syncing = true;
  pass(1s);
  EXPECT_EQ(report(), Reported(0, 0));
  sink = {.accepted = {2, Lsn{500}}, .durable = {2, Lsn{500}}};
  pass(1s);
  EXPECT_EQ(positions.report(now).durable, Lsn{500});
}

}  // namespace
}  // namespace walcat::engine
