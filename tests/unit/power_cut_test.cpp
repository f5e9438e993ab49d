#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "unit/memory_files.hpp"
#include "walcat/base/text.hpp"
#include "walcat/sink/file/checkpointed_output.hpp"
#include "walcat/sink/file/file_writer.hpp"
#include "walcat/sink/file/plain_output.hpp"

namespace walcat::test {
namespace {

using Survivors = MemoryFiles::Survivors;
/// A power cut, or kill -9 if empty.
using Death = std::optional<Survivors>;

constexpr auto deaths =
    std::to_array<Death>({std::nullopt, Survivors::nothing, Survivors::all_names,
                          Survivors::checkpoint_names, Survivors::other_names, Survivors::sizes});

struct Scenario {
  std::string name;
  bool exactly_once = true;
  std::string older_content;
  std::uint64_t rotate_size = 0;
  bool logrotate = false;
  sink::Retention retention;
};

/// A server with a few transactions, a disk, and runs of walcat between the two.
class World {
 public:
  static constexpr std::uint64_t transactions = 6;

  explicit World(Scenario scenario, const std::string& skipped_sync = "")
      : scenario_(std::move(scenario)) {
    files_.skip_sync(skipped_sync);
    if (!scenario_.older_content.empty()) files_.plant("out", scenario_.older_content);
  }

  /// False if the run ended before it had taken that many steps.
  bool run_and_die(int steps, Death death) {
    files_.crash_after(steps);
    bool crashed = false;
    try {
      run();
    } catch (const Crash&) {
      crashed = true;
    }
    files_.crash_after(std::nullopt);
    if (death) files_.cut_power(*death);
    return crashed;
  }

  /// Runs to the end, and throws if the promise was broken.
  void finish_and_check() {
    run();
    // A removal is not synced, because the next run would repeat it.
    if (!scenario_.retention) files_.cut_power(Survivors::nothing);
    std::string content;
    for (const std::string& path : files_.siblings("out")) {
      if (path != "out" && !contains(path, ".walcat")) content += files_.content(path);
    }
    if (scenario_.retention) {
      if (!content.empty() || slot_ != Lsn{transactions}) throw std::runtime_error{content};
      return;
    }
    content += files_.content("out");

    std::string undisturbed = scenario_.older_content;
    for (std::uint64_t number = 1; number <= transactions; ++number) {
      const std::string text = fmt::format("{}\n{}\n", row(number), commit(number));
      if (!contains(content, text)) throw std::runtime_error{"lost: " + text};
      undisturbed += text;
    }
    if (scenario_.exactly_once && content != undisturbed) throw std::runtime_error{content};
  }

  int truncations() const { return files_.truncations(); }

 private:
  static std::string row(std::uint64_t number) { return fmt::format("a row of number {}", number); }
  static std::string commit(std::uint64_t number) { return fmt::format("COMMIT {}", number); }
  static SourceStates state_at(std::uint64_t number) { return {{"last", commit(number)}}; }

  std::unique_ptr<sink::Output> make_output() {
    if (!scenario_.exactly_once) return std::make_unique<sink::PlainOutput>(files_, "out", true);
    return std::make_unique<sink::CheckpointedOutput>(files_, "out", "s",
                                                      std::vector<std::string>{});
  }

  // Transaction n ends at position n.
  void run() {
    auto output = make_output();
    const auto stored = output->take_stored();
    sink::FileWriter writer{
        std::move(output),
        {files_, "out", {.size = scenario_.rotate_size, .retention = scenario_.retention}}};
    const Lsn start = stored ? stored->point.position() : slot_;
    if (start < slot_) throw std::runtime_error{"the slot is beyond the checkpoint"};
    if (stored && stored->states != state_at(start.value()))
      throw std::runtime_error{"the states are not those of the position"};
    writer.open({.at = {.position = start}}, state_at(start.value()), {});
    sink::Lines lines;
    lines.mark({.position = start});
    const auto confirm = [&] {
      writer.write(lines);
      writer.sync();
      slot_ = writer.durable().position;
    };

    confirm();
    for (std::uint64_t number = start.value() + 1; number <= transactions; ++number) {
      lines.append({row(number)});
      if (number % 3 == 0) confirm();
      if (number == 4) play_logrotate(writer, lines);
      lines.append({commit(number)});
      lines.mark({.position = Lsn{number}}, state_at(number));
    }
    writer.write(lines);
    writer.retract();  // As when the stream has caught up.
    confirm();
  }

  void play_logrotate(sink::FileWriter& writer, sink::Lines& lines) {
    if (!scenario_.logrotate || files_.identify("out.1")) return;
    writer.write(lines);
    files_.rename("out", "out.1");
    files_.open("out", OpenMode::update);
    writer.reopen();
  }

  Scenario scenario_;
  MemoryFiles files_;
  Lsn slot_;
};

/// The first broken promise when one crash comes at any step; empty if there is none.
std::string first_breach(const Scenario& scenario, const std::string& skipped_sync = "") {
  for (int steps = 0;; ++steps) {
    bool crashed = false;
    for (const Death death : deaths) {
      try {
        World world{scenario, skipped_sync};
        crashed = world.run_and_die(steps, death);
        world.finish_and_check();
        if (!death && world.truncations() > 0) return "kill -9 led to a cut";
      } catch (const std::runtime_error& error) {
        return fmt::format("after {} steps: {}", steps, error.what());
      }
    }
    if (!crashed) return steps > 5 ? "" : "there was hardly a step to crash at";
  }
}

TEST(PowerCuts, NeverFindAFileRemovedThatTheCheckpointNeeds) {
  // With a negative age, each file is too old as soon as it is rotated.
  EXPECT_EQ(first_breach({.rotate_size = 40, .retention = {.age = -std::chrono::hours{1}}}), "");
}

class PowerCut : public ::testing::TestWithParam<Scenario> {};

TEST_P(PowerCut, AtAnyStepKeepsThePromise) { EXPECT_EQ(first_breach(GetParam()), ""); }

TEST_P(PowerCut, AfterOtherCrashesKeepsThePromise) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random{seed};
    World world{GetParam()};
    const auto crash_often = [&] {
      for (int crash = 0; crash < 6; ++crash) {
        world.run_and_die(static_cast<int>(random() % 45), deaths.at(random() % 8 % deaths.size()));
      }
      world.finish_and_check();
    };
    ASSERT_NO_THROW(crash_often()) << "seed " << seed;
  }
}

TEST_P(PowerCut, BreaksThePromiseIfAnyOneSyncIsLeftOut) {
  std::vector<std::string> syncs{"file out"};
  // If the file's name is older than walcat, there is no need to sync it.
  if (GetParam().older_content.empty()) syncs.emplace_back("directory out");
  if (GetParam().exactly_once) {
    syncs.insert(syncs.end(), {"file out.walcat.tmp", "directory out.walcat"});
  }
  for (const std::string& sync : syncs) EXPECT_NE(first_breach(GetParam(), sync), "") << sync;
}

INSTANTIATE_TEST_SUITE_P(
    , PowerCut,
    ::testing::Values(Scenario{.name = "NewFile"},
                      Scenario{.name = "OlderFile", .older_content = "from before\n"},
                      Scenario{.name = "RotationBySize", .rotate_size = 40},
                      Scenario{.name = "Logrotate", .logrotate = true},
                      Scenario{.name = "AtLeastOnce", .exactly_once = false, .rotate_size = 40}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace walcat::test
