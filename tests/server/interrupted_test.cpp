// Exit status 0 from --drain, --peek or a snapshot means that all is there, whenever a signal
// comes.
#include <set>

#include "support/decoding.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class Interrupted : public DecodingTest {
 protected:
  /// Sends SIGTERM after each few bytes that the server says, until a run needs no more.
  void sweep(const Words& mode, const std::function<void()>& prepare,
             const std::function<void()>& expect_done) {
    std::set<int> statuses;
    for (std::size_t bytes = 1; !HasFailure(); bytes += 61) {
      SCOPED_TRACE(bytes);
      await([&] { return db.sql("SELECT count(*) FROM pg_stat_replication") == "0"; });
      db.slot("s", "pg_drop_replication_slot('s')");
      std::filesystem::remove(file);
      prepare();

      Proxy proxy{db.host()};
      proxy.hold_after(bytes);
      Process client{stream(Words{"-h", proxy.host()} + mode), launch()};
      await([&] { return proxy.holding() || !client.running(); });
      const bool undisturbed = !proxy.holding();
      client.signal(SIGTERM);
      proxy.release();
      const Outcome outcome = client.wait();
      statuses.insert(outcome.status);
      if (outcome.status == 0) expect_done();
      if (undisturbed) break;
    }
    EXPECT_EQ(statuses, (std::set{0, 1}));
  }

  void make_backlog() {
    db.create_slot("reference");
    for (int transaction = 0; transaction < 3; ++transaction) insert(2);
  }
};

TEST_F(Interrupted, ADrainSucceedsOnlyWithAllDeliveredAndConfirmed) {
  make_backlog();
  sweep(
      {"--drain"}, [&] { db.copy_slot("reference", "s"); },
      [&] {
        EXPECT_EQ(output(), expected());
        EXPECT_EQ(unconfirmed(), "");
      });
}

TEST_F(Interrupted, APeekSucceedsOnlyWithAllDelivered) {
  make_backlog();
  sweep(
      {"--peek"}, [&] { db.copy_slot("reference", "s"); },
      [&] { EXPECT_EQ(output(), expected()); });
}

TEST_F(Interrupted, ASnapshotSucceedsOnlyWithItsEndAndItsSlot) {
  insert(2);
  sweep(
      {"--create-slot", "--snapshot", "--format=json", "--drain"}, [] {},
      [&] {
        EXPECT_EQ(jq(".op", output()), "snapshot_begin read read snapshot_end");
        EXPECT_EQ(slots(), "s");
      });
}

TEST_F(Interrupted, ARunThatHasReceivedAllFailsIfThePipeHasNotTakenIt) {
  create_slots();
  // More than the pipe holds, and less than walcat does on top of that.
  insert(1300);
  for (const char* mode : {"--peek", "--drain"}) {
    const Pipe unread;
    Process client{stream_to("-", {mode}), launch(unread.write_end.get())};
    await([&] { return unread.unread() > 50'000; });
    EXPECT_THAT(client.stop(), exits(1, "stopped before the end of the backlog")) << mode;
    await([&] { return !db.active("s"); });
  }
}

TEST_F(Interrupted, TheLastResortAlarmFailsADrainOrASnapshot) {
  db.create_slot("s");
  const Pipe full;
  ASSERT_EQ(::write(full.write_end.get(), std::string(65536, 'x').data(), 65536), 65536);
  Launch stuck = launch();
  stuck.prepare = [&] { ::dup2(full.write_end.get(), STDERR_FILENO); };
  Process drain{stream({"-v", "--drain"}), stuck};
  Process snapshot{stream({"-v", "-Snew", "--create-slot", "--snapshot", "--format=json"}), stuck};
  await([&] {
    return db.sql(
               "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'walsender' AND state = "
               "'idle' "
               "AND now() - state_change > '0.5s'") == "2";
  });
  drain.signal(SIGTERM);
  snapshot.signal(SIGTERM);
  EXPECT_EQ(drain.wait().status, 1);
  EXPECT_EQ(snapshot.wait().status, 1);
}

}  // namespace
}  // namespace walcat::test
