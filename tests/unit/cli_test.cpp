#include <regex>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/files.hpp"
#include "support/parsing.hpp"
#include "support/programs.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/cli/choices.hpp"
#include "walcat/cli/command.hpp"
#include "walcat/cli/options.hpp"

namespace walcat::cli {
namespace {

using namespace std::chrono_literals;

TEST(Options, HaveTheOriginalsDefaults) {
  const StreamSettings stream = settings({});
  EXPECT_EQ(stream.fsync_interval, 10s);
  EXPECT_EQ(stream.status_interval, 10s);
  EXPECT_EQ(stream.stall_timeout, 60s);
  EXPECT_TRUE(stream.loop);
}

TEST(Options, ValuesArriveAsTypedAndTheLastOneWins) {
  for (const char* value : {"", "-v", "--", "--start", "[a,b]", "{}", " x ", "\"q\"", "++", "%%"}) {
    EXPECT_EQ(settings({"--file", value}).file, value);
    EXPECT_EQ(settings({"-f", "other", std::string{"--fil="} + value}).file, value);
  }
  EXPECT_EQ(settings({"-s010"}).status_interval, 10s);
}

TEST(Options, PluginOptionsAccumulateAndSplitAtTheFirstEqualsSign) {
  EXPECT_EQ(settings({"-oa", "-o", "b=", "--option=c=d=e", "-oa=2"}).output.options,
            (plugin::Options{{"a"}, {"b", ""}, {"c", "d=e"}, {"a", "2"}}));
}

TEST(Options, OursDoNotChangeWhatAnAbbreviationMeans) {
  const StreamSettings stream = settings({"--stall-timeout=2MIN", "--stat", "3", "--exactly-once"});
  EXPECT_EQ(stream.stall_timeout, 2min);
  EXPECT_EQ(stream.status_interval, 3s);
  EXPECT_EQ(refusal(streaming({"--exactly-once", "--ex"})), "");
}

TEST(Options, OpStaysShortForOptionOnALineThatCouldBeTheOriginals) {
  EXPECT_EQ(settings({"--op=include-xids", "--op", "actions=insert,update"}).output.options,
            (plugin::Options{{"include-xids"}, {"actions", "insert,update"}}));
  EXPECT_THAT(settings({"--op", "Delete, insert"}).output.filter.ops.names(),
              ::testing::ElementsAre("insert", "delete"));
  EXPECT_THAT(refusal(streaming({"--op=insert,updte"})), ::testing::StartsWith("invalid value"));
  EXPECT_THAT(refusal(streaming({"--op=updte", "--format=json"})),
              ::testing::StartsWith("invalid value"));
}

TEST(Options, HelpAndVersionWorkAnywhere) {
  for (const char* word : {"--help", "-?", "--hel", "-v?"}) {
    EXPECT_THAT(std::get<PrintCommand>(parse({"-Ss", word, "--nonsense"})).text,
                ::testing::StartsWith("walcat streams"));
  }
  for (const char* word : {"--version", "-V"}) {
    EXPECT_THAT(std::get<PrintCommand>(parse({"stray", word})).text,
                ::testing::MatchesRegex("walcat [0-9.]+\n"));
  }
}

TEST(Options, ThatCannotWorkAreRefusedWithTheReason) {
  EXPECT_EQ(refusal({"-I", "0/1zzz"}), "could not parse start position \"0/1zzz\"");
  EXPECT_EQ(refusal({"--rotate-size=1G"}), "invalid value \"1G\" for option --rotate-size");
  EXPECT_EQ(refusal(streaming({"--accept-gap=0/1"})),
            "--accept-gap may only be specified with --exactly-once");
  EXPECT_EQ(refusal(streaming({"--rotate-interval=1h", "-f-"})),
            "--rotate-interval needs a file, not standard output");
  for (const char* word : {"--exactly-once", "--stall-timeout=1", "--rotate-size=1"}) {
    EXPECT_THAT(refusal({"-Ss", "--drop-slot", word}),
                ::testing::EndsWith("may only be specified with --start"));
  }
}

TEST(Options, ForSlotCareAreRefusedBeforeConnecting) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"--prune-slots", "--invalidated"}, "needs a pattern"},
      {{"--prune-slots", "-S*", "--retaining=1GB"}, "needs --inactive-for or --invalidated"},
      {{"--prune-slots", "-S[", "--invalidated"}, "invalid value \"[\" for option --slot"},
      {{"--prune-slots", "-S*", "--inactive-for=1w"}, "invalid value \"1w\""},
      {{"--prune-slots", "-S*", "--inactive-for=7"}, "invalid value \"7\""},
      {streaming({"--snapshot", "--create-slot", "--format=json", "--peek"}), "needs --temporary"},
      {{"--list-slots", "-S", " "}, "invalid value"},
      {{"--list-slots", "--drop-slot", "-Ss"}, "--drop-slot cannot be used with --list-slots"},
      {{"--drop-slot", "-Ss", "--dry-run"}, "--dry-run cannot"},
      {streaming({"--dry-run"}), "--dry-run cannot"},
      {streaming({"--force"}), "only be specified with --drop-slot"},
      {streaming({"--peek", "--exactly-once"}), "--exactly-once cannot be used with --peek"},
      {streaming({"--snapshot", "--format=json"}), "--snapshot needs --create-slot"},
      {streaming({"--snapshot", "--create-slot", "--format=wal2json", "-t"}),
       "with --enable-two-phase"},
      {streaming({"--snapshot", "--create-slot"}), "--snapshot needs --format"},
      {streaming({"--temporary"}), "needs --create-slot"},
      {streaming({"--temporary", "--create-slot", "--if-not-exists"}),
       "--if-not-exists cannot be used with --temporary"},
      {{"--check", "--warn-retaining=2GB", "--crit-retaining=1GB"}, "is above"}};
  for (const auto& [words, message] : cases)
    EXPECT_THAT(refusal(words), ::testing::HasSubstr(message));
}

TEST(Options, ForABackfillAreRefusedBeforeConnecting) {
  const auto backfill = [](Words words) {
    words.insert(words.end(), {"--backfill", "--format=json"});
    return streaming(words);
  };
  const std::vector<std::pair<Words, std::string>> cases{
      {streaming({"--backfill", "--exactly-once"}), "needs --format=json"},
      {backfill({}), "needs --exactly-once or --state-file"},
      {backfill({"--exactly-once", "--state-file=x"}),
       "--state-file cannot be used with --exactly-once"},
      {backfill({"--peek", "--state-file=x"}), "--state-file cannot be used with --peek"},
      {backfill({"-fx", "--state-file=x"}), "name the same file"},
      {backfill({"--backfill-rate=0"}), "invalid value"},
      {backfill({"--backfill-rate=1e3"}), "invalid value"},
      {streaming({"--reload-stale"}), "only be specified with --backfill"},
      {streaming({"--state-file=x", "--peek"}), "--state-file cannot be used with --peek"},
      {streaming({"--reload=t"}), "--start cannot be used with --reload"},
      {{"-dx", "-Ss", "--reload=t", "--table=t"}, "--table cannot be used with --reload"},
      {{"-dx", "-Ss", "--reload= "}, "invalid value"},
      {{"-dx", "--reload=t"}, "no slot specified"}};
  for (const auto& [words, message] : cases)
    EXPECT_THAT(refusal(words), ::testing::HasSubstr(message));
}

TEST(Options, ForKafkaAreRefusedBeforeConnecting) {
  const auto to_kafka = [](const std::string& word) {
    return Words{"-Ss", "-dapp", "--start", "--kafka=broker", word};
  };
  const std::vector<std::pair<Words, std::string>> cases{
      {streaming({"--tombstones"}), "--tombstones needs Kafka, not a file"},
      {{"-Ss", "--drop-slot", "--kafka=broker"}, "only be specified with --start"},
      {to_kafka("-fout"), "give one of them"},
      {to_kafka("--kafka= ,"), "invalid value"},
      {to_kafka("--topic={database}"), "invalid value"},
      {to_kafka("--rotate-size=1MB"), "needs a file, not Kafka"}};
  for (const auto& [words, message] : cases)
    EXPECT_THAT(refusal(words), ::testing::HasSubstr(message));
}

TEST(Options, ForACommandAWatchAndLongRunsAreRefusedBeforeConnecting) {
  const auto to_command = [](const std::string& word) {
    return Words{"-Ss", "-dapp", "--start", "--exec=cat", word};
  };
  const std::vector<std::pair<Words, std::string>> cases{
      {to_command("--exec= "), "invalid value"},
      {to_command("-fout"), "give one of them"},
      {to_command("--kafka=broker"), "give one of them"},
      {to_command("--exactly-once"), "cannot undo"},
      {to_command("--rotate-size=1MB"), "not a command"},
      {to_command("--batch-size=0"), "invalid value"},
      {to_command("--batch-size=1.5"), "invalid value"},
      {to_command("--batch-size=2GB"), "invalid value"},
      {streaming({"--batch-size=1"}), "--batch-size needs a command, not a file"},
      {{"-Ss", "--drop-slot", "--exec=cat"}, "only be specified with --start"},
      {{"--watch", "--list-slots"}, "--watch cannot be used with --list-slots"},
      {{"--watch", "--exactly-once"}, "--exactly-once cannot be used with --watch"},
      {streaming({"--format=pretty", "--exactly-once"}),
       "needs --format=raw, json, wal2json or debezium"},
      {streaming({"--password-command=x", "-W"}), "give one of them"},
      {{"-dapp", "--create-publication"}, "exactly one --publication"},
      {{"-dx", "-Ss", "--create-slot", "--create-publication", "--publication=p", "--dry-run"},
       "--dry-run cannot"},
      {{"-dx", "--create-publication", "--publication=p", "--exclude-column=v"},
       "cannot be used with --create-publication alone"},
      {{"--list-slots", "--exclude-slot=prod%"}, "invalid value"},
      {{"--list-slots", "--exclude-slot=a b"}, "invalid value"},
      {{"-Ss", "--drop-slot", "--exclude-slot=s"},
       "--exclude-slot cannot be used with --drop-slot"},
      {{"--list-slots", "--warn-inactive=1h"}, "only be specified with --check"},
      {{"--check", "--warn-inactive=2h", "--crit-inactive=1h"}, "is above"}};
  for (const auto& [words, message] : cases)
    EXPECT_THAT(refusal(words), ::testing::HasSubstr(message));
}

TEST(Options, AMistakeGetsAHintBeforeTheOriginals) {
  const auto hint = [](const Words& words) {
    const std::string all = error_of(words).hint();
    EXPECT_THAT(all, ::testing::EndsWith("Try \"walcat --help\" for more information."));
    return std::string{trim(all.substr(0, all.find("Try")))};
  };
  EXPECT_THAT(hint({"-dapp"}), ::testing::HasSubstr("--watch"));
  EXPECT_THAT(hint({"-dapp", "-Ss", "--start"}), ::testing::HasSubstr("--format=json"));
  EXPECT_EQ(hint({"--wacth"}), "Did you mean --watch?");
  EXPECT_EQ(hint({"-watch"}), "Did you mean --watch?");
  EXPECT_EQ(hint({"--Batch_Size=3"}), "Did you mean --batch-size?");
  EXPECT_EQ(hint({"--list"}), "Did you mean --list-slots?");
  EXPECT_EQ(hint({"--exactly"}), "Did you mean --exactly-once?");
  EXPECT_EQ(hint({"--rotate"}),
            "Did you mean --rotate-size or --rotate-interval or --rotate-keep?");
  for (const char* word : {"--nonsense", "-x", "--file", "--start=1"}) EXPECT_EQ(hint({word}), "");
}

TEST(Options, MetricsAreOnLoopbackUnlessAHostIsGiven) {
  const auto address = [](const std::string& value) {
    return settings({"--metrics-listen", value}).monitoring.metrics_address;
  };
  EXPECT_EQ(address(" 9187\r"), "127.0.0.1:9187");
  EXPECT_EQ(address(":9187"), "127.0.0.1:9187");
  EXPECT_EQ(address("Db-1.example:80"), "db-1.example:80");
  EXPECT_EQ(address("[::1]:80"), "[::1]:80");
  for (const char* bad : {"", "0", "65536", "80s", "+80", "::1:80", "[::1]", "80,a:81", "host"})
    EXPECT_THROW(address(bad), Error) << bad;
}

TEST(Options, EveryFormatThatCanBeChosenIsRegistered) {
  const std::string help = std::get<PrintCommand>(parse({"--help"})).text;
  std::smatch choices;
  ASSERT_TRUE(std::regex_search(help, choices, std::regex{R"(--format=raw\|([\w|]+))"}));
  const std::string names = choices.str(1);
  for (const std::string_view name : split(names, '|'))
    EXPECT_NE(find_format(name), nullptr) << name;
}

TEST(Options, TheShortHelpFitsAScreenAndHasTheOriginalsOptions) {
  const std::string help = std::get<PrintCommand>(parse({"--help"})).text;
  const std::string all = std::get<PrintCommand>(parse({"--help=All"})).text;
  EXPECT_LE(std::ranges::count(help, '\n'), 60);
  for (const std::string_view line : split(help, '\n')) EXPECT_LE(line.size(), 80U) << line;
  Arguments unused;
  for (const Option& option : declare_options(unused)) {
    EXPECT_THAT(all, ::testing::HasSubstr(std::string{option.text}));
    EXPECT_EQ(contains(help, option.text), option.is_original || option.use.is_common);
  }
  EXPECT_THAT(refusal({"--help=some"}), ::testing::StartsWith("invalid value"));
}

TEST(Options, ToStandsForAWholeFeed) {
  const auto copy = [](const std::string& value, const Words& extra = {}) {
    Words words{"-dx", "-Ss", "--publication=p", "--to=" + value};
    words.insert(words.end(), extra.begin(), extra.end());
    return words;
  };
  const StreamSettings stream = stream_of(copy(" FILE: a:b.jsonl\r"));
  EXPECT_EQ(stream.file, "a:b.jsonl");
  EXPECT_EQ(stream.output.format, "json");
  EXPECT_TRUE(stream.exactly_once && stream.backfill.is_on && stream.backfill.reloads_stale);
  EXPECT_EQ(stream_of(copy("file:///a")).file, "/a");
  EXPECT_EQ(stream_of(copy("file:a", {"--format=debezium"})).output.format, "debezium");
  for (const char* value : {"kafka:h:1,i:2", "Kafka://h:1,i:2/"})
    EXPECT_EQ(stream_of(copy(value)).kafka.value_or(sink::kafka::Settings{}).brokers, "h:1,i:2");

  for (const char* value : {"", "a", "file:", "file:-", "file://a", "file:~/a", "kafka:", "s3:a"})
    EXPECT_THAT(refusal(copy(value)), ::testing::StartsWith("invalid value")) << value;
  for (const char* value : {"mysql://me:hunter2@h/db", "host=h password=hunter2"})
    EXPECT_THAT(refusal(copy(value)), ::testing::Not(::testing::HasSubstr("hunter2")));
  const std::vector<std::pair<Words, std::string>> cases{
      {{"-dx", "-Ss", "--to=file:a"}, "--to needs --publication"},
      {copy("file:a", {"--format=wal2json"}), "--to needs --format=json or debezium"},
      {copy("file:a", {"-fb"}), "give one of them"},
      {copy("file:a", {"--topic=t"}), "--topic needs Kafka, not a file"},
      {copy("file:a", {"--temporary"}), "--to cannot be used with --temporary"},
      {copy("file:a", {"--drop-slot", "--dry-run"}), "--dry-run cannot"},
      {copy("file:a", {"--check", "--force"}), "--force may only"}};
  for (const auto& [words, message] : cases)
    EXPECT_THAT(refusal(words), ::testing::HasSubstr(message));
}

TEST(Options, AnotherActionCanBeAddedToACommandWithTo) {
  const auto with = [](const Words& extra) {
    Words words{"-dx",
                "-Ss",
                "--publication=p",
                "--to=file:a",
                "--backfill-rate=5",
                "--snapshot",
                "--reload-stale",
                "--drain",
                "--rotate-size=1GB",
                "--create-publication"};
    words.insert(words.end(), extra.begin(), extra.end());
    return words;
  };
  for (const char* action : {"--check", "--list-slots", "--drop-slot", "--reload=t", "--watch"})
    EXPECT_EQ(refusal(with({action})), "accepted") << action;
  const StreamSettings peek = stream_of(with({"--peek", "--stall-timeout=0", "--format=pretty"}));
  EXPECT_EQ(peek.file, "-");
  EXPECT_EQ(peek.stall_timeout, 0s);
  EXPECT_EQ(peek.output.format, "pretty");
}

TEST(Options, AValueThatSwitchesAnOptionOffIsAcceptedAnywhere) {
  for (const Words& words : {streaming({"--accept-gap=0/0"}), streaming({"-f-", "--rotate-size=0"}),
                             streaming({"-f-", "--rotate-interval=0s"}), Words{"--watch", "-I0/0"},
                             Words{"-dx", "-Ss", "--create-slot", "--jobs=0"}})
    EXPECT_EQ(refusal(words), "accepted") << words.back();
}

TEST(Options, PeekAndDrainImplyStartButOnlyAPeekImpliesAnOutput) {
  EXPECT_EQ(stream_of({"-dx", "-Ss", "--peek"}).file, "-");
  EXPECT_EQ(stream_of({"-dx", "-Ss", "--peek", "--publication=p"}).output.format, "json");
  EXPECT_TRUE(stream_of({"-dx", "-Ss", "--peek", "--publication=p", "-f-"}).output.is_raw());
  EXPECT_TRUE(stream_of({"-dx", "-Ss", "--drain", "-fout"}).drain);
  EXPECT_EQ(refusal({"-dx", "-Ss", "--drain"}), "no target file specified");
}

TEST(Options, RotateKeepTakesACountOrATime) {
  const auto kept = [](const std::string& value) {
    return settings({"--rotate-size=1MB", "--rotate-keep", value}).rotation.retention;
  };
  EXPECT_EQ(kept(" 7\r").files, 7U);
  EXPECT_EQ(kept("7").age, 0s);
  EXPECT_EQ(kept("1.5 H").age, 90min);
  for (const char* bad : {"", "0", "0s", "-1", "1.5", "7w", "1GB", "99999999999"})
    EXPECT_THROW(kept(bad), Error) << bad;
  EXPECT_THAT(refusal(streaming({"--rotate-keep=1"})), ::testing::HasSubstr("with --rotate-size"));
}

TEST(Options, OnlyWhatARunDoesDecidesWhetherItIsPlain) {
  for (const char* word : {"--progress", "--log-format=json", "--stall-timeout=1", "--jobs=2",
                           "--metrics-listen=1", "--rotate-size=1", "--password-command=x"})
    EXPECT_TRUE(settings({word}).is_plain_run()) << word;
  for (const char* word : {"--format=json", "--table=t", "--exactly-once", "--state-file=x"})
    EXPECT_FALSE(settings({word}).is_plain_run()) << word;
}

TEST(Options, AreAllInTheManual) {
  const std::string help = std::get<PrintCommand>(parse({"--help=all"})).text;
  const std::string manual = test::read_file(test::source_dir() + "/docs/reference/options.md");
  const std::regex option{"--[a-z-]+"};
  int seen = 0;
  for (std::sregex_iterator at{help.begin(), help.end(), option}, end; at != end; ++at, ++seen) {
    EXPECT_NE(manual.find("`" + at->str()), std::string::npos) << at->str();
  }
  EXPECT_GE(seen, 30);
}

}  // namespace
}  // namespace walcat::cli
