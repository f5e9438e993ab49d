#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "support/fixture.hpp"
#include "support/sockets.hpp"
#include "support/terminal.hpp"

namespace walcat::test {
namespace {

constexpr const char* secret = "s3 cr:et";

/// The role app has REPLICATION and nothing else, and must give its password by SCRAM.
class Connecting : public ServerTest {
 protected:
  Connecting() {
    db.sql(fmt::format("CREATE ROLE app LOGIN REPLICATION PASSWORD '{}'", secret));
    db.authenticate_by("host postgres,replication app 127.0.0.0/8 scram-sha-256");
  }

  Launch as_app(const Environment& extra = {}, const std::string& input = {}) const {
    Launch how{.environment = extra, .input = input};
    how.environment.emplace("PGUSER", "app");
    how.environment.merge(db.environment());
    return how;
  }

  std::string private_file(const std::string& name, const std::string& content) const {
    write_file(folder / name, content);
    ::chmod((folder / name).c_str(), 0600);
    return folder / name;
  }

  static Words create(const Words& extra = {}) {
    return walcat({"--create-slot", "--if-not-exists"}) + extra;
  }
};

TEST_F(Connecting, PromptsOnTheTerminalOnceAndReusesTheAnswer) {
  create_slots();
  const Terminal terminal;
  Process client{stream({"-v"}), terminal.controlling(as_app())};
  ASSERT_EQ(terminal.shown(10), "Password: ");
  terminal.type(fmt::format("{}\n", secret));
  EXPECT_EQ(terminal.shown(2), "\r\n") << "the password must not be echoed";
  client.await_message("streaming initiated");
  EXPECT_TRUE(terminal.echoes());

  db.terminate_walsender("s");
  insert(1);
  await_output(expected());
  EXPECT_THAT(client.stop(), AllOf(exits(0), Not(exits(0, secret))));
}

TEST_F(Connecting, CtrlCAtThePromptRestoresTheEcho) {
  const Terminal terminal;
  Process client{create(), terminal.controlling(as_app())};
  ASSERT_EQ(terminal.shown(10), "Password: ");
  ASSERT_FALSE(terminal.echoes());
  terminal.type("\x03");
  EXPECT_EQ(client.wait().status, 128 + SIGINT);
  EXPECT_TRUE(terminal.echoes());
}

TEST_F(Connecting, WithoutATerminalThePasswordComesFromStandardInput) {
  for (const char* ending : {"\n", "\r\n", ""}) {
    for (const Words& force : {Words{}, Words{"-W"}}) {
      EXPECT_EQ(test::run(create(force), as_app({}, fmt::format("{}{}", secret, ending))),
                (Outcome{.err = "Password: \n"}));
    }
  }
}

TEST_F(Connecting, EndOfInputIsAnErrorAndNotAnEndlessPrompt) {
  const Outcome outcome = test::run(create(), as_app({}, "\n"));
  EXPECT_THAT(outcome, exits(1, "no password supplied", "hint: No password was given"));
  EXPECT_EQ(count(outcome.err, "Password: "), 2U);
}

TEST_F(Connecting, TheLastOfPasswordAndNoPasswordCounts) {
  EXPECT_THAT(test::run(create({"-W", "-w"}), as_app({}, secret)).err,
              AllOf(StartsWith("walcat: error: "), HasSubstr("no password supplied")));
  EXPECT_EQ(test::run(create({"-w", "-W"}), as_app({}, secret)).status, 0);
}

TEST_F(Connecting, AWrongPasswordIsNotRetried) {
  EXPECT_THAT(test::run(stream(), as_app({{"PGPASSWORD", "wrong"}})),
              exits(1, "password authentication failed"));
}

TEST_F(Connecting, ReadsPgpassForLogicalAndPhysicalConnections) {
  const auto with = [&](const char* database) {
    return as_app({{"PGPASSFILE",
                    private_file("pgpass", fmt::format("*:*:{}:app:s3 cr\\:et\r\n", database))}});
  };
  EXPECT_EQ(test::run(create({"-w"}), with("postgres")), silent_success);
  EXPECT_EQ(test::run({walcat_program(), "-w", "-S", "s", "--drop-slot"}, with("replication")),
            silent_success);
}

TEST_F(Connecting, ReadsAServiceFile) {
  const std::string services = private_file(
      "services", fmt::format("[app]\nhost={}\nport={}\nuser=app\ndbname=postgres\npassword={}\n",
                              db.host(), test_port, secret));
  EXPECT_EQ(
      test::run(create({"-d", "service=app"}), {.environment = {{"PGSERVICEFILE", services}}}),
      silent_success);
}

TEST_F(Connecting, ReadsAUriWhichOptionsOverrideUnlessEmpty) {
  const auto uri = [&](const char* user, int port) {
    return fmt::format("postgresql://{}:s3%20cr%3Aet@{}:{}/postgres?replication=false", user,
                       db.host(), port);
  };
  EXPECT_EQ(test::run(create({"-d", uri("app", test_port), "-h", "", "-p", "", "-U", ""})),
            silent_success);
  EXPECT_EQ(
      test::run(create({"-d", uri("nobody", 1), "-p", std::to_string(test_port), "-U", "app"})),
      silent_success);
}

TEST_F(Connecting, AnEmptyDatabaseFallsBackToTheEnvironment) {
  EXPECT_EQ(
      test::run(create({"-d", ""}), as_app({{"PGPASSWORD", secret}, {"PGDATABASE", "postgres"}})),
      silent_success);
  EXPECT_EQ(db.slot("s", "database"), "postgres");
}

TEST_F(Connecting, TheApplicationNameIsTheUsersOrTheProgramsName) {
  create_slots();
  const std::string alias = folder / "pg_recvlogical";
  std::filesystem::create_symlink(walcat_program(), alias);
  for (const auto& [given, seen] :
       {std::pair{"", "pg_recvlogical"}, std::pair{"application_name=mine", "mine"}}) {
    Words command = stream({"-v", "-d", fmt::format("dbname=postgres {}", given)});
    command.front() = alias;
    Process client{command, as_app({{"PGPASSWORD", secret}})};
    client.await_message("pg_recvlogical: streaming initiated");
    EXPECT_EQ(db.sql("SELECT application_name FROM pg_stat_replication"), seen);
    client.stop();
    await([&] { return db.sql("SELECT count(*) FROM pg_stat_replication") == "0"; });
  }
}

TEST_F(Connecting, StreamsLargeAndSmallRowsThroughTls) {
  db.use_tls(true);
  const std::string certificate = db.data_dir() + "/server.crt";
  create_slots();
  Process client{stream({"-s", "0"}), as_app({{"PGPASSWORD", secret},
                                              {"PGSSLMODE", "verify-full"},
                                              {"PGSSLROOTCERT", certificate}})};
  for (const int width : {1, 8100, 16'300, 16'400, 100'000}) {
    insert(3, width);
    await_output(expected());
  }
  EXPECT_EQ(db.sql("SELECT ssl FROM pg_stat_ssl JOIN pg_stat_replication USING (pid)"), "t");
  EXPECT_EQ(client.stop(), silent_success);
}

TEST_F(Connecting, NeedsNoRightToTheCatalogs) {
  create_slots();
  db.sql("REVOKE SELECT ON pg_replication_slots, pg_stat_activity FROM PUBLIC");
  insert(2);
  EXPECT_EQ(test::run(stream(until_now()), as_app({{"PGPASSWORD", secret}})), silent_success);
  EXPECT_EQ(output(), expected());
  EXPECT_THAT(test::run(stream({"--exactly-once"}), as_app({{"PGPASSWORD", secret}})),
              exits(1, "the right to read pg_replication_slots"));
}

TEST(FirstConnection, IsNotRetried) {
  const TempDir nowhere;
  const Outcome outcome =
      run({walcat_program(), "-h", nowhere.path(), "-d", "x", "-S", "s", "--start", "-f", "-"});
  EXPECT_THAT(outcome, exits(1, "walcat: error: connection to server on socket"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("try again")));
}

TEST(FirstConnection, HonoursConnectTimeout) {
  const std::string mute = fresh_address();
  const Descriptor listener = listen_on(mute);
  EXPECT_THAT(run({walcat_program(), "-S", "s", "--drop-slot", "-d",
                   fmt::format("host={} port={} connect_timeout=2", mute, test_port)}),
              exits(1, "timeout expired"));
}

TEST(FirstConnection, AMalformedStringDoesNotPutItsPasswordInTheLog) {
  for (const char* conninfo : {"postgresql://app:hunter2@[", "postgresql://app:hunter2%zz@/x",
                               "password=my hunter2", "postgresql:///x?password=hunter2%"}) {
    const Outcome outcome = run({walcat_program(), "-d", conninfo, "-S", "s", "--create-slot"});
    EXPECT_THAT(outcome, exits(1, "hidden: it may hold a password"));
    EXPECT_THAT(outcome.err, Not(HasSubstr("hunter2")));
  }
  EXPECT_EQ(run({walcat_program(), "-d", "a=b", "-S", "s", "--create-slot"}).err,
            "walcat: error: invalid connection option \"a\"\n");
}

}  // namespace
}  // namespace walcat::test
