#include "support/fixture.hpp"
#include "support/proxy.hpp"
#include "support/versions.hpp"

namespace walcat::test {
namespace {

class Server : public ServerTest, public ::testing::WithParamInterface<int> {
 protected:
  Server() : ServerTest({.bin = server_of_version(GetParam())}) {}
};

TEST_P(Server, CreatesStreamsAndDrops) {
  ASSERT_EQ(db.major_version(), GetParam());
  ASSERT_EQ(run(walcat({"--create-slot"})), silent_success);
  insert(3);
  const std::string changes = peek("s");
  ASSERT_EQ(count(changes, "INSERT"), 3U);
  EXPECT_EQ(run(stream_to("-", until_now())), (Outcome{.out = changes}));
  EXPECT_EQ(peek("s"), "");
  EXPECT_EQ(run({walcat_program(), "-S", "s", "--drop-slot"}), silent_success);
  EXPECT_EQ(db.slot("s", "1"), "");
}

TEST_P(Server, SeesPositionsInMessagesAsItWritesThemItself) {
  create_slots();
  const std::string start = db.slot("s", "confirmed_flush_lsn");
  insert(1);
  const std::string end =
      db.sql("SELECT max(lsn::text) FROM pg_logical_slot_peek_changes('s', NULL, NULL)");
  EXPECT_THAT(run(stream({"-v", "-I", start, "-E", end})),
              exits(0, "starting log streaming at " + start + " ",
                    fmt::format("confirming write up to {0}, flush to {0} ", end),
                    fmt::format("end position {0} reached by WAL record at {0}\n", end)));
}

TEST_P(Server, GivesTheOriginalsBytesForPgoutput) {
  create_slots("pgoutput");
  insert(3);
  const Words rest = Words{"-d", "postgres", "--start", "-f", "-"} + until_now() +
                     plugin_options({"proto_version=1", "publication_names=p"});
  const Outcome ours = run(Words{walcat_program(), "-S", "s"} + rest);
  EXPECT_EQ(count(ours.out, "xxxxxxxxxx"), 3U);
  EXPECT_EQ(ours, run(Words{original_program(), "-S", "reference"} + rest));
}

TEST_P(Server, GetsTwoPhaseAndFailoverOrAWarning) {
  const Outcome outcome = run(walcat({"--create-slot", "--two-phase", "--enable-failover"}));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(contains(outcome.err, "warning: ignoring --enable-two-phase"), GetParam() < 15);
  EXPECT_EQ(contains(outcome.err, "warning: ignoring --enable-failover"), GetParam() < 17);
  const std::string row = db.slot("s", "to_jsonb(pg_replication_slots)");
  EXPECT_EQ(contains(row, R"("two_phase": true)"), GetParam() >= 15);
  EXPECT_EQ(contains(row, R"("failover": true)"), GetParam() >= 17);
}

TEST_P(Server, IsDiagnosed) {
  db.sql("CREATE ROLE plain LOGIN");
  EXPECT_THAT(run(walcat({"--create-slot", "-U", "plain"})), exits(1, "hint: Have a superuser"));
  EXPECT_THAT(run(walcat({"--create-slot", "-P", "absent"})), exits(1, "hint: Install \"absent\""));
  create_slots();
  EXPECT_THAT(run(stream({"-n", "-d", "template1"})), exits(1, "belongs to database \"postgres\""));
  const auto holder = start(stream());
  EXPECT_THAT(run(stream({"-n"})), exits(1, "application \"walcat\""));
}

TEST_P(Server, RepeatsNothingWhenCutInsideATransactionAndThenKilled) {
  create_slots();
  insert(2000);
  Proxy proxy{db.host()};
  proxy.hold_after(50'000);
  const Words command = stream({"--exactly-once", "-h", proxy.host()});
  {
    const auto killed = start(command);
    await([&] { return proxy.holding() && !output().empty(); });
  }
  proxy.cut();
  await([&] { return !db.active("s"); });
  EXPECT_EQ(run(command + until_now()), silent_success);
  EXPECT_EQ(difference(output(), expected()), "");
}

TEST_P(Server, ShutsDownWithoutDelay) {
  create_slots();
  const auto client = start(stream({"-n", "-s", "0", "-F", "3600"}));
  insert(1);
  await_output(expected());
  db.stop();
  EXPECT_THAT(client->wait(), exits(1, "error: disconnected"));
}

INSTANTIATE_TEST_SUITE_P(, Server, ::testing::ValuesIn(versions()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace walcat::test
