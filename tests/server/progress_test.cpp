#include "support/fixture.hpp"
#include "support/proxy.hpp"
#include "support/terminal.hpp"

namespace walcat::test {
namespace {

using ::testing::ContainsRegex;

class Progress : public ServerTest {
 protected:
  Progress() { create_slots("test_decoding"); }

  std::string shown_by(const Words& command, bool data_too = false) {
    const Terminal terminal;
    const Outcome outcome =
        test::run(command, terminal.as_stderr(launch(data_too ? terminal.fd() : -1)));
    EXPECT_EQ(outcome.status, 0);
    return terminal.shown(std::string::npos, 200ms);
  }
};

TEST_F(Progress, IsOnByDefaultOnlyForADrainOrASnapshotThatGoesElsewhere) {
  insert(3);
  EXPECT_EQ(shown_by(stream({"--peek"})), "");
  EXPECT_THAT(shown_by(stream({"--drain"})),
              ContainsRegex("walcat: 3 rows, [0-9]+ B in [0-9]+s\r\n$"));
  EXPECT_THAT(
      shown_by(stream({"-Snew", "--create-slot", "--snapshot", "--format=json"}) + until_now()),
      HasSubstr("walcat: 3 rows"));
  insert(1);
  EXPECT_THAT(shown_by(stream_to("-", {"--drain"}), true),
              AllOf(HasSubstr("INSERT"), Not(HasSubstr("row"))));
  EXPECT_EQ(shown_by(stream({"--drain", "--no-progress"})), "");
  EXPECT_EQ(shown_by(stream({"--drain", "--log-format=json"})), "");
  EXPECT_EQ(shown_by(Words{"sh", "-c", R"("$@" | cat)", "sh"} + stream_to("-", {"--drain"})), "");
  EXPECT_EQ(run(stream({"--drain"})), silent_success);
}

TEST_F(Progress, IsLoggedWhereItCannotBeDrawn) {
  insert(3);
  EXPECT_THAT(run(stream({"--drain", "--progress"})).err, StartsWith("walcat: 3 rows, "));
}

TEST_F(Progress, FitsANarrowTerminalAndMakesWayForMessages) {
  for (int batch = 0; batch < 10; ++batch) insert(1000);
  Proxy proxy{db.host()};
  proxy.hold_after(400'000);
  const Terminal terminal{20};
  const Process client{stream({"--progress", "-h", proxy.host()}), terminal.as_stderr(launch())};
  std::string shown;
  const auto await_shown = [&](std::string_view text) {
    await([&] { return contains(shown += terminal.shown(4096, 50ms), text); });
  };
  await_shown("% ");
  proxy.cut();
  await_shown("\033[Kdisconnected");
  EXPECT_THAT(shown, HasSubstr("\r\033[Kwalcat: error: "));
  for (const std::string_view line : split(shown, '\r')) {
    if (contains(line, "walcat: ") || contains(line, "\n")) continue;
    EXPECT_LT(line.size(), line.starts_with('\033') ? 23U : 20U) << line;
  }
}

}  // namespace
}  // namespace walcat::test
