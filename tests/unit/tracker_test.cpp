// When the catalog is looked at, in simulated time.
#include "walcat/catalog/tracker.hpp"

#include <gtest/gtest.h>

#include "unit/catalog_world.hpp"
#include "walcat/base/not_ready.hpp"

namespace walcat::test {
namespace {

using namespace catalog;
using namespace std::chrono_literals;

class Looks : public ::testing::Test, public Reader {
 public:
  void ask(const Request& request) override {
    ++asked;
    last_request = request;
    answer_at_ = now + cost;
  }

  std::optional<Answer> take() override {
    if (now < answer_at_) return std::nullopt;
    if (fails) throw Error{ErrorKind::disconnected, "no answer"};
    return Answer{.update = update_at(1'000'000, next_xid),
                  .awaited_has_no_ddl = last_request.awaited != 0 && !has_ddl,
                  .cost = cost};
  }

  Watch watch() const override { return {}; }

 protected:
  /// How long the stream waits for a look that follows the transaction.
  Duration wait_for(Xid xid) {
    for (const Instant start = now;; now += 1ms) {
      try {
        tracker.poll();
        tracker.require(Moment{Lsn{1}, xid});
        return now - start;
      } catch (const NotReady&) {
        continue;
      }
    }
  }

  int idle_for(Duration time) {
    int failures = 0;
    for (const Instant end = now + time; now < end; now += 1ms)
      failures += tracker.keep_up(2s) ? 1 : 0;
    return failures;
  }

  Instant now = Instant{} + 1h;
  Duration cost = 5ms;
  Xid next_xid = 100;
  bool has_ddl = false;
  bool fails = false;
  int asked = 0;
  Request last_request;
  Tracker tracker{*this, [this] { return now; }};

 private:
  Instant answer_at_;
};

TEST_F(Looks, OneServesTheWholeBacklog) {
  EXPECT_EQ(wait_for(50), cost);
  for (Xid xid = 51; xid < 100; ++xid) EXPECT_EQ(wait_for(xid), 0ms);
  EXPECT_EQ(asked, 1);
}

TEST_F(Looks, ThatTheStreamAsksForTakeAFifthOfTheTime) {
  cost = 50ms;
  for (const Instant end = now + 10s; now < end;) wait_for(next_xid++);
  EXPECT_NEAR(asked, 40, 1);
}

TEST_F(Looks, ThatNobodyWaitsForAreRarerTheMoreTheyCost) {
  idle_for(60s);
  EXPECT_EQ(std::exchange(asked, 0), 30);
  cost = 100ms;
  idle_for(102s);
  EXPECT_EQ(std::exchange(asked, 0), 20);
  cost = 2s;
  idle_for(100s);
  EXPECT_EQ(asked, 10);
}

TEST_F(Looks, WaitForAnInvisibleCommitOnlyIfItHasDdlAndThenBriefly) {
  EXPECT_LT(wait_for(100), 50ms);
  EXPECT_FALSE(tracker.misses_ddl_of(100));
  has_ddl = true;
  EXPECT_NEAR(static_cast<double>(wait_for(101) / 1ms), 1000, 60);
  EXPECT_TRUE(tracker.misses_ddl_of(101));
}

TEST_F(Looks, ThatFailStopOnlyAStreamThatWaitsForThem) {
  wait_for(50);
  fails = true;
  EXPECT_EQ(idle_for(2100ms), 1);
  EXPECT_EQ(wait_for(60), 0ms);
  EXPECT_THROW(wait_for(next_xid), Error);
}

TEST_F(Looks, AreCountedSoThatOneFromAfterACallCanBeAwaited) {
  tracker.keep_up(2s);
  const std::uint64_t next = tracker.hurry();
  idle_for(10ms);
  EXPECT_LT(tracker.looks(), next);
  idle_for(30ms);
  EXPECT_EQ(tracker.looks(), next);
}

}  // namespace
}  // namespace walcat::test
