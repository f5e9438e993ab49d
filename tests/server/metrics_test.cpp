#include "support/metrics.hpp"

#include "support/fixture.hpp"
#include "support/sockets.hpp"

namespace walcat::test {
namespace {

class Metrics : public ServerTest {
 protected:
  Words watched(const Words& extra = {}) const {
    return stream({scraper.option(), "-s1", "-F1"}) + extra;
  }

  Scraper scraper;
};

TEST_F(Metrics, FollowTheStreamThroughAReconnect) {
  create_slots();
  const auto client = start(watched());
  insert(7);
  const auto end = static_cast<double>(db.wal_end().value());
  await([&] { return scraper["confirmed_lsn"] >= end && scraper["lag_bytes"] == 0; });
  EXPECT_EQ(scraper["changes_total"], 7);
  EXPECT_EQ(scraper["output_bytes_total"], static_cast<double>(output().size()));
  EXPECT_GE(scraper["received_lsn"], end);
  EXPECT_GT(scraper["sync_seconds_sum"], 0);
  EXPECT_EQ(scraper["connected"], 1);
  EXPECT_NEAR(scraper["last_contact_timestamp_seconds"], static_cast<double>(std::time(nullptr)),
              60);

  db.terminate_walsender("s");
  await([&] { return scraper["connected"] == 0; });
  insert(3);
  await([&] { return scraper["changes_total"] == 10; });
  EXPECT_EQ(scraper["reconnects_total"], 1);
  EXPECT_THAT(client->stop(), exits(0));
}

TEST_F(Metrics, HealthIsGoodOnlyWhileTheStreamRuns) {
  Sql open_transaction{db.conninfo()};
  open_transaction("BEGIN; SELECT txid_current()");
  Process client{walcat({"--create-slot", "--start", scraper.option(), "--stall-timeout=200ms",
                         "--exec", fmt::format("[ ! -e {} ]", file)}),
                 hurried()};
  await([&] { return scraper.health() == "starting\n503"; });
  open_transaction("COMMIT");
  await([&] { return scraper.health() == "streaming\n200"; });
  EXPECT_THAT(scraper.health("healthzz"), EndsWith("404"));

  write_file(file, "");
  insert(1);
  await([&] { return scraper.health() == "stalled\n503"; });
  std::filesystem::remove(file);
  await([&] { return scraper.health() == "streaming\n200"; });
  db.stop();
  await([&] { return scraper.health() == "disconnected\n503"; });
  EXPECT_THAT(client.stop(), exits(0));
}

TEST_F(Metrics, CountEachChangeOfTheOutputWhateverThePlugin) {
  db.sql("CREATE TABLE other (kind text); ALTER PUBLICATION p ADD TABLE other");
  for (const char* plugin : {"wal2json", "pgoutput"}) db.create_slot(plugin, plugin);
  db.sql(R"(INSERT INTO other VALUES ('"kind":'); INSERT INTO t VALUES (1), (2))");
  const auto end = static_cast<double>(db.wal_end().value());
  const std::vector<std::pair<Words, double>> cases{
      {{"wal2json"}, 3},
      {{"wal2json", "-oformat-version=2"}, 3},
      {{"wal2json", "--exclude-table=other"}, 2},
      {{"pgoutput", "--publication=p", "--format=json", "--transactions", "--table=t"}, 2},
      {{"pgoutput", "--publication=p", "--format=wal2json", "-oinclude-lsn"}, 3}};
  for (const auto& [words, changes] : cases) {
    db.copy_slot(words.front(), "s");
    const auto client = start(watched({words.begin() + 1, words.end()}));
    await([&] { return scraper["confirmed_lsn"] >= end; });
    EXPECT_EQ(scraper["changes_total"], changes) << words.back();
    client->stop();
    db.sql("SELECT pg_drop_replication_slot('s')");
  }
}

TEST_F(Metrics, ShowTheLagGrowBehindAStalledReader) {
  create_slots();
  const Pipe pipe;
  const auto client = start(watched({"-f-"}), pipe.write_end.get());
  for (int batch = 0; batch < 10; ++batch) insert(1000, 1000);
  await([&] {
    return scraper["lag_bytes"] > 9e6 && scraper["lag_seconds"] > 1 &&
           scraper["blocked_seconds_total"] > 1;
  });
  const std::size_t size = expected().size();
  ASSERT_EQ(pipe.read(size).size(), size);
  await([&] { return scraper["lag_bytes"] == 0 && scraper["lag_seconds"] == 0; });
}

TEST_F(Metrics, HaveNoLagOnceAFileIsWrittenButWhileAPipeIsUnread) {
  create_slots();
  const Pipe pipe;
  for (const Words& words : {Words{}, Words{"-f-"}}) {
    const auto client =
        start(stream({scraper.option(), "-s600", "-F600"}) + words, pipe.write_end.get());
    insert(1);
    const auto end = static_cast<double>(db.wal_end().value());
    await([&] { return scraper["received_lsn"] >= end; });
    if (!words.empty()) {
      await([&] { return scraper["lag_seconds"] > 1; });
      pipe.read(pipe.unread());
    }
    await([&] { return scraper["lag_bytes"] == 0; });
    client->stop();
  }
}

TEST_F(Metrics, WarnIfTheLagCannotBeMeasured) {
  create_slots();
  db.sql("CREATE ROLE app LOGIN REPLICATION CONNECTION LIMIT 0");
  const auto client = start(watched({"-Uapp"}));
  client->await_message("warning: cannot measure the lag: ");
  EXPECT_EQ(scraper["lag_bytes"], -1);
}

TEST_F(Metrics, AndFiltersHoldUpNoSmartShutdown) {
  create_slots();
  const auto client = start(watched({"--table=t"}));
  insert(1);
  await([&] { return contains(output(), "COMMIT") && scraper["lag_bytes"] >= 0; });
  EXPECT_EQ(db.begin_stop(SIGTERM).wait().status, 0);
}

TEST_F(Metrics, ScrapersThatHangHoldUpNeitherTheStreamNorItsEnd) {
  create_slots();
  const auto client = start(watched());
  std::vector<Descriptor> scrapers(10);
  for (Descriptor& socket : scrapers) {
    socket = connect_to(scraper.host());
    ASSERT_TRUE(send_all(socket.get(), "GET /metr"));
  }
  insert(5);
  await_output(expected());
  EXPECT_EQ(client->stop(), silent_success);
}

TEST_F(Metrics, APortInUseIsRefusedBeforeASlotIsCreated) {
  const Descriptor taken = listen_on(scraper.host());
  EXPECT_THAT(run(watched({"--create-slot"})), exits(1, "could not listen for metrics on 127."));
  EXPECT_EQ(db.slot("s", "1"), "");
}

TEST_F(Metrics, SayWhichConnectionFailsAfterAChangeOfPassword) {
  db.sql("CREATE ROLE feeder LOGIN REPLICATION PASSWORD 'old'");
  db.authenticate_by("host all all all scram-sha-256");
  create_slots();
  Process client{watched({"-d", "dbname=postgres user=feeder password=old", "--table=t"}),
                 hurried()};
  await([&] { return scraper["lag_bytes"] >= 0; });
  db.sql("ALTER ROLE feeder PASSWORD 'new'");
  client.await_message("warning: cannot measure the lag: ");
  EXPECT_THAT(client.err(), HasSubstr("password authentication failed"));
  db.sql(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
      "WHERE usename = 'feeder' AND backend_type = 'client backend'");
  db.sql("CREATE TABLE u (id int); INSERT INTO u VALUES (1)");
  insert(1);
  client.await_message("error: could not open a second connection, to read the catalog: ");
  db.sql("ALTER ROLE feeder PASSWORD 'old'");
  await([&] { return contains(output(), "INSERT"); });
  EXPECT_EQ(count(client.stop().err, "cannot measure the lag"), 1U);
}

}  // namespace
}  // namespace walcat::test
