// What the engine relies on. Each test program instantiates this suite for the sinks that it has.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include <gmock/gmock.h>

#include "support/files.hpp"
#include "support/process.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/sink/destination.hpp"
#include "walcat/sink/state_file/state_file_sink.hpp"

namespace walcat::test {

/// A new, empty destination, and a look at it from the reader's side.
struct SinkUnderTest {
  /// Each call plays a new run.
  std::function<sink::Destination(Waiter&)> destination;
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
  bool has_state_file = false;
};

class SinkContract : public ::testing::TestWithParam<SinkKind> {
 protected:
  SinkContract() { begin_run(); }

  void begin_run() {
    sink.reset();
    destination = subject.destination(waiter);
    const auto open_inner = [&]() -> std::unique_ptr<sink::Sink> {
      auto opened = destination.open();
      records = opened.get();
      return opened;
    };
    sink = GetParam().has_state_file ? sink::with_state_file(open_inner, folder / "state", "s")
                                     : open_inner();
    stored = sink->take_stored();
  }

  void open() {
    sink->open(point, {});
    settle();
  }

  void mark(Lsn position, const SourceStates& changes = {}) {
    sink->mark({++marks, position}, changes);
  }

  /// Polls only when the sink's watch fires, so a missing wake-up fails the test.
  sink::State await_state(const std::function<bool(const sink::State&)>& done) {
    const Instant limit = Clock::now() + patience;
    for (;;) {
      if (subject.read) subject.read();
      sink::State state = sink->poll(polling);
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
    sink->sync({});
    return await_sync();
  }

  const ResumePoint point{.at = {.cluster = "77", .timeline = 2, .position = Lsn{2}},
                          .plugin = "p"};
  Waiter waiter{std::stop_token{}};
  SinkUnderTest subject = GetParam().make();
  TempDir folder;
  sink::Destination destination;
  std::unique_ptr<sink::Sink> sink;
  sink::RecordSink* records = nullptr;
  std::optional<sink::Stored> stored;
  std::uint64_t marks = 0;
  sink::Polling polling;
};

inline std::string name_of_sink(const ::testing::TestParamInfo<SinkKind>& test) {
  return test.param.name;
}

TEST_P(SinkContract, ASyncMakesTheLastMarkDurable) {
  open();
  records->write({"a"});
  mark(Lsn{4});
  records->write({"b", "c"});
  records->write({.bytes = "in ", .unfinished = true});
  records->write({"pieces"});
  mark(Lsn{6});
  const sink::State state = settle();
  EXPECT_FALSE(state.failure || state.undelivered || state.unconsumed);
  EXPECT_EQ(state.accepted.position, Lsn{6});
  EXPECT_EQ(state.durable.position, Lsn{6});
  EXPECT_EQ(subject.delivered(), "a\nbc\nin pieces\n");
}

TEST_P(SinkContract, WhatItCallsDurableAReaderHas) {
  open();
  std::string all;
  for (std::uint64_t number = 4; number < 10; number += 2) {
    records->write({std::to_string(number)});
    all += std::to_string(number) + '\n';
    mark(Lsn{number});
    const sink::State early = sink->poll(polling);
    EXPECT_LE(early.durable.position, early.accepted.position);
    sink->sync(sink::Finish::drained);
    await_state([&](const sink::State& state) { return state.durable.position == Lsn{number}; });
    EXPECT_EQ(subject.delivered(), all);
  }
}

TEST_P(SinkContract, EveryFinishIsASyncAndIdlingOrRetryingChangesNothing) {
  open();
  polling.watches_progress = true;
  std::uint64_t position = 2;
  for (const auto why :
       {sink::Finish::drained, sink::Finish::end_position, sink::Finish::stopped}) {
    records->write({"a"});
    mark(Lsn{position += 2});
    sink->sync(why);
    EXPECT_EQ(await_sync().durable.position, Lsn{position});
    sink->idle();
    sink->retry();
    EXPECT_EQ(await_sync().durable.position, Lsn{position});
  }
  EXPECT_EQ(subject.delivered(), "a\na\na\n");
}

TEST_P(SinkContract, AMarkWithoutRecordsBecomesDurableAndMayGoBack) {
  open();
  for (const Lsn position : {Lsn{7}, Lsn{9}, Lsn{3}}) {
    mark(position);
    EXPECT_EQ(settle().durable.position, position);
  }
  EXPECT_EQ(subject.delivered(), "");
}

TEST_P(SinkContract, RetractKeepsAllBeforeTheLastMark) {
  open();
  records->write({"kept"});
  mark(Lsn{4});
  settle();
  records->write({"taken back"});
  sink->retract();
  if (sink->traits().atomic_commits) {
    const sink::State failed = await_state([](const sink::State& /*state*/) { return false; });
    EXPECT_EQ(failed.failure.value_or(Error{ErrorKind::usage, ""}).kind(), ErrorKind::rolled_back);
    begin_run();
    open();
  }
  records->write({"next"});
  mark(Lsn{6});
  EXPECT_EQ(settle().durable.position, Lsn{6});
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
      records->write({record});
      all.append(record).push_back('\n');
    }
    if (copies > 3) {
      EXPECT_TRUE(sink->full());
    }
    mark(Lsn{position += 2});
    ASSERT_EQ(settle().durable.position, Lsn{position});
    ASSERT_FALSE(sink->full());
  }
  EXPECT_EQ(difference(subject.delivered(), all), "");
}

TEST_P(SinkContract, TheNextRunGetsTheDurableResumePointIfTheSinkStoresIt) {
  EXPECT_FALSE(stored);
  const bool stores = sink->traits().stores_resume_point || sink->traits().stores_states;
  if (!stores) return;
  sink->open(point, {{"opened", "with this"}});
  records->write({"a"});
  mark(Lsn{3}, {{"a source", "at first"}, {"another", "for a while"}});
  settle();
  const StreamTail tail{.begin = Lsn{3}, .end = Lsn{4}};
  sink->mark({++marks, Lsn{4}, tail},
             {{"a source", "its \"state\" \u00e9"}, {"another", ""}, {"never", ""}});
  settle();
  begin_run();
  ResumePoint durable = point;
  durable.move_to(Lsn{4});
  SourceStates states = changes_for(tail);
  states.insert({{"opened", "with this"}, {"a source", "its \"state\" \u00e9"}});
  EXPECT_EQ(stored.value_or(sink::Stored{}).point, durable);
  EXPECT_EQ(stored.value_or(sink::Stored{}).states, states);
}

TEST_P(SinkContract, ManyStatesLastFromRunToRun) {
  if (!sink->traits().stores_resume_point && !sink->traits().stores_states) return;
  SourceStates states;
  for (int run = 0; run < 2; ++run) {
    open();
    for (int batch = 0; batch < 3; ++batch) {
      SourceStates changes{{std::to_string(batch), ""}};
      for (int table = batch + 1; table < (batch == 0 ? 1000 : 20); ++table)
        changes[std::to_string(table)] = std::string(200, 'x') + std::to_string(marks);
      update(states, changes);
      mark(Lsn{4}, changes);
      ASSERT_EQ(settle().durable.number, marks);
    }
    begin_run();
    ASSERT_TRUE(stored.value_or(sink::Stored{}).states == states);
  }
}

TEST_P(SinkContract, AHaltEndsTheWorkAndKeepsWhatWasDurable) {
  open();
  records->write({"durable"});
  mark(Lsn{4});
  settle();
  records->write({"unmarked"});
  sink->halt();
  sink->sync({});
  const sink::State state = await_state([](const sink::State& now) { return !now.undelivered; });
  sink->close();
  EXPECT_FALSE(state.failure);
  EXPECT_EQ(state.durable.position, Lsn{4});
  EXPECT_THAT(subject.delivered(), ::testing::AnyOf("durable\n", "durable\nunmarked\n"));
}

}  // namespace walcat::test
