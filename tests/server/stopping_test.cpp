#include "support/fixture.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class Stopping : public ServerTest {
 protected:
  Stopping() { create_slots(); }

  /// The client has a whole transaction and part of a second; the proxy holds back the rest.
  std::unique_ptr<Process> start_inside_a_transaction() {
    insert(1);
    first = expected();
    insert(5000);
    proxy.hold_after(100'000);
    auto client = start(stream({"-v", "-h", proxy.host()}));
    await([&] { return proxy.holding() && count(output(), tested().begin) == 2; });
    return client;
  }

  Proxy proxy{db.host()};
  std::string first;
};

TEST_F(Stopping, ConfirmsSoThatTheNextRunRepeatsNothing) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const auto client = start(stream());
    insert(100);
    await_output(expected());
    EXPECT_EQ(client->stop(signal), silent_success);
    EXPECT_FALSE(db.active("s"));
    EXPECT_EQ(unconfirmed(), "");
  }
}

TEST_F(Stopping, FinishesTheTransactionInHandAndNoMore) {
  const auto client = start_inside_a_transaction();
  const std::string two = expected();
  insert(1);
  client->signal(SIGINT);
  EXPECT_TRUE(holds_for(300ms, [&] { return client->running(); }));
  proxy.release();
  EXPECT_THAT(client->wait(),
              AllOf(exits(0, "received interrupt signal, exiting\n"), Not(exits(0, "warning"))));
  EXPECT_EQ(difference(output(), two), "");
  EXPECT_EQ(difference(output() + unconfirmed(), expected()), "");
}

TEST_F(Stopping, GivesUpOnATransactionAfterFiveSeconds) {
  const auto client = start_inside_a_transaction();
  client->signal(SIGTERM);
  EXPECT_TRUE(holds_for(4s, [&] { return client->running(); }));
  EXPECT_THAT(client->wait(10s), exits(0, "warning: stopped inside a transaction"));
  EXPECT_THAT(output(), EndsWith(tested().end_of_row));
  proxy.cut();
  EXPECT_EQ(difference(first + unconfirmed(), expected()), "");
}

TEST_F(Stopping, ASecondSignalDoesNotWaitForTheTransaction) {
  const auto client = start_inside_a_transaction();
  client->signal(SIGINT);
  client->signal(SIGTERM);
  client->await_message("confirming write", 2);
  proxy.release();
  EXPECT_THAT(client->wait(), exits(0, "warning: stopped inside a transaction"));
  EXPECT_EQ(count(output(), tested().commit), 1U);
  EXPECT_EQ(difference(first + unconfirmed(), expected()), "");
}

TEST_F(Stopping, WhileDisconnectedItConnectsOnceMoreToFinishAndConfirm) {
  const auto client = start_inside_a_transaction();
  proxy.cut();
  client->await_message("waiting 5 seconds");
  await([&] { return !db.active("s"); });
  EXPECT_THAT(client->stop(), AllOf(exits(0), Not(exits(0, "warning"))));
  EXPECT_EQ(difference(output(), expected()), "");
  EXPECT_EQ(unconfirmed(), "");
}

TEST_F(Stopping, WithTheServerGoneItWarnsOfWhatWasNotConfirmed) {
  const auto client = start(stream());
  insert(1);
  await_output(expected());
  db.stop(SIGQUIT);
  client->await_message("waiting 5 seconds");
  EXPECT_THAT(client->stop(), exits(0, "warning: stopped before all output was confirmed"));
}

TEST_F(Stopping, WorksOnASilentNetwork) {
  const auto client = start(stream({"-h", proxy.host()}));
  insert(1);
  await_output(expected());
  proxy.go_silent();
  client->signal(SIGTERM);
  EXPECT_THAT(client->wait(10s), exits(0, "warning: stopped before all output was confirmed"));
}

TEST_F(Stopping, WorksWhileAReconnectHangs) {
  const auto client = start(stream({"-v", "-h", proxy.host()}));
  client->await_message("streaming initiated");
  proxy.cut();
  proxy.hold_after(1);
  await([&] { return proxy.holding(); });
  client->signal(SIGTERM);
  EXPECT_EQ(client->wait(4s).status, 0);
}

TEST_F(Stopping, WorksWhenStandardErrorIsStuck) {
  const Pipe pipe;
  ASSERT_EQ(::write(pipe.write_end.get(), std::string(65536, 'x').data(), 65536), 65536);
  Launch stuck = launch();
  stuck.prepare = [&] { ::dup2(pipe.write_end.get(), STDERR_FILENO); };
  Process client{stream({"-v"}), stuck};
  await([&] {
    return db.sql(
               "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'walsender' AND query "
               "LIKE '%pg_replication_slots%'") == "1";
  });
  EXPECT_EQ(client.stop().status, 0);
}

}  // namespace
}  // namespace walcat::test
