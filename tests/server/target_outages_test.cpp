// --to=postgresql: a target that is cut off, down, blocked or far away.
#include <iostream>

#include "support/metrics.hpp"
#include "support/proxy.hpp"
#include "support/targets.hpp"

namespace walcat::test {
namespace {

class TargetOutages : public TargetTest {
 protected:
  // A crash then loses what was committed without waiting for the WAL.
  TargetOutages() : TargetTest({}, {.settings = "wal_writer_delay = 10s\nautovacuum = off"}) {
    db.sql("CREATE TABLE notes (note text); INSERT INTO notes VALUES ('first')");
  }

  /// The table has no key, so a repeat would add a row.
  void note(const std::string& text) {
    db.sql(fmt::format("INSERT INTO notes VALUES ('{}')", text));
  }
  std::string copies_of(const std::string& text) const {
    return target(fmt::format("SELECT count(*) FROM notes WHERE note = '{}'", text));
  }
  /// A later row shows that walcat is past the place where it could repeat one.
  void expect_once(const std::string& text) {
    note("after " + text);
    await([&] { return copies_of("after " + text) != "0"; });
    EXPECT_EQ(copies_of(text), "1") << text;
  }
  bool waits_for_lock() {
    return other.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0";
  }

  Proxy proxy{other.host()};
};

TEST_F(TargetOutages, ACutDuringCommitLosesAndRepeatsNothing) {
  catch_up();
  url = url_of(proxy.host());
  const auto process = start(feed());
  const auto hold_commit = [&](const std::string& text, Proxy::Held what) {
    proxy.hold_at({text, "COMMIT"}, what);
    note(text);
    await([&] { return proxy.holding(); });
  };

  hold_commit("never committed", Proxy::Held::request);
  EXPECT_EQ(copies_of("never committed"), "0");
  proxy.cut();
  expect_once("never committed");

  hold_commit("never answered", Proxy::Held::answer);
  await([&] { return copies_of("never answered") == "1"; });
  proxy.cut();
  expect_once("never answered");

  // The COMMIT arrives when walcat is back, and could have read the position before it.
  hold_commit("committed late", Proxy::Held::request);
  proxy.cut_held_client();
  await([&] { return waits_for_lock(); });
  proxy.release();
  expect_once("committed late");

  EXPECT_THAT(process->stop(), AllOf(exits(0), Not(exits(0, "stale"))));
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetOutages, WhatTheSlotHasConfirmedSurvivesACrashOfTheTarget) {
  catch_up();
  for (const char* text : {"one", "two"}) {
    note(text);
    EXPECT_THAT(drain(), exits(0));
    other.stop(SIGQUIT);
    other.start();
    EXPECT_EQ(copies_of(text), "1");
  }
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetOutages, ATargetThatIsDownIsWaitedForButFailsADrain) {
  other.stop();
  EXPECT_THAT(drain(), exits(1, "could not connect to the target"));
  Process process{feed(), launch()};
  process.await_message("could not connect to the target", 2);
  EXPECT_EQ(slots(), "");
  other.start();
  await_equal();

  for (const int signal : {SIGINT, SIGQUIT}) {
    const std::size_t failures = count(process.err(), "could not connect to the target");
    other.stop(signal);
    note(std::to_string(signal));
    process.await_message("could not connect to the target", failures + 1);
    other.start();
    expect_once(std::to_string(signal));
  }
  const std::size_t failures = count(process.err(), "could not connect to the target");
  other.stop();
  note("while stopped");
  process.await_message("could not connect to the target", failures + 1);
  EXPECT_THAT(process.stop(), exits(0));
  EXPECT_THAT(drain(), exits(1, "could not connect to the target"));

  other.start();
  url = url_of(proxy.host());
  proxy.hold_at({"while stopped"}, Proxy::Held::request);
  Process draining{feed({"--drain"}), launch()};
  await([&] { return proxy.holding(); });
  other.stop();
  proxy.cut();
  EXPECT_THAT(draining.wait(), exits(1, "the target"));
  other.start();
  EXPECT_EQ(catch_up(), 0U);
}

TEST_F(TargetOutages, AUsersLockShowsAsAStallAndDoesNotHoldUpAStop) {
  EXPECT_THAT(drain({"--progress"}), exits(0, "walcat: 1 row, "));
  Sql user = target_session();
  const auto block = [&](const std::string& text) {
    user("BEGIN; LOCK notes");
    note(text);
    await([&] { return waits_for_lock(); });
  };
  const Scraper metrics;
  auto process = start(feed({"--stall-timeout=1", metrics.option()}));
  block("stalled");
  process->await_message("the output has stalled");
  await([&] { return !db.active("s") && metrics["output_stalled"] == 1; });
  EXPECT_GT(metrics["output_waiting_seconds"], 0);
  EXPECT_THAT(metrics.health(), EndsWith("503"));
  user("COMMIT");
  expect_once("stalled");
  await([&] { return metrics["output_stalled"] == 0 && metrics["lag_bytes"] == 0; });
  EXPECT_EQ(metrics["changes_total"], 2);
  EXPECT_GT(metrics["output_bytes_total"], 0);
  EXPECT_THAT(process->stop(), exits(0, "the output moves again"));

  process = start(feed());
  block("stopped");
  process->signal(SIGTERM);
  // As for any output, the stop allows five seconds to deliver and two to close.
  EXPECT_THAT(process->wait(15s), exits(0));
  await([&] { return !waits_for_lock(); });
  user("COMMIT");
  EXPECT_EQ(catch_up(), 0U);
}

using TargetFarAway = TargetOutages;

// By default a server promises room for 6,400 locks, and walcat should leave half of it.
TEST_F(TargetFarAway, ThousandsOfTablesCostFewRoundTripsAndLocks) {
  const int tables = setting("WALCAT_TABLES", 2000);
  const auto for_each_table = [&](const std::string& statements) {
    db.sql(
        fmt::format("DO $$ BEGIN FOR n IN 1 .. {} LOOP EXECUTE format($s${}$s$, 'many' || n); "
                    "IF n % 50 = 0 THEN COMMIT; END IF; END LOOP; END $$",
                    tables, statements));
  };
  url = url_of(proxy.host());
  proxy.delay(50ms);
  const auto expect_cheap = [&](const std::string& work) {
    const Instant began = Clock::now();
    const std::size_t earlier = proxy.round_trips();
    Process process{feed({"--drain"}), launch()};
    int locks = 0;
    await(
        [&] {
          std::this_thread::sleep_for(100ms);
          locks = std::max(locks, std::stoi(other.sql("SELECT count(*) FROM pg_locks")));
          return !process.running();
        },
        4min);
    const std::size_t round_trips = proxy.round_trips() - earlier;
    std::cout << fmt::format("{}: {} ms, {} round trips, {} locks\n", work,
                             (Clock::now() - began) / 1ms, round_trips, locks)
              << std::flush;
    EXPECT_THAT(process.wait(), AllOf(exits(0), Not(exits(0, "stale"))));
    EXPECT_LT(round_trips, 50 + (tables / 20)) << work;
    EXPECT_LT(locks, 3200) << work;
  };
  for_each_table("CREATE TABLE %1$s (id int PRIMARY KEY, v int); INSERT INTO %1$s VALUES (1), (2)");
  expect_cheap("first copy");
  for_each_table(
      "INSERT INTO %1$s VALUES (3); UPDATE %1$s SET v = 5 WHERE id = 2; DELETE FROM %1$s WHERE "
      "id = 1");
  expect_cheap("changes");
  for_each_table("ALTER TABLE %1$s ADD n int DEFAULT 7; INSERT INTO %1$s VALUES (4)");
  expect_cheap("new columns");
  const std::string all_rows =
      "SELECT count(*) || md5(string_agg(query_to_xml('TABLE ' || tablename || ' ORDER BY id', "
      "true, true, '')::text, '' ORDER BY tablename)) FROM pg_tables WHERE tablename LIKE 'many%'";
  EXPECT_EQ(target(all_rows), db.sql(all_rows));
}

}  // namespace
}  // namespace walcat::test
