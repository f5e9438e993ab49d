#include <filesystem>
#include <fstream>

#include <fmt/core.h>

#include "bench/bench.hpp"
#include "walcat/base/text.hpp"

namespace walcat::bench {
namespace {

using namespace test;

struct Costs {
  std::vector<double> first_line;
  std::vector<double> delay;
  std::vector<double> user;
  std::vector<double> system;
  std::vector<double> megabytes;
  std::vector<double> spilled;
  std::vector<double> small;
};

bool ends_with_marker(const std::string& path) {
  std::string tail(300, '\0');
  std::ifstream file{path, std::ios::binary};
  file.seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail));
  return contains(tail, "marker");
}

Words feed(const Words& program, const std::string& file) {
  return Bench::reader(program.front(), file) + Words{program.begin() + 1, program.end()} +
         Words{"--format=json", "--publication=everything"};
}

void follow_batch_job(Bench& bench, const Words& program, Costs& costs) {
  bench.make_backlog(0, 0);
  bench.rewind("pgoutput");
  const TempDir folder;
  Process client{feed(program, folder / "out"), {.environment = bench.server().environment()}};
  await([&] { return bench.server().active("reading"); });
  bench.server().sql(
      "INSERT INTO t SELECT n, n % 1000, md5(n::text), now(), n / 100.0, n % 2 = 0 "
      "FROM generate_series(1, 3000000) n");
  const Instant start = Clock::now();
  bench.server().sql("INSERT INTO t (id, b) VALUES (0, 'marker')");
  const std::string out = folder / "out";
  await([&] { return std::filesystem::exists(out) && !std::filesystem::is_empty(out); }, 600s);
  costs.first_line.push_back(seconds_since(start));
  await([&] { return ends_with_marker(out); }, 600s - (Clock::now() - start));
  costs.delay.push_back(seconds_since(start));
  costs.megabytes.push_back(megabytes_of(client, "VmHWM"));
  client.stop();
  costs.user.push_back(client.user_seconds());
  costs.system.push_back(client.cpu_seconds() - client.user_seconds());
  costs.spilled.push_back(std::stod(bench.server().sql(
      "SELECT spill_bytes / 1e6 FROM pg_stat_replication_slots WHERE slot_name = 'reading'")));
}

void drain_small_ones(Bench& bench, const Words& program, Costs& costs) {
  bench.rewind("pgoutput");
  const TempDir folder;
  costs.small.push_back(time_run(bench, feed(program, folder / "out") + Words{"--drain"}).seconds);
}

}  // namespace

void measure_open_transactions(Bench& judged) {
  Bench bench{server_of_version(18)};
  const auto baseline = baseline_program();
  const Words without = baseline ? Words{*baseline} : Words{walcat_program(), "--spool-size=0"};
  Costs before;
  Costs now;
  for (int round = 0; round < bench.rounds(); ++round) {
    follow_batch_job(bench, without, before);
    follow_batch_job(bench, {walcat_program()}, now);
  }
  bench.make_backlog(200'000, 1);
  for (int round = 0; round < bench.rounds(); ++round) {
    drain_small_ones(bench, without, before);
    drain_small_ones(bench, {walcat_program()}, now);
  }
  fmt::print("a small commit after an INSERT of 3M rows, against {}\n", without.back());
  const auto judge = [&](std::string_view what, std::vector<double> Costs::* figure, double most) {
    judged.judge(fmt::format("{}: {:.2f} against {:.2f}, of at most {} times that", what,
                             median(now.*figure), median(before.*figure), most),
                 median(now.*figure) <= most * median(before.*figure));
  };
  judge("seconds until it is in the file", &Costs::delay, 0.4);
  // Nothing of a streamed transaction is written before its commit arrives.
  fmt::print("  {:.2f} s of that pass until the server has sent the large one\n",
             median(now.first_line));
  judge("MB spilled on the server", &Costs::spilled, 0);
  // This target is against 0.2.0. The spool itself saves no system CPU.
  if (baseline) judge("seconds of system CPU", &Costs::system, 0.5);
  judge("seconds for 200,000 one-row transactions", &Costs::small, 1.1);
  fmt::print("  {:.2f} s of user and {:.2f} s of system CPU, against {:.2f} and {:.2f} s\n",
             median(now.user), median(now.system), median(before.user), median(before.system));
  judged.judge(fmt::format("{:.1f} MB of memory, of under 32 MB", quantile(now.megabytes, 1)),
               quantile(now.megabytes, 1) < 32);
}

}  // namespace walcat::bench
