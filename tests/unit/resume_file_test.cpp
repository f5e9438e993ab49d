#include "walcat/sink/resume_file.hpp"

#include <array>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "unit/memory_files.hpp"
#include "walcat/base/stored_json.hpp"

namespace walcat::test {
namespace {

using sink::ResumeFile;
using Survivors = MemoryFiles::Survivors;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Runs of walcat that store the positions from 1 to `last`, each with its changes.
class Feed {
 public:
  static constexpr std::uint64_t last = 12;

  /// The file is one object, then a log that grows and is rewritten, and at last an object again.
  static SourceStates changes_of(std::uint64_t position) {
    SourceStates changes{{"last", std::to_string(position)},
                         {fmt::format("brief {}", position), "\"\n"},
                         {fmt::format("brief {}", position - 1), ""}};
    if (position == 2) changes.insert({{"a", std::string(170, 'a')}, {"b", std::string(170, 'b')}});
    if (position == last) changes.insert({{"a", ""}, {"b", ""}});
    return changes;
  }

  static ResumePoint point_at(std::uint64_t position) {
    using enum ResumePoint::Snapshot;
    return {.at = {.position = Lsn{position}}, .snapshot = position % 2 == 0 ? complete : none};
  }

  /// Throws if the file lacks a position that was stored, or has the states of another.
  std::uint64_t begin_run() {
    file_ = std::make_unique<ResumeFile>(files, "out.walcat",
                                         ResumeFile::Format{"checkpoint", 3, true, "", 100});
    const auto stored = file_->load([](const nlohmann::json& /*members*/) {});
    const std::uint64_t position = stored ? stored->point.position().value() : 0;
    SourceStates states;
    for (std::uint64_t each = 1; each <= position; ++each) update(states, changes_of(each));
    if (position < durable_ ||
        (stored && (stored->states != states || stored->point != point_at(position))))
      throw std::runtime_error{fmt::format("wrong at {}, after {}", position, durable_)};
    return position;
  }

  void store(std::uint64_t position) {
    file_->change(changes_of(position));
    store_again(position);
  }

  void store_again(std::uint64_t position) {
    file_->store(encode(point_at(position)));
    durable_ = position;
  }

  void run(std::uint64_t until = last) {
    for (std::uint64_t position = begin_run() + 1; position <= until; ++position) store(position);
  }

  /// False if the run ended before it had taken that many steps. No `survivors` is kill -9.
  bool run_and_die(int steps, std::optional<Survivors> survivors) {
    files.crash_after(steps);
    bool crashed = false;
    try {
      run();
    } catch (const Crash&) {
      crashed = true;
    }
    files.crash_after(std::nullopt);
    if (survivors) files.cut_power(*survivors);
    return crashed;
  }

  std::string content() const { return files.content("out.walcat"); }

  MemoryFiles files;

 private:
  std::unique_ptr<ResumeFile> file_;
  std::uint64_t durable_ = 0;
};

constexpr auto power_cuts =
    std::to_array({Survivors::nothing, Survivors::all_names, Survivors::sizes, Survivors::ends});

TEST(ResumeFile, IsAnObjectWithFewStatesAndALogOfBoundedSizeWithMany) {
  Feed feed;
  feed.begin_run();
  std::string forms;
  for (std::uint64_t position = 1; position <= Feed::last; ++position) {
    const std::string before = feed.content();
    feed.store(position);
    const char log = feed.content().starts_with(before) ? '+' : 'L';
    forms += feed.content().starts_with("{\n") ? 'O' : log;
  }
  EXPECT_EQ(forms, "OL+++++L+++O");
}

TEST(ResumeFile, APowerCutAtAnyStepKeepsEachStoreWholeOrNotAtAll) {
  int steps = 0;
  for (bool crashed = true; crashed; ++steps) {
    for (const Survivors survivors : power_cuts) {
      Feed feed;
      crashed = feed.run_and_die(steps, survivors);
      ASSERT_NO_THROW(feed.run()) << steps;
      ASSERT_EQ(feed.begin_run(), Feed::last);
    }
  }
  EXPECT_GT(steps, 50);
}

/// What a killed run has left may be in the cache only, when the next run builds on it.
bool survives_a_kill_and_a_power_cut(const std::string& skipped_sync) try {
  for (int before_kill = 15; before_kill < 45; ++before_kill) {
    for (int before_cut = 0; before_cut < 10; ++before_cut) {
      for (const Survivors survivors : {Survivors::nothing, Survivors::ends}) {
        Feed feed;
        feed.files.skip_sync(skipped_sync);
        feed.run_and_die(before_kill, std::nullopt);
        feed.run_and_die(before_cut, survivors);
        feed.begin_run();
      }
    }
  }
  return true;
} catch (const std::runtime_error&) {
  return false;
}

TEST(ResumeFile, NeedsEachOfItsSyncsToSurviveAKillAndThenAPowerCut) {
  EXPECT_TRUE(survives_a_kill_and_a_power_cut(""));
  for (const char* sync : {"file out.walcat", "file out.walcat.tmp", "directory out.walcat"})
    EXPECT_FALSE(survives_a_kill_and_a_power_cut(sync)) << sync;
}

TEST(ResumeFile, AStoreThatFindsTheDiskFullCanBeRepeated) {
  int steps = 0;
  for (bool failed = true; std::exchange(failed, false); ++steps) {
    Feed feed;
    feed.begin_run();
    feed.files.fail_after(steps);
    for (std::uint64_t position = 1; position < Feed::last; ++position) {
      try {
        feed.store(position);
      } catch (const Error&) {
        failed = true;
        EXPECT_TRUE(feed.content().empty() || feed.content().ends_with("}\n"));
        feed.store_again(position);
      }
    }
    feed.files.cut_power(Survivors::nothing);
    ASSERT_EQ(feed.begin_run(), Feed::last - 1) << steps;
  }
}

TEST(ResumeFile, ALogThatIsMovedAwayIsWrittenAnewAndOneThatIsOverwrittenIsRefused) {
  Feed feed;
  feed.run(3);
  feed.files.rename("out.walcat", "backup");
  feed.store(4);
  EXPECT_EQ(feed.begin_run(), 4U);
  feed.files.open("out.walcat", OpenMode::existing)->truncate(10);
  EXPECT_THAT([&] { feed.store(5); }, ThrowsMessage<Error>(HasSubstr("it has changed")));
}

TEST(ResumeFile, DamageToALogIsRefusedUnlessItLooksLikeATornLastLine) {
  Feed good;
  good.run(4);
  const std::string text = good.content();
  const std::size_t last_line = text.rfind('\n', text.size() - 2);
  const auto position_in = [](const std::string& content) -> std::uint64_t {
    Feed feed;
    feed.files.plant("out.walcat", content);
    try {
      return feed.begin_run();
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::refused);
      return 0;
    }
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::string bad = text;
    bad[at] = static_cast<char>(static_cast<unsigned char>(bad[at]) ^ (1U << (at % 8)));
    // Without its newline, a line is part of the last.
    if (at != last_line) {
      EXPECT_EQ(position_in(bad), at < last_line ? 0U : 3U) << bad;
    }
    EXPECT_LT(position_in(text.substr(0, at)), 4U);
  }
}

TEST(ResumeFile, CostsWhatHasChanged) {
  MemoryFiles files;
  ResumeFile file{files, "state", {"state file", 2}};
  constexpr std::uint64_t tables = 3000;
  for (std::uint64_t table = 1; table <= tables; ++table) {
    file.change({{std::to_string(table), std::string(400, 'x')}});
    if (table % 50 == 0) file.store(encode(Feed::point_at(table)));
  }
  const std::uint64_t written = files.bytes_written();
  EXPECT_LT(written, 2 * tables * 400);

  ResumeFile next_run{files, "state", {"state file", 2}};
  EXPECT_EQ(next_run.load([](const nlohmann::json& /*members*/) {})
                .value_or(sink::Stored{})
                .states.size(),
            tables);
  next_run.change({{"1", std::string(400, 'y')}});
  next_run.store(encode(Feed::point_at(tables + 2)));
  EXPECT_LT(files.bytes_written() - written, 600U);
}

TEST(ResumeFile, IsNeverWrittenLargerThanItCanBeRead) {
  MemoryFiles files;
  ResumeFile file{files, "state", {"state file", 2}};
  // JSON takes six bytes for each of these.
  file.change({{"large", std::string((largest_stored_json / 6) + 1, '\1')}});
  EXPECT_THAT([&] { file.store(encode(ResumePoint{})); },
              ThrowsMessage<Error>(HasSubstr("would be larger than 256 MB")));
  EXPECT_FALSE(files.identify("state"));
}

}  // namespace
}  // namespace walcat::test
