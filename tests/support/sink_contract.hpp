// What the engine relies on. Each test program instantiates this suite for the sinks that it has.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include <gmock/gmock.h>

#include "support/process.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/sink/destination.hpp"

namespace walcat::test {

/// A new, empty destination, and a look at it from the reader's side.
struct SinkUnderTest {
  /// Each call plays a new run.
  std::function<std::unique_ptr<sink::Destination>(Waiter&)> destination;
  /// The values that a reader has got, each with a newline.
  std::function<std::string()> delivered;
  /// For a destination whose reader has to work for a sync to end. May be null.
  std::function<void()> read;
  /// Whether a reader may see a record that was written, and then retracted.
  bool shows_retracted = false;
};

struct SinkKind {
  std::string name;
  std::function<SinkUnderTest()> make;
};

class SinkContract : public ::testing::TestWithParam<SinkKind> {
 protected:
  SinkContract() { begin_run(); }

  void begin_run() {
    sink.reset();
    destination = subject.destination(waiter);
    sink = destination->open();
  }

  void open() {
    sink->open({.point = point});
    settle();
  }

  /// Polls only when the sink's watch fires, so a missing wake-up fails the test.
  sink::State await_state(const std::function<bool(const sink::State&)>& done) {
    const Instant limit = Clock::now() + patience;
    for (;;) {
      if (subject.read) subject.read();
      sink::State state = sink->poll();
      if (state.failure || done(state)) return state;
      waiter.wait(std::array{sink->watch(), Watch{.deadline = limit}});
      if (Clock::now() >= limit)
        throw std::runtime_error{"the sink did not get there, or did not say so"};
    }
  }

  sink::State await_sync() {
    return await_state([](const sink::State& state) { return !state.syncing; });
  }

  sink::State settle() {
    sink->sync();
    return await_sync();
  }

  const ResumePoint point{.at = {.cluster = "77", .timeline = 2, .position = Lsn{2}},
                          .plugin = "p"};
  Waiter waiter{std::stop_token{}};
  SinkUnderTest subject = GetParam().make();
  std::unique_ptr<sink::Destination> destination;
  std::unique_ptr<sink::Sink> sink;
};

inline std::string name_of_sink(const ::testing::TestParamInfo<SinkKind>& test) {
  return test.param.name;
}

TEST_P(SinkContract, ASyncMakesTheLastMarkDurable) {
  open();
  sink->write({"a"});
  sink->mark(Lsn{4});
  sink->write({"b", "c"});
  sink->write({.bytes = "in ", .unfinished = true});
  sink->write({"pieces"});
  sink->mark(Lsn{6});
  const sink::State state = settle();
  EXPECT_FALSE(state.failure || state.undelivered || state.unconsumed);
  EXPECT_EQ(state.accepted, Lsn{6});
  EXPECT_EQ(state.durable, Lsn{6});
  EXPECT_EQ(subject.delivered(), "a\nbc\nin pieces\n");
}

TEST_P(SinkContract, WhatItCallsDurableAReaderHas) {
  open();
  std::string all;
  for (std::uint64_t number = 4; number < 10; number += 2) {
    sink->write({std::to_string(number)});
    all += std::to_string(number) + '\n';
    sink->mark(Lsn{number});
    EXPECT_LE(sink->poll().durable, sink->poll().accepted);
    sink->finish(sink::Finish::drained);
    await_state([&](const sink::State& state) { return state.durable == Lsn{number}; });
    EXPECT_EQ(subject.delivered(), all);
  }
}

TEST_P(SinkContract, EveryFinishIsASyncAndIdlingOrRetryingChangesNothing) {
  open();
  sink->watch_progress();
  std::uint64_t position = 2;
  for (const auto why :
       {sink::Finish::drained, sink::Finish::end_position, sink::Finish::stopped}) {
    sink->write({"a"});
    sink->mark(Lsn{position += 2});
    sink->finish(why);
    EXPECT_EQ(await_sync().durable, Lsn{position});
    sink->idle();
    sink->retry();
    EXPECT_EQ(await_sync().durable, Lsn{position});
  }
  EXPECT_EQ(subject.delivered(), "a\na\na\n");
}

TEST_P(SinkContract, AMarkWithoutRecordsBecomesDurableAndMayGoBack) {
  open();
  for (const Lsn position : {Lsn{7}, Lsn{9}, Lsn{3}}) {
    sink->mark(position);
    EXPECT_EQ(settle().durable, position);
  }
  EXPECT_EQ(subject.delivered(), "");
}

TEST_P(SinkContract, RetractKeepsAllBeforeTheLastMark) {
  open();
  sink->write({"kept"});
  sink->mark(Lsn{4});
  settle();
  sink->write({"taken back"});
  sink->retract();
  if (sink->traits().atomic_commits) {
    const sink::State failed = await_state([](const sink::State& /*state*/) { return false; });
    EXPECT_EQ(failed.failure.value_or(Error{ErrorKind::usage, ""}).kind(), ErrorKind::rolled_back);
    begin_run();
    open();
  }
  sink->write({"next"});
  sink->mark(Lsn{6});
  EXPECT_EQ(settle().durable, Lsn{6});
  EXPECT_EQ(subject.delivered(),
            subject.shows_retracted ? "kept\ntaken back\nnext\n" : "kept\nnext\n");
}

TEST_P(SinkContract, FillsUpAndDeliversRecordsOfAnySizeInOrder) {
  open();
  std::string all;
  std::uint64_t position = 2;
  for (std::size_t size = 1; size < 900'000; size = (size * 3) + 1) {
    const std::string record(size, static_cast<char>('a' + (size % 26)));
    // Without a poll, no sink takes 64 MB.
    const std::size_t copies = size < 500'000 ? 3 : 64'000'000 / size;
    for (std::size_t copy = 0; copy < copies && !sink->full(); ++copy) {
      sink->write({record});
      all.append(record).push_back('\n');
    }
    if (copies > 3) {
      EXPECT_TRUE(sink->full());
    }
    sink->mark(Lsn{position += 2});
    ASSERT_EQ(settle().durable, Lsn{position});
    ASSERT_FALSE(sink->full());
  }
  EXPECT_EQ(difference(subject.delivered(), all), "");
}

TEST_P(SinkContract, TheNextRunGetsTheDurableResumePointIfTheSinkStoresIt) {
  EXPECT_EQ(sink->stored_point(), std::nullopt);
  open();
  ResumePoint durable = point;
  durable.move_to(Lsn{4});
  durable.states = {{"a source", "its \"state\" \u00e9"}};
  sink->write({"a"});
  sink->update_states({{"a source", "at first"}, {"another", "for a while"}});
  sink->mark(Lsn{3});
  settle();
  sink->update_states({*durable.states.begin(), {"another", ""}});
  sink->mark(durable.position());
  sink->update_states({{"a source", "no mark follows this"}});
  settle();
  const bool stores = sink->traits().stores_resume_point || sink->traits().stores_states;
  begin_run();
  EXPECT_EQ(sink->stored_point(), stores ? std::optional{durable} : std::nullopt);
}

TEST_P(SinkContract, AHaltEndsTheWorkAndKeepsWhatWasDurable) {
  open();
  sink->write({"durable"});
  sink->mark(Lsn{4});
  settle();
  sink->write({"unmarked"});
  sink->halt();
  sink->sync();
  const sink::State state = await_state([](const sink::State& now) { return !now.undelivered; });
  sink->close();
  EXPECT_FALSE(state.failure);
  EXPECT_EQ(state.durable, Lsn{4});
  EXPECT_THAT(subject.delivered(), ::testing::AnyOf("durable\n", "durable\nunmarked\n"));
}

}  // namespace walcat::test
