// The engine by itself, in simulated time.
#include <algorithm>
#include <array>

#include <gmock/gmock.h>

#include "unit/engine_world.hpp"

namespace walcat::test {
namespace {

class EngineTest : public ::testing::Test, protected EngineWorld {};

TEST_F(EngineTest, ADrainEndsWithEverythingDurableAndConfirmed) {
  for (const std::size_t changes : {3U, 0U, 50U}) server.commit(changes);
  launch();
  engine->drain_to(server.wal_end());
  EXPECT_EQ(connect(), Engine::Ending::finished);
  EXPECT_EQ(store.content, server.output());
  EXPECT_EQ(server.slot, server.wal_end());
  EXPECT_FALSE(engine->progress().has_unconfirmed_output());
  EXPECT_EQ(meter.read(timeline.now).bytes, server.output().size());
}

TEST_F(EngineTest, WithoutConfirmingTheSlotStaysAndTheOutputIsFlushedAtTheEnd) {
  server.commit(20);
  settings.confirms = false;
  launch();
  engine->drain_to(server.wal_end());
  connect();
  engine->shut_down(/*after_failure=*/false);
  EXPECT_EQ(store.content, server.output());
  EXPECT_EQ(server.slot, Lsn{100});
}

TEST_F(EngineTest, AStopFinishesTheTransactionInHandAndNoOther) {
  server.commit(500);
  const std::string first = server.output();
  server.commit(1);
  launch();
  signal_after(100ms);
  connect();
  EXPECT_EQ(store.content, first);
  EXPECT_EQ(server.slot, server.wal.front().end);
}

TEST_F(EngineTest, AStopDoesNotWaitForeverForAStuckDestination) {
  server.commit(500);
  sink_script.fault = [] { return 24h; };
  launch();
  signal_after(1s);
  connect();
  engine->shut_down(/*after_failure=*/false);
  EXPECT_LE(timeline.now - waiter->stop_time(),
            engine::stop_grace + (2 * engine::closing_grace) + 1ms);
  EXPECT_TRUE(engine->progress().in_transaction);
  EXPECT_EQ(server.slot, Lsn{100});
}

TEST_F(EngineTest, NothingIsConfirmedUntilADestinationHasSurvivedTheStopSignal) {
  server.commit(1);
  sink_script.traits.settle_time = 250ms;
  settings.status_interval = 30ms;
  launch();
  signal_after(1s);
  connect();
  EXPECT_EQ(server.slot, server.wal_end());
  EXPECT_EQ(server.slot_moved_at, waiter->stop_time() + 250ms);
}

TEST_F(EngineTest, AFullSinkStopsTheReadingButNotTheHeartbeatsUntilItCountsAsStalled) {
  server.commit(500);
  sink_script.fault = [] { return 24h; };
  launch();
  const Instant start = timeline.now;
  EXPECT_EQ(connect(), Engine::Ending::stalled);
  EXPECT_EQ(timeline.now, start + settings.stall_timeout);
  EXPECT_LE(store.longest_queue, sink_script.capacity + 1);
  const auto too_far_apart = [](Instant one, Instant next) { return next - one > 101ms; };
  EXPECT_EQ(std::ranges::adjacent_find(server.statuses, too_far_apart), server.statuses.end());
  EXPECT_GT(server.statuses.size(), 500U);
}

TEST_F(EngineTest, AHeldTransactionGoesOutAsTheSinkHasRoom) {
  server.commit(1000);
  stream_script.holds = true;
  launch();
  engine->drain_to(server.wal_end());
  connect();
  EXPECT_EQ(store.content, server.output());
  EXPECT_LE(store.longest_queue, sink_script.capacity + 3);
}

TEST_F(EngineTest, AFailedSyncIsThrownAndConfirmsNothingMore) {
  server.commit(1);
  sink_script.fault = [&]() -> Duration {
    if (server.statuses.size() > 1) throw Error{ErrorKind::sync, "the disk is broken"};
    return {};
  };
  settings.sync_interval = 15s;
  launch();
  EXPECT_THAT([&] { connect(); }, ::testing::ThrowsMessage<Error>("the disk is broken"));
  EXPECT_EQ(server.statuses.size(), 2U);
  EXPECT_THROW(engine->recover(), Error);
}

TEST_F(EngineTest, AnIdleHourWakesItOnlyForItsTimers) {
  launch();
  signal_after(1h);
  connect();
  EXPECT_THAT(server.statuses.size(), ::testing::AllOf(::testing::Ge(360U), ::testing::Le(490U)));
  EXPECT_LT(timeline.waits, 1500U);
}

TEST_F(EngineTest, RowsWithoutAStreamRunToTheirEndOrToAStop) {
  launch();
  ScriptedRows few{"few", 5, engine->states(), timeline, *output};
  engine->run(std::array<source::Source*, 1>{&few});
  ScriptedRows many{"many", 5000, engine->states(), timeline, *output};
  signal_after(20ms);
  EXPECT_THAT([&] { engine->run(std::array<source::Source*, 1>{&many}); },
              ::testing::ThrowsMessage<Error>("interrupted"));
  EXPECT_GE(meter.read(timeline.now).changes, 6U);
}

/// A snapshot of one row, which notes how far the sink is whenever a wait ends.
class OneRowSnapshot final : public source::Source {
 public:
  explicit OneRowSnapshot(EngineWorld& world) : world_(world) {}

  source::Start open() override { return source::SnapshotStart{}; }
  std::optional<source::Event> next() override { return events_.at(accepted_); }
  void accept() override {
    const source::Event& event = events_.at(accepted_++);
    if (std::holds_alternative<source::Rows>(event)) world_.output->write({"row"});
    if (std::holds_alternative<source::Await>(event))
      after_waits.emplace_back(world_.timeline.now, world_.store.content);
  }
  Watch watch() const override { return {}; }

  std::vector<std::pair<Instant, std::string>> after_waits;

 private:
  EngineWorld& world_;
  std::vector<source::Event> events_{source::Rows{1}, source::Await::delivered,
                                     source::Mark{Lsn{100}}, source::Await::durable, source::End{}};
  std::size_t accepted_ = 0;
};

TEST_F(EngineTest, ASourceCanWaitForItsRowsToBeDeliveredAndThenDurable) {
  sink_script.pace = 1s;
  launch();
  const Instant start = timeline.now;
  OneRowSnapshot snapshot{*this};
  engine->run(std::array<source::Source*, 1>{&snapshot});
  EXPECT_THAT(snapshot.after_waits,
              ::testing::ElementsAre(::testing::Pair(::testing::Ge(start + 1s), ""),
                                     ::testing::Pair(::testing::_, "row\n")));
  EXPECT_FALSE(engine->progress().has_unconfirmed_output());
}

}  // namespace
}  // namespace walcat::test
