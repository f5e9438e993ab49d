// --to=duckdb: and --to=ducklake:, beside the ways that need no walcat for the loading.
#include "support/warehouse.hpp"

#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "bench/bench.hpp"
#include "support/await.hpp"
#include "support/programs.hpp"
#include "walcat/base/text.hpp"

namespace walcat::bench {
namespace {

using namespace test;

/// The first child of a process; 0 if it has none.
pid_t child_of(pid_t parent) {
  pid_t child = 0;
  std::error_code gone;
  for (const auto& thread :
       std::filesystem::directory_iterator{fmt::format("/proc/{}/task", parent), gone})
    std::ifstream{thread.path() / "children"} >> child;
  return child;
}

/// 0 if the process has ended.
double peak_megabytes(pid_t process) {
  const std::string status = read_file(fmt::format("/proc/{}/status", process));
  const std::size_t at = status.find("VmHWM:");
  return at != std::string::npos ? std::stod(status.substr(at + 6)) / 1024 : 0;
}

class WarehouseRace {
 public:
  WarehouseRace(Bench& bench, Warehouse::Kind kind) : bench_(bench), kind_(kind) {
    source_.sql(
        "CREATE TABLE t (id bigint PRIMARY KEY, a int, b text, c timestamptz, d numeric(12, 2), e "
        "bool); "
        "CREATE PUBLICATION everything FOR ALL TABLES");
  }

  void refresh() {
    source_.sql(
        "ALTER TABLE t ADD customer uuid DEFAULT gen_random_uuid(), ADD state text DEFAULT 'paid', "
        "ADD tags text[] DEFAULT '{red,large}', ADD due date DEFAULT now(), "
        "ADD note text DEFAULT repeat(md5(random()::text), 4), "
        "ADD details jsonb DEFAULT jsonb_build_object('weight', random(), 'items', ARRAY[1, 2, "
        "3])");
    fill(500'000);
    const TempDir folder;
    const Words to_lines{walcat_program(),
                         "-dpostgres",
                         "-Slines",
                         "--publication=everything",
                         "--to=file:" + folder / "lines",
                         "--drain",
                         "--numbers-as-strings"};
    time(to_lines);
    time_first_copy();
    update(200'000);
    const double seconds = time(feed());
    const double macro =
        time(to_lines) + time({"duckdb", "-init", source_dir() + "/tests/bench/current_rows.sql",
                               folder / "db", "-c",
                               fmt::format("CREATE TABLE t AS SELECT data ->> 'id', data ->> "
                                           "'state', data FROM current_rows('{}', 'public', 't')",
                                           folder / "lines")},
                              /*is_own=*/false);
    source_.sql(
        "SELECT pg_drop_replication_slot('lines'); ALTER TABLE t DROP customer, DROP state, DROP "
        "tags, DROP due, DROP note, DROP details");
    bench_.judge(fmt::format("200,000 updates of 500,000 rows in {:.2f} s, of at most 4", seconds),
                 seconds < 4);
    bench_.judge(
        fmt::format("{:.1f} times as fast as a macro over JSON lines ({:.1f} s), of at least 16",
                    macro / seconds, macro),
        macro >= 16 * seconds);
  }

  void first_copy() {
    fill(5'000'000);
    std::vector<double> own;
    std::vector<double> plain;
    for (int round = 0; round < bench_.rounds(); ++round) {
      own.push_back(time_first_copy());
      plain.push_back(time_plain_copy());
    }
    bench_.judge(fmt::format("a first copy of 5M rows in {:.2f} s, {:.2f} times as long as \\copy "
                             "({:.2f} s), of at most 2",
                             median(own), median(own) / median(plain), median(plain)),
                 median(own) <= 2 * median(plain));
  }

  void few_changes() {
    fill(10'000'000);
    time_first_copy();
    std::vector<double> own;
    for (int round = 0; round < bench_.rounds(); ++round) {
      update(1000);
      own.push_back(time(feed()));
    }
    const double plain = time_plain_copy();
    bench_.judge(fmt::format("1,000 changes to 10M rows in {:.2f} s, {:.2f} of the time of \\copy "
                             "({:.2f} s), of at most 0.2",
                             median(own), median(own) / plain, plain),
                 median(own) <= plain / 5);
  }

  void many_batches() {
    fill(2'000'000);
    time_first_copy();
    Words live = feed();
    live.back() = "--every=10ms";
    {
      Process client{live + Words{"-s1", "-v"}, launch()};
      client.await_message("streaming initiated");
      // Under constant changes, each batch follows the one before.
      const std::jthread writer{[conninfo = source_.conninfo()](const std::stop_token& stop) {
        for (Sql session{conninfo}; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
          session(
              "UPDATE t SET a = a + 1 WHERE id = ANY (ARRAY(SELECT 1 + (random() * 2e6)::int FROM "
              "generate_series(1, 5))); INSERT INTO t SELECT max(id) + 1, 0, 'new' FROM t");
        }
      }};
      await(
          [&] {
            std::this_thread::sleep_for(5s);
            return std::stoi(warehouse_("SELECT commits FROM walcat.feeds")) > 1000;
          },
          60min);
    }
    await([&] { return !source_.active("s"); });
    time(feed());
    const double worn = time_scan();
    time_first_copy();
    const double fresh = time_scan();
    bench_.judge(fmt::format("a scan after 1,000 batches in {:.3f} s, {:.2f} times as long as on a "
                             "fresh copy, of at most 2",
                             worn, worn / fresh),
                 worn <= 2 * fresh);
  }

  void judge_memory() {
    bench_.judge(fmt::format("{:.0f} MB in walcat, of at most 128", own_megabytes_),
                 own_megabytes_ < 128);
    bench_.judge(fmt::format("{:.0f} MB in DuckDB, of at most 1,280", duckdb_megabytes_),
                 duckdb_megabytes_ < 1280);
  }

 private:
  Launch launch() const { return {.environment = source_.environment()}; }

  Words feed() const {
    return {walcat_program(),
            "-dpostgres",
            "-Ss",
            "--publication=everything",
            "--to=" + warehouse_.address(),
            "--drain"};
  }

  void fill(int rows) {
    source_.slot("s", "pg_drop_replication_slot(slot_name)");
    source_.sql(fmt::format(
        "TRUNCATE t; INSERT INTO t SELECT n, n % 1000, md5(n::text), now() - n * interval '1s', "
        "n / 100.0, n % 2 = 0 FROM generate_series(1, {}) n",
        rows));
    source_.sql("VACUUM ANALYZE t");
    source_.sql("CHECKPOINT");
    rows_ = rows;
  }

  /// Of random rows, in transactions of 100.
  void update(int rows) {
    source_.sql(fmt::format(
        "DO $$ BEGIN SET synchronous_commit = off; FOR i IN 1..{} LOOP UPDATE t SET a = a + 1, b = "
        "md5(b) WHERE id = ANY (ARRAY("
        "SELECT 1 + (random() * {})::int FROM generate_series(1, 100))); COMMIT; END LOOP; END $$",
        rows / 100, rows_ - 1));
    source_.sql("CHECKPOINT");
  }

  double time(const Words& command, bool is_own = true) {
    const Instant start = Clock::now();
    Process process{command, launch()};
    for (; is_own && process.running(); std::this_thread::sleep_for(10ms)) {
      own_megabytes_ = std::max(own_megabytes_, peak_megabytes(process.pid()));
      duckdb_megabytes_ =
          std::max(duckdb_megabytes_, peak_megabytes(child_of(child_of(process.pid()))));
    }
    if (const Outcome outcome = process.wait(10min); outcome.status != 0)
      throw std::runtime_error{outcome.err};
    return seconds_since(start);
  }

  double time_first_copy() {
    await([&] { return !source_.active("s"); });
    source_.slot("s", "pg_drop_replication_slot(slot_name)");
    warehouse_.remove();
    return time(feed());
  }

  /// Through a pipe, so that both sides work at once.
  double time_plain_copy() {
    const TempDir folder;
    const std::string attachment =
        kind_ == Warehouse::Kind::file
            ? "ATTACH 'db' AS w"
            : "LOAD ducklake; LOAD sqlite; ATTACH 'ducklake:sqlite:db' AS w (DATA_PATH 'files')";
    return time(
        {"sh", "-ec",
         fmt::format(
             R"sh(cd {}; {}/psql -Xc '\copy t TO STDOUT csv' | duckdb -c "{}; CREATE TABLE w.t (id bigint, a int, b text, )sh"
             R"sh(c timestamptz, d numeric(12, 2), e bool); COPY w.t FROM '/dev/stdin' (AUTO_DETECT false)")sh",
             folder.path(), server_of_version(18), attachment)},
        /*is_own=*/false);
  }

  /// Without the start of the program.
  double time_scan() const {
    std::string script = "SELECT 1 WHERE false;\n.timer on\n";
    for (int round = 0; round < 9; ++round) script += "SELECT max(COLUMNS(*)) FROM public.t;\n";
    const std::string output = warehouse_(script + ".timer off\n");
    std::vector<double> seconds;
    for (std::string_view line : split(output, '\n')) {
      if (consume(line, "Run Time (s): real ")) seconds.push_back(std::stod(std::string{line}));
    }
    return median(seconds);
  }

  Bench& bench_;
  Warehouse::Kind kind_;
  Cluster source_{{.bin = server_of_version(18),
                   .settings = "autovacuum = off\nmax_wal_size = 16GB\nshared_buffers = 128MB"}};
  Warehouse warehouse_{kind_};
  int rows_ = 0;
  double own_megabytes_ = 0;
  double duckdb_megabytes_ = 0;
};

}  // namespace

void measure_warehouses(Bench& bench, std::string_view only) {
  for (const auto kind : {Warehouse::Kind::file, Warehouse::Kind::lake}) {
    const bool is_lake = kind == Warehouse::Kind::lake;
    const std::string name = is_lake ? "ducklake" : "duckdb";
    const bool times = only.empty() || only == name;
    const bool wears = only.empty() || only == name + "-batches";
    if (!times && !wears) continue;
    fmt::print("into a {}\n", is_lake ? "DuckLake" : "DuckDB file");
    WarehouseRace race{bench, kind};
    if (times) {
      race.refresh();
      race.first_copy();
      race.few_changes();
    }
    if (wears) race.many_batches();
    race.judge_memory();
  }
}

}  // namespace walcat::bench
