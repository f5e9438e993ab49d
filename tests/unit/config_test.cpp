#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/files.hpp"
#include "support/parsing.hpp"
#include "support/process.hpp"
#include "support/programs.hpp"

namespace walcat::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Config : public ::testing::Test {
 protected:
  std::string option_for(const std::string& text, const std::string& name = "conf") const {
    test::write_file(folder / name, text);
    return "--config=" + folder / name;
  }
  std::string command_in(const std::string& line) const {
    const auto exec = stream_of({"-dx", "-Ss", "--start", option_for(line)}).exec;
    return exec ? exec->command : "";
  }
  /// Without the folder.
  std::string fault_in(const std::string& text) const {
    const std::string message = refusal(streaming({option_for(text)}));
    return message.starts_with(folder.path()) ? message.substr(folder.path().size() + 1) : message;
  }

  test::TempDir folder;
};

TEST_F(Config, GivesTheSameHoweverItIsSaved) {
  for (const char* text :
       {"dbname = host=h dbname=app\nslot = s\nstart\nformat = json\ntable = a,b\ntable = [cd]*\n",
        "\xEF\xBB\xBF"
        "dbname=host=h dbname=app\r\n\r\nslot=s\r\nstart=true\r\nformat=json\r\ntable=a,b\r\n"
        "table=[cd]*",
        "dbname=host=h dbname=app\rslot=s\rstart\rformat=json\rtable=a,b\rtable=[cd]*\r",
        "# one\n; two\n\tDBNAME = \"host=h dbname=app\"  # it's three\n--slot='s'\nStart = Yes #\n"
        "no_loop = off\nformat = \"JSON\"\ntable = [\"a,b\", '[cd]*']\n"}) {
    SCOPED_TRACE(text);
    const auto command = std::get<ServerCommand>(parse({option_for(text)}));
    EXPECT_EQ(command.connection.database, "host=h dbname=app");
    EXPECT_EQ(std::get<SlotAction>(command.action).slot, "s");
    const StreamSettings stream = stream_of({option_for(text)});
    EXPECT_TRUE(stream.loop);
    EXPECT_THAT(describe_options(stream.output),
                ElementsAre("--format=json", "--table=[cd]*", "--table=a,b"));
  }
}

TEST_F(Config, KeepsACommandAsItIsTyped) {
  for (const std::string command :
       {"curl -H 'X: a, b # c' http://h/#top", R"("/my tools/run" --now)", R"(echo "a" \# $#)",
        "[ -e go ] && cat", "x", "echo it's", R"(tr -d '\n'; echo "\"#")"}) {
    EXPECT_EQ(command_in("exec = " + command), command);
  }
  EXPECT_EQ(command_in(R"(exec = '"a" "b" # c' # d)"), R"("a" "b" # c)");
}

TEST_F(Config, TheCommandLineAndALaterFileWinButExclusionsAddUp) {
  const std::string first = option_for(
      "file = a\nformat = json\ntable = a\nexclude-column = secret\noption = x=1\nno-loop\n"
      "status-interval = 3\n",
      "first");
  const std::string second = option_for("no-loop = false\nstatus-interval = 4\n", "second");
  const StreamSettings stream =
      settings({"--table=b", first, second, "--exclude-column=other", "-ox=2"});
  EXPECT_EQ(stream.file, "out");
  EXPECT_TRUE(stream.loop);
  EXPECT_EQ(stream.status_interval, std::chrono::seconds{4});
  EXPECT_THAT(describe_options(stream.output),
              ElementsAre("--exclude-column=other", "--exclude-column=secret", "--format=json",
                          "--table=b", "x=1", "x=2"));
}

TEST_F(Config, AnotherOutputOrAWatchLeavesAFeedsOwnOutputAndSlotAlone) {
  const std::string feed = option_for(
      "dbname = app\nslot = s\nstart\nformat = json\nexclude-column = v\nexec = x\nbatch-size = 5");
  EXPECT_FALSE(stream_of({feed, "-f-"}).exec);
  EXPECT_NE(std::get<SlotAction>(std::get<ServerCommand>(parse({feed, "--watch"})).action).slot,
            "s");
  const StreamSettings watch = stream_of({feed, "--watch"});
  EXPECT_EQ(watch.file, "-");
  EXPECT_THAT(describe_options(watch.output), ElementsAre("--exclude-column=v", "--format=pretty"));
  EXPECT_THAT(error_of({feed, "--exactly-once", "-F0"}).hint(),
              HasSubstr("from --config count too"));
}

TEST_F(Config, EachActionTakesFromAFeedsFileWhatAppliesToIt) {
  for (const char* output :
       {"to = file:out\nformat = debezium\nrotate-size = 1GB",
        "start\ncreate-slot\nif-not-exists\nsnapshot\nformat = json\nfile = out\nexactly-once",
        "drain\nbackfill\nformat = json\nstate-file = state\nexec = x\nbatch-size = 5",
        "format = json\nkafka = h\ntopic = t\nexactly-once\nbackfill\nenable-failover"}) {
    SCOPED_TRACE(output);
    const std::string feed = option_for(
        "dbname = app\nslot = s\npublication = p\nexclude-column = v\nmetrics-listen = 1\n"
        "warn-retaining = 1kB\nif-exists\n" +
        std::string{output});
    const auto action = [&](const Words& words) {
      return std::get<ServerCommand>(parse(words)).action;
    };

    const auto check = std::get<cli::CheckAction>(action({feed, "--check"})).settings;
    EXPECT_EQ(check.slot, "s");
    EXPECT_THAT(check.publications, ElementsAre("p"));
    EXPECT_EQ(check.warn_retaining, 1024U);
    EXPECT_TRUE(check.copying.backfill || check.copying.snapshot);
    EXPECT_FALSE(check.json);
    EXPECT_EQ(check.state_file, "");
    EXPECT_TRUE(
        std::get<cli::CheckAction>(action({feed, "--check", "--format=json"})).settings.json);
    EXPECT_EQ(std::get<slots::ListSettings>(action({feed, "--list-slots"})).state_file, "");
    EXPECT_EQ(std::get<ReloadAction>(action({feed, "--reload=t"})).slot, "s");
    EXPECT_TRUE(std::get<DropAction>(action({feed, "--drop-slot"})).settings.if_exists);

    EXPECT_FALSE(std::get<SlotAction>(action({feed, "--peek"})).create);
    const StreamSettings peek = stream_of({feed, "--peek"});
    EXPECT_EQ(peek.file, "-");
    EXPECT_TRUE(peek.output.filter.names_columns());
    EXPECT_FALSE(peek.kafka || peek.exec || peek.backfill.is_on || peek.output.is_raw());
    EXPECT_EQ(peek.monitoring.metrics_address, "");
  }
}

TEST_F(Config, APeekNeverUsesTheOutputOfAnOptionsFile) {
  for (const char* output :
       {"file = out\nrotate-size = 1\nrotate-keep = 1", "exec = x", "kafka = h"}) {
    const std::string feed = option_for(
        "dbname = app\nslot = s\nstart\nformat = json\ntransactions\n" + std::string{output});
    const StreamSettings peek = stream_of({feed, "--peek"});
    EXPECT_EQ(peek.file, "-");
    EXPECT_FALSE(peek.exec || peek.kafka || peek.rotation || peek.rotation.retention);
    EXPECT_TRUE(peek.output.transactions);
    EXPECT_EQ(stream_of({feed, "--peek", "--format=pretty", "-fmine"}).file, "mine");
  }
}

TEST_F(Config, AFileWithToKeepsItsSlotForItsDestination) {
  const std::string feed = option_for("dbname = app\nslot = s\npublication = p\nto = file:out");
  EXPECT_THAT(refusal({feed, "--drain", "-f-"}), HasSubstr("give one of them"));
  EXPECT_THAT(refusal({feed, "--prune-slots", "--invalidated"}), HasSubstr("needs a pattern"));
  EXPECT_EQ(stream_of({feed, "--peek", "-fmine"}).output.format, "json");
  EXPECT_EQ(stream_of({feed, "--to=file:other"}).file, "other");
  const auto action = [](const Words& words) {
    return std::get<ServerCommand>(parse(words)).action;
  };
  EXPECT_TRUE(
      std::get<PublicationAction>(action({feed, "--create-publication", "--dry-run"})).dry_run);
  EXPECT_FALSE(std::get<SlotAction>(action({feed, "--create-slot"})).stream);
  EXPECT_TRUE(stream_of({feed, "--create-slot", "--start"}).keeps_copy);
}

TEST_F(Config, ASafeguardOrAContradictionIsNeverPassedOver) {
  const auto refusal_of = [&](const std::string& text, const std::string& action) {
    return refusal({"-dx", "-Ss", option_for(text), action});
  };
  EXPECT_THAT(refusal_of("dry-run", "--drop-slot"), HasSubstr("--dry-run cannot"));
  EXPECT_THAT(refusal_of("dry-run\nfile = a", "--start"), HasSubstr("--dry-run cannot"));
  EXPECT_THAT(refusal_of("exclude-slot = s", "--drop-slot"), HasSubstr("--exclude-slot cannot"));
  EXPECT_THAT(refusal_of("start\nfile = a\ndrop-slot", "-v"),
              HasSubstr("together with --drop-slot"));
  EXPECT_THAT(refusal_of("peek\nexactly-once", "-v"), HasSubstr("--exactly-once cannot"));
  EXPECT_THAT(refusal_of("start\nfile = a\nexactly-once", "--exec=x"), HasSubstr("cannot undo"));
  EXPECT_EQ(refusal_of("drop-slot\nfile = a", "--start"), "accepted");
  EXPECT_THAT(refusal({"-dx", "-Ss", "--create-slot", "--table=t"}), HasSubstr("does not keep"));
}

TEST_F(Config, SaysHowItsOwnFaultsAreReported) {
  const test::Outcome outcome = test::run(
      {test::walcat_program(), option_for("chek\ncheck\nlog-format = json\nformat = json")});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out, HasSubstr(R"("status":"unknown")"));
  EXPECT_THAT(outcome.err, HasSubstr(R"("level":"error")"));
}

TEST_F(Config, AFaultIsNamedWithItsLine) {
  EXPECT_EQ(fault_in("# note\r\n\r\nfromat = json\r\n"), "conf:3: unknown option \"fromat\"");
  EXPECT_EQ(error_of({option_for("fromat = json")}).hint(), "Did you mean format?");
  EXPECT_EQ(fault_in("d = x"), "conf:1: unknown option \"d\"");
  EXPECT_EQ(fault_in("\nformat = xml"), "conf:2: invalid value \"xml\" for option --format");
  EXPECT_EQ(fault_in("table"), "conf:1: option \"table\" needs a value");
  EXPECT_EQ(fault_in("table ="), "conf:1: invalid value \"\" for option --table");
  EXPECT_EQ(fault_in("drain = maybe"), "conf:1: option \"drain\" takes only true or false");
  EXPECT_EQ(fault_in("config = other"), "conf:1: \"config\" works only on the command line");
  EXPECT_EQ(fault_in("[walcat]"), "conf:1: an options file has no sections");
  EXPECT_THAT(fault_in("exclude-column =\u00A0secret"), HasSubstr("no-break space"));
  EXPECT_EQ(fault_in("exec = ['jq', '.']"), "conf:1: option \"exec\" takes one value, not a list");
  EXPECT_THAT(fault_in("exclude-column = [v, ssn]"), HasSubstr("may be a list"));
  EXPECT_THAT(fault_in("exclude-column = ssn ; private"), HasSubstr("may begin a comment"));
  EXPECT_THAT(fault_in(R"(exec = "printf a\tb")"), HasSubstr("a backslash in double quotes"));
  EXPECT_EQ(fault_in("host = 'a"), "conf:1: the value's quote is not closed");
  EXPECT_THAT(fault_in(R"(table = "A"."B")"), HasSubstr("both around it and inside it"));
  EXPECT_THAT(fault_in("exec = a \\\n b"), HasSubstr("cannot be continued"));
  EXPECT_THAT(fault_in("table = ['a',\n'b']"), HasSubstr("does not end in this line"));
  EXPECT_THAT(fault_in("h:5432:app:me:hunter2"), ::testing::Not(HasSubstr("hunter2")));
}

TEST_F(Config, AFileThatCannotBeReadIsRefusedUnlessHelpIsAskedFor) {
  EXPECT_THAT(fault_in(std::string("\xFF\xFEs\0l\0", 6)), HasSubstr("has NUL bytes"));
  EXPECT_THAT(refusal({"--config=/dev/zero"}), HasSubstr("larger than 1 MB"));
  EXPECT_THAT(refusal({"--config", folder.path()}), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal({"--config", folder / "none"}), HasSubstr("No such file"));
  EXPECT_EQ(refusal({"--config", folder / "none", "--help"}), "accepted");
}

}  // namespace
}  // namespace walcat::cli
