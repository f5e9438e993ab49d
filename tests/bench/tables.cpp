// The catalog of a database with many tables, also over a slow link.
#include "bench/table_server.hpp"
#include "support/proxy.hpp"

namespace walcat::bench {
namespace {

using namespace test;

/// The seconds from the first insert to the last line, with a pause before and a row for each
/// table.
double time_live_rows(TableServer& server, const Words& words) {
  server.begin_backlog("test_decoding");
  server.rewind();
  Process client{server.command(words), {.environment = server.environment()}};
  await([&] { return server.active("reading"); });
  std::this_thread::sleep_for(1500ms);
  const Instant start = Clock::now();
  server.repeat(1, 100, "INSERT INTO t%1$s DEFAULT VALUES");
  await([&] { return server.lines_with("COMMIT") == 100; });
  const double seconds = seconds_since(start);
  client.stop();
  return seconds;
}

void measure_slow_link(Bench& bench) {
  TableServer server{bench.rounds()};
  server.repeat(1, 450,
                "CREATE TABLE t%1$s (id serial PRIMARY KEY, v text); ALTER TABLE t%1$s REPLICA "
                "IDENTITY FULL");
  server.begin_backlog("pgoutput");
  server.repeat(1, 450, "INSERT INTO t%1$s DEFAULT VALUES");
  Proxy proxy{server.host()};
  proxy.delay(50ms);
  const Words slowly{"-h", proxy.host()};
  const double drain =
      server.time_drain(slowly + Words{"--format=json", "--publication=everything"});
  bench.judge(
      fmt::format("450 FULL tables over a 50 ms link: a drain takes {:.2f} s, of under 5 s", drain),
      drain < 5 && server.lines_with(R"("key":{"id")") == 450);

  std::vector<double> plain;
  std::vector<double> filtered;
  for (int round = 0; round < bench.rounds(); ++round) {
    plain.push_back(time_live_rows(server, slowly));
    filtered.push_back(time_live_rows(server, slowly + Words{"--table=t*"}));
  }
  bench.judge(fmt::format("live rows of 100 tables over that link take {:.2f} s with a filter, "
                          "within 0.2 s of {:.2f} s without",
                          median(filtered), median(plain)),
              median(filtered) <= median(plain) + 0.2);
}

void measure_snapshots(Bench& bench, TableServer& server) {
  const Words snapshot{"--create-slot", "--snapshot", "--format=json", "--publication=everything"};
  double first_rate = 0;
  int tables = 0;
  for (const int wanted : {1000, 4000, 10'000}) {
    // Up to here the server has its default room for locks, which pg_dump would now exceed too.
    if (wanted > 4000) server.configure("max_locks_per_transaction = 128");
    server.repeat(std::exchange(tables, wanted) + 1, wanted,
                  "CREATE TABLE t%1$s (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE); INSERT "
                  "INTO t%1$s VALUES (1)");
    const double plain = server.time_drain(snapshot);
    const double filtered = server.time_drain(snapshot + Words{"--table=t*"});
    if (first_rate == 0) first_rate = filtered / tables;
    const double growth = filtered / tables / first_rate;
    bench.judge(fmt::format("a snapshot of {} tables with 3 indexes each takes {:.2f} s with a "
                            "filter: {:.2f} times as long as without, and "
                            "{:.2f} times as long a table as at 1000; both within 1.5",
                            tables, filtered, filtered / plain, growth),
                filtered <= 1.5 * plain && growth <= 1.5 &&
                    server.lines_with(R"("op":"read")") == static_cast<std::size_t>(tables));
  }
}

void measure_patterns(Bench& bench, TableServer& server) {
  server.begin_backlog("test_decoding");
  server.repeat(1, 10'000, "INSERT INTO t%1$s VALUES (2)");
  const auto time_with = [&](int count) {
    Words patterns;
    for (int number = 1; number <= count; ++number)
      patterns.push_back(fmt::format("--exclude-table=t{}?", number));
    return server.time_drain(patterns);
  };
  const double one = time_with(1);
  const double many = time_with(1000);
  bench.judge(
      fmt::format(
          "1000 patterns on 10000 tables take {:.2f} s, within 1.5 times one pattern's {:.2f} s",
          many, one),
      many <= 1.5 * one);
}

void measure_partitions(Bench& bench) {
  TableServer server{bench.rounds()};
  server.sql("CREATE TABLE ev (a int, b int) PARTITION BY LIST (a)");
  server.repeat(0, 100,
                "CREATE TABLE ev%1$s PARTITION OF ev FOR VALUES IN (%1$s) PARTITION BY LIST (b)");
  for (int parent = 0; parent <= 100; ++parent)
    server.repeat(
        1, 100,
        fmt::format("CREATE TABLE ev{0}_%1$s PARTITION OF ev{0} FOR VALUES IN (%1$s)", parent));
  server.begin_backlog("test_decoding");
  for (int round = 0; round < 5; ++round)
    server.repeat(0, 100, "INSERT INTO ev SELECT %1$s, generate_series(1, 100)");
  const double plain = server.time_drain({});
  server.sql("CREATE ROLE logged LOGIN SUPERUSER; ALTER ROLE logged SET log_statement = 'all'");
  const double filtered = server.time_drain({"--table=ev", "-Ulogged"});
  const auto queries =
      count(server.log(), "statement: ") / static_cast<std::size_t>(bench.rounds());
  bench.judge(fmt::format("50500 changes of 10100 partitions take {} queries, of under 20, and "
                          "{:.2f} s; {:.2f} s without a filter",
                          queries, filtered, plain),
              queries < 20 && server.lines_with("INSERT") == 50'500);
}

}  // namespace

void measure_many_tables(Bench& bench) {
  fmt::print("many tables\n");
  measure_slow_link(bench);
  {
    TableServer server{bench.rounds()};
    measure_snapshots(bench, server);
    measure_patterns(bench, server);
  }
  measure_partitions(bench);
}

}  // namespace walcat::bench
