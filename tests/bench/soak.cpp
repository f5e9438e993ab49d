// Memory and descriptors over a long run under pgbench, with reconnects.
#include <algorithm>
#include <fstream>

#include <fmt/core.h>

#include "bench/bench.hpp"
#include "support/broker.hpp"
#include "support/metrics.hpp"

namespace walcat::bench {
namespace {

using namespace test;

struct Soaked {
  std::string slot;
  Words options;
  Scraper scraper;
  std::unique_ptr<Process> process;
  std::string heap_log;
  std::vector<double> descriptors;
};

std::vector<double> quarter(const std::vector<double>& samples, long index) {
  const long size = std::ssize(samples) / 4;
  return {samples.begin() + (index * size), samples.begin() + ((index + 1) * size)};
}

// Resident memory would not do. It jumps by megabytes when malloc gives free memory back, and when
// the kernel drops pages of code, which can hide a leak.
std::vector<double> allocated_kilobytes(const Soaked& reader) {
  std::ifstream log{reader.heap_log};
  std::vector<double> samples;
  for (double bytes = 0; log >> bytes;) samples.push_back(bytes / 1024);
  if (samples.empty()) throw std::runtime_error{"the heap probe wrote nothing"};
  return samples;
}

void sample(Soaked& reader) {
  if (!reader.process->running()) throw std::runtime_error{reader.process->err()};
  reader.scraper.page();
  const std::filesystem::directory_iterator open{fmt::format("/proc/{}/fd", reader.process->pid())};
  reader.descriptors.push_back(static_cast<double>(std::distance(open, {})));
}

}  // namespace

void soak(Bench& bench) {
  Cluster& server = bench.server();
  const Broker broker;
  const Launch launch{.environment = server.environment()};
  const std::string pgbench = system_server() + "/pgbench";
  must_run({pgbench, "-iqs2", "postgres"}, launch);
  // With a key in every table, the caches for lines and for Kafka's keys are trimmed together.
  server.sql("ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY");
  server.sql("CREATE PUBLICATION soak FOR ALL TABLES");

  std::vector<Soaked> readers;
  readers.push_back({"raw", {"-f/dev/null", "--table=pgbench_*"}});
  readers.push_back({"file",
                     {"--format=json", "--publication=soak", "--exactly-once", "--rotate-size=10MB",
                      "-f", bench.folder() / "soak"}});
  readers.push_back(
      {"kafka",
       {"--format=json", "--publication=soak", "--exactly-once", "--kafka=" + broker.address()}});
  for (Soaked& reader : readers) {
    reader.heap_log = bench.folder() / (reader.slot + ".heap");
    Launch probed = launch;
    probed.environment["LD_PRELOAD"] = WALCAT_HEAP_PROBE;
    probed.environment["WALCAT_HEAP_LOG"] = reader.heap_log;
    // malloc counts what is in its threads' caches as allocated, and they fill slowly.
    probed.environment["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0";
    probed.environment["WALCAT_TEST_RETRY"] = "200ms";
    reader.process = std::make_unique<Process>(
        Words{walcat_program(), "-dpostgres", "-S", reader.slot, "--create-slot", "--start",
              "--progress", reader.scraper.option()} +
            reader.options,
        probed);
    await([&] { return reader.scraper["connected"] == 1; });
  }

  const int minutes = setting("WALCAT_SOAK_MINUTES", 20);
  const Process load{{pgbench, "-c2", "-R300", "-T86400", "postgres"}, launch};
  for (int tick = 1; tick <= minutes * 30; ++tick) {
    std::this_thread::sleep_for(2s);
    for (Soaked& reader : readers) {
      sample(reader);
      // Each reconnect adds pgbench's four tables to a cache that is trimmed after 500 entries. At
      // this rate, each quarter of 20 minutes has a trim, and so the same minimum.
      server.terminate_walsender(reader.slot);
    }
  }

  fmt::print("{} minutes under pgbench; the second quarter against the last\n", minutes);
  for (const Soaked& reader : readers) {
    const std::vector<double> allocated = allocated_kilobytes(reader);
    // Buffers come and go, but a leak raises the minimum.
    const double early = std::ranges::min(quarter(allocated, 1));
    const double late = std::ranges::min(quarter(allocated, 3));
    const double early_descriptors = median(quarter(reader.descriptors, 1));
    const double late_descriptors = median(quarter(reader.descriptors, 3));
    bench.judge(fmt::format("{}: {:.0f} and {:.0f} kB allocated, {} and {} descriptors; "
                            "{:.1f} MB resident at most, {} changes, {} reconnects",
                            reader.slot, early, late, early_descriptors, late_descriptors,
                            megabytes_of(*reader.process, "VmHWM"), reader.scraper["changes_total"],
                            reader.scraper["reconnects_total"]),
                late <= early * 1.05 && late_descriptors <= early_descriptors &&
                    reader.scraper["reconnects_total"] >= minutes);
  }
}

}  // namespace walcat::bench
