#include <fmt/core.h>

#include "bench/bench.hpp"

namespace walcat::bench {

using namespace test;

Run time_run(Bench& bench, const Words& command) {
  const Instant start = Clock::now();
  Process client{command, {.environment = bench.server().environment()}};
  long kilobytes = 0;
  // Measured while it lives: the peak that wait() reports includes ours from before the exec.
  await(
      [&] {
        return kilobytes = std::max(kilobytes, client.status_field("VmHWM")), !client.running();
      },
      10min);
  const double seconds = seconds_since(start);
  if (const Outcome outcome = client.wait(); outcome.status != 0)
    throw std::runtime_error{outcome.err};
  return {seconds, static_cast<double>(kilobytes) / 1024};
}

Run time_copy(Bench& bench, const std::string& program, const Words& how) {
  const TempDir folder;
  const Run run =
      time_run(bench, Words{program, "-dpostgres", "-Scopied", "--create-slot", "--start",
                            "--drain", "--format=json", "--publication=everything",
                            "--exactly-once", "-f", folder / "out"} +
                          how);
  bench.server().slot("copied", "pg_drop_replication_slot(slot_name)");
  return run;
}

double race_snapshot(Bench& bench, const std::string& rows) {
  bench.server().sql("VACUUM t");  // Or the first reader would set the hint bits.
  std::vector<double> psql;
  std::vector<double> walcat;
  std::vector<double> baseline;
  double megabytes = 0;
  for (int round = 0; round < bench.rounds(); ++round) {
    const TempDir folder;
    psql.push_back(time_run(bench, {system_server() + "/psql", "-Xq", "-o", folder / "psql", "-c",
                                    "COPY (SELECT to_jsonb(t) FROM t) TO STDOUT"})
                       .seconds);
    std::filesystem::remove(folder / "psql");
    const Run ours = time_copy(bench, walcat_program(), {"--snapshot"});
    if (const auto program = baseline_program())
      baseline.push_back(time_copy(bench, *program, {"--snapshot"}).seconds);
    walcat.push_back(ours.seconds);
    megabytes = std::max(megabytes, ours.megabytes);
  }
  bench.judge(fmt::format("a snapshot of {} rows takes {:.2f} s, of at most psql's {:.2f} s", rows,
                          median(walcat), median(psql)),
              median(walcat) <= median(psql));
  if (!baseline.empty()) fmt::print("  the baseline takes {:.2f} s\n", median(baseline));
  return megabytes;
}

}  // namespace walcat::bench
