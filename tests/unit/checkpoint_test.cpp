#include "walcat/sink/file/checkpoint.hpp"

#include <regex>

#include <gtest/gtest.h>

#include "support/files.hpp"
#include "support/programs.hpp"
#include "unit/memory_files.hpp"
#include "walcat/cli/output_settings.hpp"

namespace walcat::sink {
namespace {

Checkpoint sample() {
  return {.point = {.at = {.cluster = "7723273784400848593",
                           .timeline = 2,
                           .on_standby = true,
                           .position = Lsn{0x16B374D848}},
                    .plugin = "wal2json"},
          .slot = "orders",
          .options = cli::describe_options(
              {.options = {{"pretty-print"}, {"add-tables", "\"caf\xe9\".100%"}}}),
          .file = {.inode = 9978007, .birth = 1798217342577915569},
          .offset = 5'000'000'000,
          .content_crc = 4000000000,
          .tail_crc = 17};
}

std::string version_1() {
  return test::read_file(test::source_dir() + "/tests/data/checkpoint-v1.json");
}

std::optional<Checkpoint> load(const std::string& text) {
  test::MemoryFiles files;
  files.plant("out.walcat", text);
  ResumeFile file = checkpoint_file(files, "out");
  SourceStates states;
  return load_checkpoint(file, states);
}

// The fixture stands for files that users have. It must never change.
TEST(Checkpoint, Version1OpensWhole) { EXPECT_EQ(load(version_1()), sample()); }

TEST(Checkpoint, IsWrittenAsVersion1) {
  test::MemoryFiles files;
  ResumeFile file = checkpoint_file(files, "out");
  store_checkpoint(file, sample());
  EXPECT_EQ(files.content("out.walcat"), version_1());
}

TEST(Checkpoint, SurvivesAnEditorThatChangesOnlyWhiteSpace) {
  EXPECT_EQ(load("\xEF\xBB\xBF" + std::regex_replace(version_1(), std::regex{"\n"}, " \r\n\r\n")),
            sample());
}

TEST(Checkpoint, NoFlippedBitOrLostEndGoesUnnoticed) {
  const auto misread = [](const std::string& text) {
    try {
      return load(text) != sample();
    } catch (const Error& error) {
      return error.kind() != ErrorKind::refused;
    }
  };
  const std::string good = version_1();
  ASSERT_GT(good.size(), 200U);
  for (std::size_t at = 0; at < good.size(); ++at) {
    EXPECT_FALSE(misread(good.substr(0, at))) << at;
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string bad = good;
      bad[at] = static_cast<char>(static_cast<unsigned char>(bad[at]) ^ (1U << bit));
      EXPECT_FALSE(misread(bad)) << bad;
    }
  }
}

}  // namespace
}  // namespace walcat::sink
