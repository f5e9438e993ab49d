#include "support/fixture.hpp"

namespace walcat::test {
namespace {

/// The role app has a token for a password, which the file "token" holds.
class PasswordCommand : public ServerTest {
 protected:
  PasswordCommand() {
    db.sql("CREATE ROLE app LOGIN REPLICATION; GRANT SELECT ON ALL TABLES IN SCHEMA public TO app");
    renew_token();
    db.authenticate_by("host postgres,replication app 127.0.0.0/8 scram-sha-256");
  }

  void renew_token() {
    const std::string token = fmt::format(" hunter2 '{}#", ++tokens_);
    db.sql(fmt::format("ALTER ROLE app PASSWORD $${}$$", token));
    write_file(folder / "token", token + "\r\nuser: app\n");
  }
  static Words with_command(const std::string& command, const Words& words) {
    return walcat({"-Uapp", "--password-command", command}) + words;
  }
  Words with_token(const Words& words) const {
    return with_command(fmt::format("cat {0}; cat {0} >&2", folder / "token"), words);
  }

 private:
  int tokens_ = 0;
};

TEST_F(PasswordCommand, RunsForEveryConnectionAndItsOutputReachesNoLog) {
  db.create_slot("s", "pgoutput");
  insert(1);
  Launch how = hurried();
  how.environment["PGPASSWORD"] = "outdated";
  Process client{with_token({"--start", "-v", "--progress", "--format=json", "--publication=p",
                             "--table=t", "--backfill", "--exactly-once", "-f", file}),
                 how};
  await([&] { return contains(output(), "backfill_end"); });

  // Only the side connections have to be made again, with the next token.
  renew_token();
  db.sql(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
      "WHERE usename = 'app' AND backend_type = 'client backend'");
  ASSERT_THAT(run(with_token({"--reload=t"})), exits(0));
  await([&] { return count(output(), "backfill_end") >= 2; });

  renew_token();
  db.terminate_walsender("s");
  insert(1);
  await([&] { return count(output(), R"("op":"insert")") == 2; });
  const Outcome outcome = client.stop();
  EXPECT_THAT(outcome, exits(0));
  EXPECT_THAT(outcome.err, Not(HasSubstr("hunter2")));
  EXPECT_THAT(read_file(file + ".walcat"), AllOf(HasSubstr("position"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(run(with_token({"--check", "--publication=p"})), exits(0));
}

TEST_F(PasswordCommand, AFailureIsFinalOnlyAtTheFirstConnection) {
  create_slots();
  const Words streaming{"--start", "-f", file};
  for (const auto& [command, message] :
       Environment{{"echo hunter2; exit 4", "exited with status 4"},
                   {"echo; echo hunter2", "printed no password"},
                   {"yes hunter2 | tr -d '\\n'", "more than 64 kB"}}) {
    const Outcome outcome = run(with_command(command, streaming));
    EXPECT_THAT(outcome, exits(1, message, "hint: Its output is never logged"));
    EXPECT_THAT(outcome.err, Not(HasSubstr("hunter2")));
  }
  const auto client = start(with_token(streaming));
  std::filesystem::remove(folder / "token");
  db.terminate_walsender("s");
  client->await_message("--password-command exited with status 1");
  renew_token();
  insert(1);
  await_output(expected());
}

TEST_F(PasswordCommand, OneThatHangsIsEndedByItsTimeLimitOrByASignal) {
  const Words hanging =
      with_command(fmt::format("echo $$ >{}; exec sleep 100", file), {"--create-slot"});
  Process stopped{hanging, launch()};
  await([&] { return output().ends_with('\n'); });
  EXPECT_EQ(stopped.stop().status, 128 + SIGTERM);
  EXPECT_FALSE(std::filesystem::exists(fmt::format("/proc/{}", trim(output()))));
  EXPECT_THAT(test::run(hanging, hurried()), exits(1, "timed out after 3s"));
}

}  // namespace
}  // namespace walcat::test
