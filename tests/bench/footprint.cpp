#include <fmt/core.h>

#include "bench/bench.hpp"

namespace walcat::bench {
namespace {

using namespace test;

double peak_megabytes(Bench& bench, int transactions) {
  const Lsn end = bench.make_backlog("test_decoding", transactions, 1000);
  bench.rewind();
  const TempDir folder;
  // Measured while it lives: the peak that wait() reports includes ours from before the exec.
  Process client{Bench::reader(walcat_program(), folder / "out"),
                 {.environment = bench.server().environment()}};
  await([&] { return bench.server().confirmed("reading") >= end; }, 10min);
  const auto kilobytes = static_cast<double>(client.status_field("VmHWM"));
  client.stop();
  return kilobytes / 1024;
}

}  // namespace

void measure_memory(Bench& bench) {
  const double small = peak_megabytes(bench, 1000);
  const double large = peak_megabytes(bench, 10'000);
  fmt::print("peak memory\n");
  bench.judge(fmt::format("{:.1f} MB at 1M rows and {:.1f} MB at 10M: within 10%, and under 24 MB",
                          small, large),
              large <= small * 1.1 && std::max(small, large) < 24);
}

void measure_idling(Bench& bench) {
  bench.make_backlog("test_decoding", 1, 1);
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
  bench.judge(fmt::format("{} wake-ups in a minute, of the two timers' 12", during), during <= 12);
}

}  // namespace walcat::bench
