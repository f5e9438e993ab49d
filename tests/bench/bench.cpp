#include "bench/bench.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

#include "walcat/base/text.hpp"

namespace walcat::bench {
namespace {

/// With those of its children that have ended.
double seconds_in_stat(std::string_view process) {
  const std::string stat = test::read_file(fmt::format("/proc/{}/stat", process));
  if (stat.empty()) return 0;
  const auto fields = split(std::string_view{stat}.substr(stat.rfind(')')), ' ');
  double ticks = 0;
  for (std::size_t field = 12; field < 16; ++field) ticks += std::stod(std::string{fields[field]});
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace

double cpu_of(pid_t process) {
  const std::string list = fmt::format("/proc/{0}/task/{0}/children", process);
  for (;;) {
    const std::string children = test::read_file(list);
    double seconds = seconds_in_stat(std::to_string(process));
    for (const std::string_view child : split(children, ' '))
      if (!child.empty()) seconds += seconds_in_stat(child);
    // One that ended meanwhile may have been missed.
    if (test::read_file(list) == children) return seconds;
  }
}

double cpu_of(const test::Cluster& server) {
  return cpu_of(std::stoi(test::read_file(server.data_dir() + "/postmaster.pid")));
}

double megabytes_of(const test::Process& process, std::string_view field) {
  return static_cast<double>(process.status_field(field)) / 1024;
}

std::optional<std::string> baseline_program() {
  const char* const path = std::getenv("WALCAT_BASELINE");
  return path != nullptr ? std::optional<std::string>{path} : std::nullopt;
}

Bench::Bench(const std::string& bin)
    : server_({.bin = bin,
               .settings = "autovacuum = off\nmax_wal_size = 16GB\ncheckpoint_timeout = "
                           "1d\nshared_buffers = 128MB"}),
      rounds_(test::setting("WALCAT_BENCH_ROUNDS", 5)),
      has_wal2json_(bin.empty()) {
  server_.sql(
      "CREATE TABLE t (id bigint PRIMARY KEY, a int, b text, c timestamptz, d numeric, e bool);"
      "CREATE PUBLICATION everything FOR TABLE t");
}

Lsn Bench::make_backlog(int transactions, int rows_each, const std::string& text) {
  server_.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
  server_.sql("TRUNCATE t");
  for (const char* plugin : {"test_decoding", "pgoutput"}) server_.create_slot(plugin, plugin);
  if (has_wal2json_) server_.create_slot("wal2json", "wal2json");
  rows_ = 0;
  return add_rows(transactions, rows_each, text);
}

Lsn Bench::add_rows(int transactions, int rows_each, const std::string& text) {
  server_.sql(fmt::format(
      "DO $$ BEGIN FOR i IN 0..{0} - 1 LOOP INSERT INTO t SELECT n, n % 1000, {2}, now(), "
      "n / 100.0, n % 2 = 0 FROM generate_series({3} + i * {1} + 1, {3} + i * {1} + {1}) n; "
      "COMMIT; "
      "END LOOP; END $$",
      transactions, rows_each, text, rows_));
  rows_ += transactions * rows_each;
  server_.sql("CHECKPOINT");
  test::Process{{"sync"}}.wait(std::chrono::minutes{10});  // Or the first reader would pay for it.
  return server_.wal_end();
}

Lsn Bench::add_large_backlog() {
  for (int part = 0; part < 8; ++part) add_rows(250, 1000);
  return server_.wal_end();
}

void Bench::rewind(const std::string& plugin) {
  test::await([&] { return !server_.active("reading"); });
  server_.slot("reading", "pg_drop_replication_slot(slot_name)");
  server_.copy_slot(plugin, "reading");
}

test::Words Bench::reader(const std::string& program, const std::string& file) {
  return {program, "-d", "postgres", "-S", "reading", "--start", "-n", "-f", file};
}

void Bench::judge(const std::string& target, bool met) {
  fmt::print("  {}: {}\n", met ? "met" : "MISSED", target);
  static_cast<void>(std::fflush(stdout));
  if (!met) ++missed_;
}

}  // namespace walcat::bench
