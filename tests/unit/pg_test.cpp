#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/files.hpp"
#include "walcat/pg/client/parameters.hpp"
#include "walcat/pg/replication/commands.hpp"
#include "walcat/pg/replication/system.hpp"

namespace walcat::pg {
namespace {

using ::testing::Contains;
using ::testing::Key;
using ::testing::Not;

TEST(Commands, CreateSlotFollowsTheServersGrammar) {
  const auto suffix = [](int version) {
    const std::string head = R"(CREATE_REPLICATION_SLOT "s" LOGICAL "p")";
    const std::string command =
        create_slot_command("s", {.plugin = "p", .two_phase = true, .failover = true}, version);
    return command.starts_with(head) ? command.substr(head.size()) : command;
  };
  EXPECT_EQ(suffix(90400), "");
  EXPECT_EQ(suffix(90624), "");
  EXPECT_EQ(suffix(100000), " NOEXPORT_SNAPSHOT");
  EXPECT_EQ(suffix(140012), " NOEXPORT_SNAPSHOT");
  EXPECT_EQ(suffix(150000), " ( TWO_PHASE, SNAPSHOT 'nothing')");
  EXPECT_EQ(suffix(170000), " ( FAILOVER, TWO_PHASE, SNAPSHOT 'nothing')");
}

TEST(Commands, QuoteEverythingThatTheUserTyped) {
  EXPECT_EQ(start_replication_command("a\"b", Lsn{0x1000000AB},
                                      {{"n\"'", "v\"'\\"}, {"bare"}, {"empty", ""}}),
            R"(START_REPLICATION SLOT "a""b" LOGICAL 1/AB ("n""'" 'v"''\', "bare", "empty" ''))");
}

TEST(TimelineHistory, GivesWhereEachAncestorEnded) {
  EXPECT_EQ(parse_timeline_history("1\t0/3000000\tno target\r\n\n# note\n3\tA/10\tat \"x y\"\n"),
            (SwitchPoints{{1, Lsn{0x3000000}}, {3, Lsn{0xA00000010}}}));
}

TEST(Conninfo, NoticesASilentNetworkUnlessTheUserHasOtherIdeas) {
  const auto parameters = [](const char* database) {
    return make_conninfo({.database = database}, "walcat").keywords;
  };
  EXPECT_THAT(parameters("app"), Contains(Key("tcp_user_timeout")));
  EXPECT_THAT(parameters("tcp_user_timeout=0"), Not(Contains(Key("tcp_user_timeout"))));

  const test::TempDir folder;
  test::write_file(folder / "services", "[patient]\nkeepalives_idle=600\n");
  ::setenv("PGSERVICEFILE", (folder / "services").c_str(), 1);
  const Keywords patient = parameters("service=patient");
  EXPECT_EQ(std::getenv("PGSERVICE"), nullptr);
  EXPECT_THAT(patient, Not(Contains(Key("keepalives_idle"))));
  EXPECT_THAT(patient, Not(Contains(Key("tcp_user_timeout"))));
  EXPECT_THAT(patient, Contains(Key("keepalives_count")));
}

}  // namespace
}  // namespace walcat::pg
