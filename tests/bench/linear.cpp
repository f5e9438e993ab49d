// That a backfill's cost grows no faster than the number of tables.
#include "bench/table_server.hpp"

namespace walcat::bench {
namespace {

using namespace test;

/// To files and pipes, and not to sockets.
double bytes_written_by(const Process& process) {
  const std::string counts = read_file(fmt::format("/proc/{}/io", process.pid()));
  return std::stod(counts.substr(counts.find("wchar:") + 6));
}

/// A walcat that copies every table, and goes on running.
struct FirstBackfill {
  explicit FirstBackfill(const TableServer& server)
      : client(server.command({"--create-slot", "--publication=everything", "--format=json",
                               "--backfill", "--exactly-once", "-F1", "-s1", "-f", file}),
               {.environment = server.environment()}) {}

  void measure(TableServer& server, int tables) {
    const auto has_ended = [&] {
      std::this_thread::sleep_for(500ms);  // Reading the file would take a core from the copy.
      if (!client.running()) throw std::runtime_error{client.err()};
      return count(read_file(file), "backfill_end") == static_cast<std::size_t>(tables);
    };
    await(has_ended, 30min);
    await_sync(server);
    megabytes_written = bytes_written_by(client) / 1e6;
    cpu_seconds = cpu_of(client.pid());
    fmt::print("  {} tables: {:.1f} MB written, {:.2f} s of CPU, {:.0f} MB of memory\n", tables,
               megabytes_written, cpu_seconds, megabytes_of(client, "VmHWM"));
  }

  /// Inserts a row, and waits until that is durable.
  static void await_sync(TableServer& server) {
    server.sql("INSERT INTO t1 SELECT max(id) + 1 FROM t1");
    await([&, end = server.wal_end()] { return server.confirmed("reading") >= end; }, 5min);
  }

  TempDir folder;
  std::string file = folder / "out";
  Process client;
  double megabytes_written = 0;
  double cpu_seconds = 0;
};

double kilobytes_of_a_sync(TableServer& server, const Process& client) {
  std::vector<double> samples;
  for (int round = 0; round < 9; ++round) {
    const double before = bytes_written_by(client);
    FirstBackfill::await_sync(server);
    samples.push_back((bytes_written_by(client) - before) / 1000);
  }
  return median(samples);
}

/// The whole server's, in percent of a core. No publication has an unlogged table.
double server_load_under_ddl(TableServer& server) {
  server.sql("CHECKPOINT");
  const double before = cpu_of(server);
  const Instant start = Clock::now();
  for (int round = 0; round < 12; ++round) {
    server.sql(round % 2 == 0 ? "CREATE UNLOGGED TABLE unrelated (id int)"
                              : "DROP TABLE unrelated");
    std::this_thread::sleep_for(4s);
  }
  return 100 * (cpu_of(server) - before) / seconds_since(start);
}

}  // namespace

void measure_linear_cost(Bench& bench) {
  fmt::print("the first backfill of tables with one row\n");
  const int few = setting("WALCAT_BENCH_TABLES", 10'000);
  const int many = 3 * few;
  const std::string table =
      "CREATE TABLE t%1$s (id int PRIMARY KEY, v text); INSERT INTO t%1$s VALUES (1, ''v'')";
  TableServer server{bench.rounds()};

  server.repeat(1, few, table);
  FirstBackfill small{server};
  small.measure(server, few);
  small.client.stop();
  server.rewind(/*copies_base=*/false);
  server.repeat(few + 1, many, table);
  FirstBackfill large{server};
  large.measure(server, many);

  const double bytes = large.megabytes_written / small.megabytes_written;
  const double cpu = large.cpu_seconds / small.cpu_seconds;
  bench.judge(fmt::format("three times the tables take {:.2f} times the bytes and {:.2f} times the "
                          "CPU, of at most 3.5",
                          bytes, cpu),
              bytes <= 3.5 && cpu <= 3.5);
  const double sync = kilobytes_of_a_sync(server, large.client);
  bench.judge(fmt::format("a sync after one insert writes {:.1f} kB, of under 20 kB", sync),
              sync < 20);
  const double load = server_load_under_ddl(server);
  bench.judge(
      fmt::format("unrelated DDL every 4 s costs the server {:.1f}% of a core, of under 5%", load),
      load < 5);
  const double memory = megabytes_of(large.client, "VmHWM");
  bench.judge(fmt::format("the peak of memory is {:.0f} MB, of under 150 MB", memory),
              memory < 150);
}

}  // namespace walcat::bench
