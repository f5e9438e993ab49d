#include "support/fixture.hpp"

namespace walcat::test {
namespace {

TEST(Install, PutsTheDropInNameInAFolderOfItsOwn) {
  const TempDir prefix;
  must_run({"cmake", "--install", binary_dir(), "--prefix", prefix.path()});
  EXPECT_THAT(must_run({prefix / "bin/walcat", "--version"}),
              ::testing::MatchesRegex("walcat [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  EXPECT_THAT(must_run({prefix / "libexec/walcat/pg_recvlogical", "--version"}),
              StartsWith("pg_recvlogical (PostgreSQL) 18 (walcat "));
  EXPECT_FALSE(std::filesystem::exists(prefix / "bin/pg_recvlogical"));
}

}  // namespace
}  // namespace walcat::test
