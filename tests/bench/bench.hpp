#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/figures.hpp"
#include "support/cluster.hpp"

namespace walcat::bench {

/// Another walcat, such as the last release, that WALCAT_BASELINE names. It runs beside this one.
std::optional<std::string> baseline_program();

/// A size from /proc/PID/status, such as "VmHWM".
double megabytes_of(const test::Process& process, std::string_view field);
/// In seconds, with that of its children, running or ended. Zero once the process is gone.
double cpu_of(pid_t process);
double cpu_of(const test::Cluster& server);

/// A server with the benchmark's table, and the score so far.
class Bench {
 public:
  /// The system's server, unless `bin` has the programs of another.
  explicit Bench(const std::string& bin = {});

  test::Cluster& server() { return server_; }
  const test::TempDir& folder() const { return folder_; }
  int rounds() const { return rounds_; }

  /// Empties the table and fills it again behind a slot of each plugin, named after it. Returns the
  /// end.
  Lsn make_backlog(int transactions, int rows_each, const std::string& text = "md5(n::text)");
  Lsn add_rows(int transactions, int rows_each, const std::string& text = "md5(n::text)");
  /// 2M rows, with a checkpoint after each 250,000.
  Lsn add_large_backlog();
  /// Makes the slot "reading" a new copy of the plugin's.
  void rewind(const std::string& plugin = "test_decoding");
  /// The command that streams "reading".
  static test::Words reader(const std::string& program, const std::string& file);

  /// Prints whether a target is met.
  void judge(const std::string& target, bool met);
  int missed() const { return missed_; }

 private:
  test::Cluster server_;
  test::TempDir folder_;
  int rounds_;
  bool has_wal2json_;
  int rows_ = 0;
  int missed_ = 0;
};

struct Run {
  double seconds = 0;
  double megabytes = 0;
};

Run time_run(Bench& bench, const test::Words& command);
/// Of the table as it is, into a file with --exactly-once.
Run time_copy(Bench& bench, const std::string& program, const test::Words& how);

/// Each prints its figures and judges them. `only` narrows the races to names that contain it.
std::vector<Race> measure_throughput(Bench& bench, const std::string& only);
/// On a server 18 of its own.
void measure_stray_abort_cure();
void measure_jobs(Bench& bench);
void measure_latency(Bench& bench);
void measure_exec(Bench& bench);
void measure_memory(Bench& bench);
/// Of the table as it is. Returns walcat's peak memory in megabytes.
double race_snapshot(Bench& bench, const std::string& rows);
void measure_backfill(Bench& bench);
void measure_huge_transaction(Bench& bench);
void measure_idling(Bench& bench);
/// These three have servers of their own.
void measure_linear_cost(Bench& bench);
void measure_many_tables(Bench& bench);
void measure_growth(Bench& bench);
void measure_kafka(Bench& bench);
void race_debezium_format(Bench& bench);
void race_jobs_to_kafka(Bench& bench);
void race_incremental_snapshot(Bench& bench);
/// On a server 18 of its own.
void measure_open_transactions(Bench& judged);
/// On two servers 18 of its own.
void race_subscription(Bench& bench);
/// The parts "verify", "cutover" and "mask", or all three if `only` is empty.
void measure_proofs(Bench& bench, std::string_view only);
/// The parts "duckdb" and "ducklake", each also with "-batches", or all four if `only` is empty.
void measure_warehouses(Bench& bench, std::string_view only);
void soak(Bench& bench);

}  // namespace walcat::bench
