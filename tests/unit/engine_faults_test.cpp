// The engine by itself, under seeded faults.
#include <functional>
#include <random>
#include <regex>
#include <set>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "support/programs.hpp"
#include "unit/engine_world.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

/// Lost connections, failed and stalled writes, stops and kills, at random.
struct FaultyWorld : EngineWorld {
  explicit FaultyWorld(int seed) : random(static_cast<unsigned>(seed)) {
    for (int transaction = 0; transaction < 30; ++transaction) server.commit(random() % 12);
    stream_script.holds = one_in(3);
    stream_script.pace = 100us * (1 + below(50));
    stream_script.fault = [&] {
      if (one_in(60)) throw Error{ErrorKind::disconnected, "cut"};
      return one_in(20);
    };
    sink_script.capacity = 1 + (random() % 30);
    sink_script.fault = [&]() -> Duration {
      if (one_in(150)) throw Error{ErrorKind::write, "no space"};
      return one_in(150) ? 1s * below(5) : 0s;
    };
    settings.sync_interval = 10ms * (1 + below(20));
    settings.status_interval = 10ms * (1 + below(50));
    settings.stall_timeout = 2s;
  }

  int below(int limit) { return std::uniform_int_distribution{0, limit - 1}(random); }
  bool one_in(int times) { return faulty && below(times) == 0; }

  /// Runs processes that are stopped or killed, and then one without faults.
  void run_processes(int rows) {
    for (int process = 0; process <= 8; ++process) {
      faulty = process < 8;
      launch();
      timeline.signals.clear();
      timeline.kill_at = one_in(2) ? timeline.now + (1ms * below(6000)) : never;
      signal_after(faulty ? 1ms * below(6000) : 20s);
      try {
        run_process(rows);
      } catch (const Killed&) {
        continue;
      }
    }
  }

  /// What the application's retry loop does.
  void run_process(int rows) {
    ScriptedRows apples{"apple", rows, engine->states(), timeline, *output};
    ScriptedRows pears{"pear", rows, engine->states(), timeline, *output};
    while (!waiter->stop_requested()) {
      try {
        engine->recover();
        if (connect({&apples, &pears}) == Engine::Ending::stalled) engine->await_progress({});
      } catch (const Error&) {
        engine->pause(50ms);
      }
    }
    engine->shut_down(/*after_failure=*/false);
  }

  /// The lines of the output that begin with one of these words.
  std::string lines_of(const std::set<std::string_view>& words) const {
    std::string found;
    for (const std::string_view line : split(store.content, '\n')) {
      if (words.contains(line.substr(0, line.find(' ')))) found.append(line) += '\n';
    }
    return found;
  }

  std::mt19937 random;
  bool faulty = true;
};

/// Checks a hundred worlds, each after its last process.
void check_worlds(bool stores_resume_point, int rows,
                  const std::function<void(const FaultyWorld&)>& check) {
  const int first = setting("WALCAT_SEED", 1) * 100;
  for (int seed = first; seed < first + 100 && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    FaultyWorld world{seed};
    world.sink_script.traits.stores_resume_point = stores_resume_point;
    ASSERT_NO_THROW(world.run_processes(rows));
    EXPECT_EQ(world.server.slot, world.server.wal_end());
    check(world);
  }
}

TEST(EngineFaults, ASinkThatStoresTheResumePointGetsEverythingOnce) {
  check_worlds(/*stores_resume_point=*/true, /*rows=*/0, [](const FaultyWorld& world) {
    EXPECT_EQ(world.store.content, world.server.output());
  });
}

TEST(EngineFaults, AnyOtherSinkGetsWholeTransactionsAndLosesNone) {
  int repeats = 0;
  check_worlds(/*stores_resume_point=*/false, /*rows=*/0, [&](const FaultyWorld& world) {
    std::set<std::string> seen;
    std::string transaction;
    std::string without_repeats;
    for (const std::string_view line : split(world.store.content, '\n')) {
      transaction.append(line) += '\n';
      if (!line.starts_with("commit")) continue;
      if (seen.insert(transaction).second) {
        without_repeats += transaction;
      } else {
        ++repeats;
      }
      transaction.clear();
    }
    EXPECT_EQ(without_repeats, world.server.output());
  });
  EXPECT_GT(repeats, 0) << "no fault came between a sync and its confirmation";
}

TEST(EngineFaults, SeveralSourcesResumeTogetherAndNoneInterruptsAnother) {
  check_worlds(/*stores_resume_point=*/true, /*rows=*/60, [](const FaultyWorld& world) {
    EXPECT_EQ(world.lines_of({"begin", "change", "commit"}), world.server.output());
    for (const std::string_view name : {"apple", "pear"}) {
      std::string rows;
      for (int row = 1; row <= 60; ++row) rows += fmt::format("{} {}\n", name, row);
      EXPECT_EQ(world.lines_of({name}), rows);
    }
    // By the first letters of its lines, the output is whole transactions and whole batches.
    std::string letters;
    for (const std::string_view line : split(world.store.content, '\n'))
      letters += line.starts_with("commit") ? "e" : line.substr(0, 1);
    EXPECT_EQ(std::regex_replace(letters, std::regex{"bc*e|a{5}|p{5}"}, ""), "");
    EXPECT_LT(letters.find_first_of("ap"), letters.rfind('e')) << "the stream starved the rows";
    EXPECT_LT(letters.find('b'), letters.find_last_of("ap")) << "the rows starved the stream";
  });
}

}  // namespace
}  // namespace walcat::test
