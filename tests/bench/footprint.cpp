#include <fmt/format.h>

#include "bench/bench.hpp"

namespace walcat::bench {
namespace {

using namespace test;

double peak_megabytes(Bench& bench, Lsn end, const TempDir& folder = {}, const Words& format = {}) {
  bench.rewind(format.empty() ? "test_decoding" : "pgoutput");
  // Measured while it lives: the peak that wait() reports includes ours from before the exec.
  Process client{Bench::reader(walcat_program(), folder / "out") + format,
                 {.environment = bench.server().environment()}};
  await([&] { return bench.server().confirmed("reading") >= end; }, 10min);
  const double peak = megabytes_of(client, "VmHWM");
  client.stop();
  return peak;
}

}  // namespace

void measure_memory(Bench& bench) {
  const double small = peak_megabytes(bench, bench.make_backlog(1000, 1000));
  fmt::print("snapshots, and peak memory\n");
  const double small_snapshot = race_snapshot(bench, "1M");
  const double large = peak_megabytes(bench, bench.make_backlog(10'000, 1000));
  const double large_snapshot = race_snapshot(bench, "10M");
  bench.judge(
      fmt::format("snapshots take {:.1f} and {:.1f} MB: within 10%, and under 32 MB",
                  small_snapshot, large_snapshot),
      large_snapshot <= small_snapshot * 1.1 && std::max(small_snapshot, large_snapshot) < 32);
  bench.judge(
      fmt::format(
          "streaming takes {:.1f} MB at 1M rows and {:.1f} MB at 10M: within 10%, and under 24 MB",
          small, large),
      large <= small * 1.1 && std::max(small, large) < 24);
}

void measure_huge_transaction(Bench& bench) {
  const Lsn end = bench.make_backlog(1, 1'000'000, "repeat(md5(n::text), 32)");
  fmt::print("peak memory for one transaction\n");
  for (const Words& format : {Words{"--format=json"}, Words{"--format=wal2json"},
                              Words{"--format=wal2json", "-oinclude-lsn"}}) {
    const TempDir folder;
    const double peak =
        peak_megabytes(bench, end, folder, format + Words{"--publication=everything"});
    const auto megabytes = std::filesystem::file_size(folder / "out") >> 20U;
    bench.judge(fmt::format("{}: {:.1f} MB for {} MB of output, of under 32 MB",
                            fmt::join(format, " "), peak, megabytes),
                peak < 32 && megabytes > 1024);
  }
}

void measure_idling(Bench& bench) {
  bench.make_backlog(1, 1);
  bench.rewind();
  Process client{Bench::reader(walcat_program(), bench.folder() / "idle"),
                 {.environment = bench.server().environment()}};
  // The server logs its running transactions once more after the last commit.
  std::this_thread::sleep_for(35s);
  const auto wake_ups = [&] { return client.status_field("voluntary_ctxt_switches", true); };
  const long before = wake_ups();
  std::this_thread::sleep_for(60s);
  const long during = wake_ups() - before;
  client.stop();
  fmt::print("idle\n");
  // Six are for status updates, and four for each of the two times that we ask for a reply.
  bench.judge(fmt::format("{} wake-ups in a minute, of the timers' 14", during), during <= 14);
}

}  // namespace walcat::bench
