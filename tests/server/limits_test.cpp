#include "support/fixture.hpp"

namespace walcat::test {
namespace {

using Limits = ServerTest;

TEST_F(Limits, StoredJsonThatIsNestedWithoutEndCountsAsDamagedAtOnce) {
  db.create_slot("s", "pgoutput");
  constexpr std::size_t depth = 10'000'000;
  const std::string state = file + ".walcat";
  write_file(state, R"({"version":1,"checksum":1,"servers":)" + std::string(depth, '[') +
                        std::string(depth, ']') + "}");
  const Words feed = stream({"--publication=p", "--format=json", "--no-loop"});
  const std::vector<std::pair<Words, int>> cases{
      {feed + Words{"--exactly-once"}, 1},
      {feed + Words{"-f-", "--backfill", "--state-file", state}, 1},
      {walcat({"--list-slots", "--state-file", state}), 0}};
  for (const auto& [command, status] : cases) {
    Process client{command, launch()};
    EXPECT_THAT(client.wait(), exits(status, "is damaged"));
    EXPECT_LT(client.user_seconds(), 1);
  }
}

}  // namespace
}  // namespace walcat::test
