
#include <gtest/gtest.h>

#include "walcat/source/replication/resume_planner.hpp"

namespace walcat::source {
namespace {

using enum Continuity::Verdict;

class ContinuityTest : public ::testing::Test {
 protected:
  std::pair<Continuity::Verdict, std::uint64_t> from(std::uint32_t timeline,
                                                     std::uint64_t position) const {
    const Continuity found = check_continuity({"c", timeline, was_standby, Lsn{position}}, server);
    return {found.verdict, found.position.value()};
  }
  static auto is(Continuity::Verdict verdict, std::uint64_t position) {
    return std::pair{verdict, position};
  }

  // Timeline 3 left 1 at 500. Timeline 2 is a branch that it does not come from.
  ServerView server{.system = {.cluster = "c", .timeline = 3, .wal_end = Lsn{900}},
                    .slot = {{.confirmed = Lsn{100}}},
                    .switch_points = {{1, Lsn{500}}}};
  bool was_standby = false;
};

TEST_F(ContinuityTest, HoldsFromTheSlotToTheEndOfWal) {
  EXPECT_EQ(from(3, 99), is(slot_ahead, 100));
  EXPECT_EQ(from(3, 100), is(intact, 100));
  EXPECT_EQ(from(3, 900), is(intact, 900));
  EXPECT_EQ(from(3, 901), is(rewritten, 100));
}

TEST_F(ContinuityTest, HoldsOnAnAncestorUpToItsSwitchPoint) {
  EXPECT_EQ(from(1, 500), is(intact, 500));
  EXPECT_EQ(from(1, 501), is(rewritten, 500));
  EXPECT_EQ(from(2, 200), is(rewritten, 100));
  EXPECT_EQ(from(4, 200), is(rewritten, 100));
}

TEST_F(ContinuityTest, AStandbyThatIsBehindIsWaitedFor) {
  server.slot.on_standby = true;
  EXPECT_EQ(from(3, 901).first, not_yet);
  EXPECT_EQ(from(4, 200).first, not_yet);
}

TEST_F(ContinuityTest, OnlyAStreamFromAStandbyCanHaveFollowedTheSwitch) {
  server.slot.confirmed = Lsn{600};
  EXPECT_EQ(from(1, 700), is(rewritten, 600));
  was_standby = true;
  EXPECT_EQ(from(1, 700), is(intact, 700));
}

TEST_F(ContinuityTest, AfterAReplayTheStreamBeginsWhereNoCommitRecordCanBeCut) {
  server.slot.presence = pg::SlotLookup::Presence::present;
  const ResumePlanner planner{{.exactly_once = true}, ResumePoint{.at = server.at(Lsn{800})}};
  server.replay = {.position = Lsn{800}, .quiet_since = Lsn{600}};
  EXPECT_EQ(planner.plan(server).requested, Lsn{600});
  EXPECT_EQ(planner.plan(server).point.position(), Lsn{800});
}

}  // namespace
}  // namespace walcat::source
