// Both parsers get the same words. No server listens, so a valid command ends in a connection
// error, which names the socket and so shows how -h and -p were read.
#include <random>
#include <regex>

#include "support/fixture.hpp"

namespace walcat::test {
namespace {

Words long_options() {
  return {"file",
          "fsync-interval",
          "no-loop",
          "enable-failover",
          "enable-two-phase",
          "two-phase",
          "verbose",
          "dbname",
          "host",
          "port",
          "username",
          "no-password",
          "password",
          "startpos",
          "endpos",
          "option",
          "plugin",
          "status-interval",
          "slot",
          "create-slot",
          "start",
          "drop-slot",
          "if-not-exists"};
}

class CommandLine : public ::testing::Test {
 protected:
  CommandLine() {
    std::filesystem::create_directories(folder / "ours");
    std::filesystem::create_directories(folder / "theirs");
    std::filesystem::create_symlink(walcat_program(), folder / "ours/pg_recvlogical");
    std::filesystem::create_symlink(original_program(), folder / "theirs/pg_recvlogical");
  }

  Outcome outcome_of(const std::string& whose, const Words& words) const {
    const std::string program = folder / (whose + "/pg_recvlogical");
    Outcome outcome = run(Words{program} + words, {.environment = {{"PGHOST", folder.path()}}});
    if (const auto at = outcome.err.find(program); at != std::string::npos) {
      outcome.err.replace(at, program.size(), "PROGRAM");
    }
    return outcome;
  }

  /// Returns the first line that both said.
  std::string compare(const Words& words) const {
    const Outcome ours = outcome_of("ours", words);
    EXPECT_EQ(ours, outcome_of("theirs", words)) << ::testing::PrintToString(words);
    return ours.err.substr(0, ours.err.find('\n'));
  }

  TempDir folder;
};

TEST_F(CommandLine, EveryPrefixOfEveryLongOptionMeansWhatItDid) {
  for (const std::string& name : long_options()) {
    for (std::size_t size = 1; size <= name.size(); ++size) {
      const std::string word = fmt::format("--{}", name.substr(0, size));
      compare({"-Sx", "-dx", word});
      compare({"-Sx", "-dx", "--create-slot", word + "=/7"});
    }
  }
}

TEST_F(CommandLine, OurOwnOptionsAreUnknownWhenAbbreviated) {
  for (const char* word : {"--exactly", "--ex", "--stall", "--rotate-s=1", "--a"}) {
    EXPECT_THAT(compare({word}), HasSubstr("unrecognized option"));
  }
}

TEST_F(CommandLine, RandomLinesAreReadAsTheOriginalReadsThem) {
  std::mt19937 random{static_cast<unsigned>(setting("WALCAT_SEED", 1))};
  const auto pick = [&](const Words& words) { return words[random() % words.size()]; };
  // No value is a host name or an address, so nothing but a Unix socket is ever tried.
  const Words values{"",    "0",   "010",   "-1", " 7 ", "5s", "2147483", "2147484", "0/0",
                     "a/B", "1/2", "[a,b]", "--", "-",   "-v", "--start", "{}",      "x y"};
  const Words hosts{"", "/a", "/[a,b]", "/--"};
  const Words letters{"E", "f", "F", "d", "p", "U", "I", "o", "P", "s", "S"};
  const Words flags{"-n", "-t", "-v", "-w", "-W", "-nvw", "-x", "--", "stray", "--nope"};
  const Words useful{"-Ss", "-dapp", "--start", "-f-", "--create", "--drop"};

  int connected = 0;
  const int lines = setting("WALCAT_COMMAND_LINES", 500);
  for (int line = 0; line < lines; ++line) {
    Words words = random() % 4 != 0 ? Words{"-Ss", "-dapp", "--start", "-f-"} : Words{};
    for (auto more = random() % 5; more > 0; --more) {
      std::string name = pick(long_options());
      if (random() % 3 == 0) name.resize(1 + (random() % name.size()));
      const std::string value = pick(name.starts_with('h') ? hosts : values);
      const std::vector<Words> forms{{fmt::format("--{}={}", name, value)},
                                     {fmt::format("--{}", name), value},
                                     {fmt::format("-{}", pick(letters)), pick(values)},
                                     {fmt::format("-n{}{}", pick(letters), pick(values))},
                                     {"-h", pick(hosts)},
                                     {pick(flags)},
                                     {pick(useful)}};
      words = words + forms[random() % forms.size()];
    }
    connected += contains(compare(words), "connection to server") ? 1 : 0;
  }
  EXPECT_GT(connected, lines / 5) << "too few of the lines are valid";
}

TEST_F(CommandLine, ColoursAreTheOriginals) {
  for (const Environment& environment :
       {Environment{{"PG_COLOR", "always"}}, Environment{{"PG_COLOR", "auto"}},
        Environment{{"PG_COLOR", "always"}, {"PG_COLORS", "error=32:note=04:nonsense"}}}) {
    EXPECT_EQ(run({folder / "ours/pg_recvlogical"}, {.environment = environment}),
              run({folder / "theirs/pg_recvlogical"}, {.environment = environment}));
  }
}

}  // namespace
}  // namespace walcat::test
