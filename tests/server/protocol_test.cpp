#include "support/fixture.hpp"
#include "support/scripted_server.hpp"

namespace walcat::test {
namespace {

using namespace std::string_literals;

class Protocol : public ::testing::Test {
 protected:
  Process& begin(const Words& arguments) {
    Process& started = client.emplace(Words{walcat_program(), "-d", "x", "-S", "s"} + arguments,
                                      Launch{.environment = server.environment()});
    server.accept();
    return started;
  }

  Process& begin_stream(const Words& extra = {}) {
    Process& started = begin(Words{"--start", "-n", "-s", "0", "-f", "-"} + extra);
    EXPECT_EQ(server.expect_command(), "START_REPLICATION SLOT \"s\" LOGICAL 0/0");
    server.begin_copy();
    return started;
  }

  ScriptedServer server;
  std::optional<Process> client;
};

TEST_F(Protocol, AServerBefore10GetsItsOwnSyntaxAndNoSql) {
  Process& creator = begin({"--create-slot"});
  EXPECT_EQ(server.expect_command(), R"(CREATE_REPLICATION_SLOT "s" LOGICAL "test_decoding")");
  server.complete_command();
  EXPECT_EQ(creator.wait(), silent_success);
}

TEST_F(Protocol, PayloadsPassUntouchedAndAnEmptyOneIsAnEmptyLine) {
  Process& reader = begin_stream({"-E", "0/30"});
  server.send_copy_data(ScriptedServer::xlog_data(Lsn{0x10}, "a\0\xff\n"s));
  server.send_copy_data(ScriptedServer::xlog_data(Lsn{0x20}, ""));
  server.send_copy_data(ScriptedServer::xlog_data(Lsn{0x30}, "z"));
  EXPECT_EQ(server.next_status().value_or(ScriptedServer::Status{}).flushed, Lsn{0x30});
  EXPECT_FALSE(server.next_status());
  server.end_copy();
  EXPECT_EQ(reader.wait(), (Outcome{.out = "a\0\xff\n\n\nz\n"s}));
}

TEST_F(Protocol, AMalformedFrameIsAnErrorAndConfirmsNothing) {
  const std::string far_data = ScriptedServer::xlog_data(Lsn{0xFFFF}, "");
  const std::string far_keepalive = ScriptedServer::keepalive(Lsn{0xFFFF}, true);
  for (const auto& [frame, message] :
       {std::pair{far_data.substr(0, 24), "error: streaming header too small: 24"},
        {far_keepalive.substr(0, 17), "error: streaming header too small: 17"},
        {far_keepalive + std::string(15, '\0'), "error: streaming header too large: 33"},
        {"w", "error: streaming header too small: 1"},
        {"?" + far_data, "error: unrecognized streaming header: \"?\""}}) {
    Process& reader = begin_stream();
    server.send_copy_data(frame);
    EXPECT_FALSE(server.next_status());
    EXPECT_THAT(reader.wait(), exits(1, message));
  }
}

TEST_F(Protocol, AServerThatNeverAnswersCannotKeepUsFromStopping) {
  Process& reader = begin_stream({"-v"});
  reader.await_message("streaming initiated");
  reader.signal(SIGTERM);
  EXPECT_EQ(reader.wait(10s).status, 0);
}

TEST_F(Protocol, AServerThatEndsTheCopyIsALostConnection) {
  Process& reader = begin_stream();
  server.end_copy();
  EXPECT_EQ(reader.wait(), (Outcome{.status = 1, .err = "walcat: error: disconnected\n"}));
}

}  // namespace
}  // namespace walcat::test
