#include "support/fixture.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class Reconnect : public ServerTest {
 protected:
  Words through_proxy(const Words& extra = {}) const {
    return stream({"-h", proxy.host()}) + extra;
  }

  /// Cuts once the proxy has passed all that it was allowed to.
  void cut_when_held() {
    await([&] { return proxy.holding() && !output().empty(); });
    proxy.cut();
  }

  Proxy proxy{db.host()};
};

struct Source {
  std::string name;
  std::string plugin;
  Words options;
};

class ReconnectPlugins : public Reconnect, public ::testing::WithParamInterface<Source> {};

TEST_P(ReconnectPlugins, RepeatsNothingWhenCutTwiceInsideATransaction) {
  create_slots(GetParam().plugin);
  insert(2);
  insert(3000);
  insert(2);
  proxy.hold_after(100'000);
  const auto client = start(through_proxy(plugin_options(GetParam().options) + until_now()));
  cut_when_held();
  // The second connection is cut while it replays what the first has delivered.
  proxy.hold_after(30'000);
  cut_when_held();
  EXPECT_THAT(client->wait(), exits(0, "walcat: disconnected; waiting 5 seconds to try again\n"));
  EXPECT_EQ(difference(output(), expected(GetParam().options)), "");
}

INSTANTIATE_TEST_SUITE_P(
    , ReconnectPlugins,
    ::testing::Values(Source{"TestDecoding", "test_decoding", {"include-xids=0"}},
                      Source{"Wal2json1", "wal2json"},
                      Source{"Wal2jsonChunks", "wal2json", {"write-in-chunks=1", "pretty-print=1"}},
                      Source{"Wal2json2", "wal2json", {"format-version=2"}}),
    [](const auto& test) { return test.param.name; });

TEST_F(Reconnect, CountsChangesAndNotMessagesForPgoutput) {
  create_slots("pgoutput");
  insert(1);  // After this the server has described the table, but a new connection has not.
  insert(3000);
  const Words options = plugin_options({"proto_version=1", "publication_names=p"}) + until_now();
  proxy.hold_after(100'000);
  const auto client = start(through_proxy(options));
  cut_when_held();
  EXPECT_THAT(client->wait(), exits(0, "waiting 5 seconds"));
  EXPECT_EQ(difference(output(), out_of(run(stream_to("-", options + Words{"-S", "reference"})))),
            "");
}

TEST_F(Reconnect, RepeatsNothingInAPipe) {
  create_slots();
  insert(3000);
  const std::string all = expected();
  Pipe pipe;
  proxy.hold_after(100'000);
  const auto client = start(through_proxy(Words{"-f", "-"} + until_now()), pipe.write_end.get());
  pipe.write_end = {};
  const std::string beginning = pipe.read(30'000);
  await([&] { return proxy.holding(); });
  proxy.cut();
  EXPECT_EQ(difference(beginning + pipe.read(), all), "");
  EXPECT_THAT(client->wait(), exits(0, "waiting 5 seconds"));
}

TEST_F(Reconnect, WithoutBoundariesRepeatsOnlyTheTransactionThatWasCut) {
  const Words options{"format-version=2", "include-transaction=false"};
  create_slots("wal2json");
  db.sql("INSERT INTO t (v) VALUES ('whole')");
  insert(3000);
  proxy.hold_after(100'000);
  const auto client = start(through_proxy(plugin_options(options) + until_now()));
  cut_when_held();
  EXPECT_EQ(client->wait().status, 0);
  const std::string all = expected(options);
  EXPECT_EQ(count(output(), "whole"), 1U);
  EXPECT_TRUE(output().ends_with(all.substr(all.find('\n'))));
}

TEST_F(Reconnect, RemembersStartpos) {
  create_slots();
  db.sql("INSERT INTO t (v) VALUES ('skipped')");
  insert(1);
  const Lsn from = db.wal_end();
  db.sql("SELECT pg_drop_replication_slot('reference')");
  const auto holder = start(stream_to("/dev/null", {"-s", "0"}));
  db.create_slot("reference", tested().plugin);
  Process client{stream({"-I", from.text()}), launch()};
  client.await_message("waiting 5 seconds");
  holder->stop(SIGKILL);
  insert(1);
  await_output(expected());
}

TEST_F(Reconnect, RepeatsNothingWhenACrashMovesTheSlotBack) {
  create_slots();
  const auto client = start(stream({"-s", "1", "-F", "1"}));
  insert(10);
  const Lsn end = db.wal_end();
  await([&] { return db.confirmed("s") >= end; });
  db.stop(SIGQUIT);
  db.start();
  ASSERT_LT(db.confirmed("s"), end);
  insert(10);
  await_output(expected());
}

TEST_F(Reconnect, WaitsForAMissingSlot) {
  Process client{stream({"-v"}), launch()};
  client.await_message(
      "does not exist\nwalcat: hint: --list-slots shows the slots that exist, and --create-slot "
      "makes one.\n"
      "walcat: disconnected; waiting 5 seconds to try again\n");
  create_slots();
  insert(1);
  await_output(expected());
}

TEST_F(Reconnect, NoLoopEndsAtTheFirstLoss) {
  create_slots();
  const auto client = start(stream({"-n", "-v"}));
  client->await_message("streaming initiated");
  db.terminate_walsender("s");
  EXPECT_THAT(client->wait(), exits(1, "error: unexpected termination of replication stream: FATAL",
                                    "\nwalcat: error: disconnected\n"));
}

TEST_F(Reconnect, ASlotThatMovedAheadIsAWarning) {
  create_slots();
  const auto client = start(through_proxy({"-v"}));
  client->await_message("streaming initiated");
  proxy.cut();
  proxy.hold_after(0);
  await([&] { return !db.active("s"); });
  insert(1);
  db.sql("SELECT pg_replication_slot_advance('s', pg_current_wal_flush_lsn())");
  proxy.release();
  client->await_message("warning: the slot is at " + db.confirmed("s").text());
  insert(2);
  await([&] { return contains(output(), tested().commit); });
  EXPECT_EQ(count(output(), tested().insert), 2U);
}

TEST_F(Reconnect, ADifferentClusterIsExitStatus3) {
  create_slots();
  Cluster stranger{{.initdb = Words{}}};
  stranger.create_slot("s");
  const auto client = start(through_proxy({"-v"}));
  client->await_message("streaming initiated");
  proxy.aim_at(stranger.host());
  proxy.cut();
  EXPECT_THAT(client->wait(), exits(3, "error: the server is a different cluster", "hint: "));
}

TEST_F(Reconnect, AnInvalidatedSlotIsExitStatus3) {
  db.configure("max_slot_wal_keep_size = 0");
  db.create_slot("s", tested().plugin);
  await([&] {
    insert(1);
    db.sql("SELECT pg_switch_wal()");
    db.sql("CHECKPOINT");
    return db.slot("s", "wal_status") == "lost";
  });
  EXPECT_THAT(run(stream()), exits(3, "hint: The server invalidated the slot (wal_removed)"));
}

TEST_F(Reconnect, ASilentNetworkIsNoticed) {
  create_slots();
  db.copy_slot("s", "quiet");
  // Also the one that sends no status packets unless the server is silent.
  const auto talking = start(through_proxy({"-v"}));
  Process quiet{through_proxy({"-v", "-S", "quiet", "-s", "0", "-n", "-f", "-"}), launch()};
  talking->await_message("streaming initiated");
  quiet.await_message("streaming initiated");
  proxy.go_silent();
  insert(1);
  await([&] { return !output().empty(); }, 90s);
  await_output(expected());
  EXPECT_THAT(quiet.wait(), exits(1, "the server has been silent"));
}

TEST_F(Reconnect, AServerThatIsOnlyBusyIsNotTakenForDead) {
  create_slots();
  const auto client = start(
      stream({"-n", "-s", "1", "-v", "-d",
              "dbname=postgres keepalives_idle=1 keepalives_interval=1 tcp_user_timeout=1500"}));
  client->await_message("streaming initiated");
  const pid_t walsender = std::stoi(db.slot("s", "active_pid"));
  ::kill(walsender, SIGSTOP);
  EXPECT_TRUE(holds_for(5s, [&] { return client->running(); }));
  ::kill(walsender, SIGCONT);
  insert(1);
  await_output(expected());
}

}  // namespace
}  // namespace walcat::test
