// How time and memory grow with tables that come and go, with columns, files and a value's size.
#include <filesystem>

#include "bench/table_server.hpp"

namespace walcat::bench {
namespace {

using namespace test;

void measure_passing_tables(Bench& bench, const Words& words) {
  TableServer server{bench.rounds()};
  server.begin_backlog(words.empty() ? "test_decoding" : "pgoutput");
  server.rewind();
  Process client{server.command(words + Words{"--format=json", "--table=*"}),
                 {.environment = server.environment()}};
  await([&] { return server.active("reading"); });
  const auto memory_after = [&](int first, int last) {
    server.repeat(first, last,
                  "CREATE TABLE t%1$s (id int PRIMARY KEY, v text); INSERT INTO t%1$s VALUES (1); "
                  "DROP TABLE t%1$s");
    await([&] { return server.lines_with("insert") == static_cast<std::size_t>(last); }, 10min);
    return megabytes_of(client, "VmRSS");
  };
  const double early = memory_after(1, 2500);
  const double late = memory_after(2501, 10'000);
  bench.judge(fmt::format("{}: {:.1f} MB after 10000 rounds of create, insert and drop, within 10% "
                          "of {:.1f} MB after 2500",
                          server.slot("base", "plugin"), late, early),
              late <= 1.1 * early);
}

void measure_wide_rows(Bench& bench) {
  TableServer server{bench.rounds()};
  const auto time_with = [&](int columns) {
    server.sql(
        fmt::format("CREATE TABLE t{0} (); ALTER TABLE t{0} REPLICA IDENTITY FULL", columns));
    server.repeat(
        1, columns,
        fmt::format("ALTER TABLE t{} ADD c%1$s int2 DEFAULT nullif(%1$s %% 2, 0)", columns));
    server.begin_backlog("test_decoding");
    server.sql(fmt::format("INSERT INTO t{0} SELECT FROM generate_series(1, {1}); DELETE FROM t{0}",
                           columns, 3'200'000 / columns));
    // The plugin takes quadratic time for a row with nulls, and a slow server makes us read often.
    return server.time_drain({"--format=json", "--exclude-column=c2"}, /*user_cpu_only=*/true);
  };
  const double narrow = time_with(100);
  const double wide = time_with(1600);
  bench.judge(
      fmt::format("the same values from test_decoding take {:.2f} s of user CPU in 1600 columns, "
                  "within 3 times {:.2f} s in 100",
                  wide, narrow),
      wide <= 3 * narrow);  // Quadratic work would take 16 times as long.
}

void measure_rotation(Bench& bench) {
  TableServer server{bench.rounds()};
  server.sql("CREATE TABLE t (v text)");
  server.begin_backlog("test_decoding");
  server.repeat(1, 500, "INSERT INTO t VALUES (repeat(''x'', 1024))");
  const double alone = server.time_drain({"--rotate-size=1kB"});
  for (int number = 0; number < 100'000; ++number)
    write_file(fmt::format("{}.2020010100{:07}", server.file, number), "");
  const double crowded = server.time_drain({"--rotate-size=1kB"});
  bench.judge(
      fmt::format(
          "500 rotations take {:.2f} s beside 100000 files, within 1.5 times {:.2f} s beside none",
          crowded, alone),
      crowded <= 1.5 * alone);
}

void measure_huge_value(Bench& bench) {
  constexpr double size = 200;
  TableServer server{bench.rounds()};
  server.sql("CREATE TABLE t (v text)");
  server.begin_backlog("pgoutput");
  server.sql("INSERT INTO t VALUES (repeat('abcdefg\"', 200 * 1024 * 128))");
  for (const char* format : {"--format=json", "--format=wal2json"}) {
    server.rewind();
    Process client{server.command({format, "--publication=everything"}),
                   {.environment = server.environment()}};
    await([&] { return std::filesystem::file_size(server.file) > 225U << 20U; }, 10min);
    std::this_thread::sleep_for(5s);
    const double peak = megabytes_of(client, "VmHWM");
    const double left = megabytes_of(client, "VmRSS");
    bench.judge(fmt::format("{}: a value of 200 MB takes {:.2f} times its size, of at most 3, and "
                            "{:.1f} MB stay, of under 32",
                            format, peak / size, left),
                peak <= 3 * size && left < 32);
    client.stop();
  }
}

}  // namespace

void measure_growth(Bench& bench) {
  fmt::print("growth\n");
  measure_passing_tables(bench, {"--publication=everything"});
  measure_passing_tables(bench, {});
  measure_wide_rows(bench);
  measure_rotation(bench);
  measure_huge_value(bench);
}

}  // namespace walcat::bench
