// Memory and descriptors over a long run under pgbench, with reconnects.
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
  std::vector<double> megabytes;
  std::vector<double> descriptors;
};

/// The median of a quarter of the run.
double quarter(const std::vector<double>& samples, long index) {
  const long size = std::ssize(samples) / 4;
  return median({samples.begin() + (index * size), samples.begin() + ((index + 1) * size)});
}

void sample(Soaked& reader) {
  if (!reader.process->running()) throw std::runtime_error{reader.process->err()};
  reader.scraper.page();
  reader.megabytes.push_back(static_cast<double>(reader.process->status_field("VmRSS")) / 1024);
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
    reader.process = std::make_unique<Process>(
        Words{walcat_program(), "-dpostgres", "-S", reader.slot, "--create-slot", "--start",
              "--progress", reader.scraper.option()} +
            reader.options,
        launch);
    await([&] { return reader.scraper["connected"] == 1; });
  }

  const int minutes = setting("WALCAT_SOAK_MINUTES", 20);
  const Process load{{pgbench, "-c2", "-R300", "-T86400", "postgres"}, launch};
  for (int tick = 1; tick <= minutes * 30; ++tick) {
    std::this_thread::sleep_for(2s);
    for (Soaked& reader : readers) {
      sample(reader);
      if (tick % 10 == 5) server.terminate_walsender(reader.slot);
    }
  }

  fmt::print("{} minutes under pgbench; the second quarter against the last\n", minutes);
  for (const Soaked& reader : readers) {
    const double early = quarter(reader.megabytes, 1);
    const double late = quarter(reader.megabytes, 3);
    bench.judge(
        fmt::format("{}: {:.1f} and {:.1f} MB, {} and {} descriptors; {} changes, {} reconnects",
                    reader.slot, early, late, quarter(reader.descriptors, 1),
                    quarter(reader.descriptors, 3), reader.scraper["changes_total"],
                    reader.scraper["reconnects_total"]),
        late <= early * 1.05 && quarter(reader.descriptors, 3) <= quarter(reader.descriptors, 1) &&
            reader.scraper["reconnects_total"] >= minutes);
  }
}

}  // namespace walcat::bench
