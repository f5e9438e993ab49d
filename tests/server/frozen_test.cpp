// Connections that carry nothing more although TCP finds no fault, and outputs that take nothing.
#include <sys/stat.h>

#include "support/decoding.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class Frozen : public DecodingTest {
 protected:
  Words through_proxy(const Words& extra = {}) const {
    return stream(Words{"-v", "-h", proxy.host()} + extra);
  }

  std::unique_ptr<Process> start_hurried(const Words& command, int output = -1) {
    auto client = std::make_unique<Process>(command, hurried(output));
    client->await_message("streaming initiated");
    return client;
  }

  Proxy proxy{db.host()};
  Pipe pipe;
};

TEST_F(Frozen, AStreamWaitsWhileItsWalsenderLivesAndReconnectsWhenThatIsGone) {
  create_slots();
  const auto client = start_hurried(through_proxy());
  proxy.freeze();
  insert(3);
  client->await_message("is still there");
  EXPECT_THAT(client->err(), Not(HasSubstr("error")));
  db.terminate_walsender("s");
  await_output(expected());
  EXPECT_THAT(client->stop(), exits(0, "for this connection is gone"));
}

TEST_F(Frozen, AStreamGivesUpAProxyThatTakesNoNewConnectionEither) {
  create_slots();
  const auto client = start_hurried(through_proxy());
  proxy.freeze_new(true);
  proxy.freeze();
  insert(3);
  client->await_message("the server does not answer");
  proxy.freeze_new(false);
  db.terminate_walsender("s");
  await_output(expected());
}

TEST_F(Frozen, AnIdleServerIsAskedAndNeitherDroppedNorWarnedOf) {
  db.configure("wal_sender_timeout = 0\nlog_connections = on");
  create_slots();
  const auto client = start_hurried(through_proxy({"-s0"}));
  const std::size_t connections = count(db.log(), "connection received");
  EXPECT_TRUE(holds_for(10s, [&] { return !contains(client->err(), "silent"); }));
  EXPECT_EQ(count(db.log(), "connection received"), connections);
}

TEST_F(Frozen, ABusyServerIsNeverDropped) {
  create_slots("pgoutput");
  const Words format{"--publication=p", "--format=json"};
  const auto client = start_hurried(through_proxy(format + Words{"-n"}));
  const int walsender = std::stoi(db.slot("s", "active_pid"));
  ::kill(walsender, SIGSTOP);
  insert(1);
  client->await_message("waiting for it");
  const bool held_on = holds_for(5s, [&] { return client->running(); });
  ::kill(walsender, SIGCONT);
  EXPECT_TRUE(held_on);
  await_output(peek_with_walcat("reference", format));
  EXPECT_THAT(client->stop(), exits(0, "the server answers again"));
}

TEST_F(Frozen, ADrainFailsInsideATransaction) {
  db.configure("wal_sender_timeout = 2s");
  create_slots();
  insert(5000);
  proxy.hold_after(50'000);
  const auto client = start_hurried(through_proxy({"--drain"}));
  await([&] { return proxy.holding(); });
  proxy.freeze();
  EXPECT_THAT(client->wait(), exits(1, "the server has been silent"));
}

TEST_F(Frozen, ACatalogConnectionIsReplaced) {
  create_slots();
  const auto client = start_hurried(through_proxy({"--table=[tu]"}));
  insert(1);
  await([&] { return contains(output(), "COMMIT"); });
  proxy.freeze(1);
  db.sql("CREATE TABLE u (id int); INSERT INTO u VALUES (1)");
  await_output(expected());
  EXPECT_THAT(client->stop(), exits(0, "could not read the catalog: the server has not answered"));
}

TEST_F(Frozen, ASnapshotFails) {
  insert(300'000, 100);
  Process client{through_proxy({"--create-slot", "--snapshot", "--format=json", "-f-"}),
                 hurried(pipe.write_end.get())};
  pipe.write_end = {};
  await([&] { return pipe.unread() > 1000; });
  proxy.freeze();
  pipe.read();
  EXPECT_THAT(client.wait(), exits(1, "is waiting for us"));
}

TEST_F(Frozen, AQueryLeavesALocksQueueBeforeWeLeave) {
  db.sql("BEGIN; LOCK t");
  EXPECT_THAT(
      test::run(walcat({"--create-slot", "--publication=new", "--create-publication"}), hurried()),
      exits(1, "lock timeout"));
  EXPECT_EQ(db.sql("SELECT count(*) FROM pg_locks WHERE NOT granted"), "0");
}

TEST_F(Frozen, AStalledOutputDoesNotHideThatTheSlotIsLost) {
  // Once after walcat has let go of the server, and once while it holds on.
  for (const char* stall_timeout : {"--stall-timeout=1s", "--stall-timeout=0"}) {
    const Pipe unread;
    db.create_slot("s");
    insert(5000);
    const auto client =
        start_hurried(stream_to("-", {"-v", stall_timeout}), unread.write_end.get());
    await([&] { return unread.unread() > 50'000; });
    if (contains(stall_timeout, "1s")) client->await_message("the output has stalled");
    invalidate_slots();
    EXPECT_THAT(client->wait(),
                exits(3, "The server invalidated the slot", "giving up what it has not taken"));
    db.sql("SELECT pg_drop_replication_slot('s')");
  }
}

TEST_F(Frozen, AnOutputWithoutAReaderDoesNotHideAnError) {
  create_slots();
  ASSERT_EQ(::mkfifo(file.c_str(), 0600), 0);
  const auto client = start_hurried(stream({"-v", "-n"}));
  db.terminate_walsender("s");
  EXPECT_THAT(client->wait(), exits(1, "error: disconnected"));
}

TEST_F(Frozen, AServerWhoseCatalogIsLockedIsNeverDropped) {
  create_slots();
  const auto client = start_hurried(stream({"-v", "-n", "-h", db.socket_dir()}));
  // The walsender has to look the table up, and a new session cannot even start.
  const int walsender = std::stoi(db.slot("s", "active_pid"));
  ::kill(walsender, SIGSTOP);
  insert(1);
  db.sql("BEGIN; LOCK pg_class");
  ::kill(walsender, SIGCONT);
  client->await_message("waiting for it");
  db.sql("COMMIT");
  await_output(expected());
  EXPECT_THAT(client->stop(), exits(0, "a new connection fails"));
}

TEST_F(Frozen, AWalsenderThatCannotGetItsBytesToUsIsGivenUp) {
  db.configure("wal_sender_timeout = 0");
  create_slots();
  const auto client = start_hurried(through_proxy({"-n"}));
  proxy.freeze();
  insert(20'000, 1000);
  EXPECT_THAT(client->wait(), exits(1, "is waiting for us"));
}

}  // namespace
}  // namespace walcat::test
