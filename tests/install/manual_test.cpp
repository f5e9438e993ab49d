// The man page and the completions, each in the program that reads it.
#include <regex>

#include "support/fixture.hpp"

namespace walcat::test {
namespace {

std::string made(const std::string& name) { return binary_dir() + "/manual/" + name; }

void expect_every_option_in(const std::string& text) {
  const std::string help = must_run({walcat_program(), "--help=all"});
  const std::regex option{"--[a-z-]+"};
  int seen = 0;
  for (std::sregex_iterator at{help.begin(), help.end(), option}, end; at != end; ++at, ++seen)
    EXPECT_TRUE(contains(text, at->str())) << at->str();
  EXPECT_GE(seen, 60);
}

TEST(Manual, TheManPageIsValidAndHasEveryOption) {
  EXPECT_EQ(run({"mandoc", "-Tlint", "-Wwarning", made("walcat.1")}), silent_success);
  expect_every_option_in(
      std::regex_replace(must_run({"mandoc", "-Tascii", made("walcat.1")}), std::regex{".\b"}, ""));
}

TEST(Manual, BashCompletesOptionsAndChoices) {
  const auto complete = [](const Words& words) {
    return must_run(
        Words{
            "bash", "-c",
            R"(source "$0"; COMP_WORDS=(walcat "$@") COMP_CWORD=$#; _walcat; echo "${COMPREPLY[*]}")",
            made("walcat.bash")} +
        words);
  };
  expect_every_option_in(complete({"--"}));
  EXPECT_EQ(complete({"--format", "=", "w"}), "wal2json\n");
  EXPECT_EQ(complete({"--log-format", "="}), "text json\n");
  EXPECT_EQ(complete({"-S", ""}), "\n");
  EXPECT_EQ(complete({"-nvf", ""}), complete({"-f", ""}));
  EXPECT_EQ(complete({"-d", "dbname", "="}), "\n");
}

TEST(Manual, FishCompletesOptionsAndChoices) {
  const TempDir home;
  const auto complete = [&](const std::string& line) {
    return must_run(
        {"fish", "-N", "-c", "source $argv[1]; complete -C $argv[2]", made("walcat.fish"), line},
        {.environment = {{"HOME", home.path()}}});
  };
  expect_every_option_in(complete("walcat --"));
  EXPECT_THAT(complete("walcat --format=w"), StartsWith("--format=wal2json"));
}

TEST(Manual, ZshCompletesOptionsAndChoices) {
  // It completes only at a terminal.
  constexpr const char* typist = R"(
    zmodload zsh/zpty; zpty shell zsh -fi
    zpty -w shell "fpath=($0 \$fpath); autoload compinit; compinit -uD; walcat() { print -r \"<\$*>\" }"
    zpty -w shell $'walcat --exactly-o\t--format=w\t--metrics-l\t1'
    zpty -r shell seen '*<--*>*'; print -r -- $seen)";
  EXPECT_THAT(must_run({"zsh", "-fc", typist, made("")}),
              HasSubstr("<--exactly-once --format=wal2json --metrics-listen=1>"));
  expect_every_option_in(read_file(made("_walcat")));
}

}  // namespace
}  // namespace walcat::test
