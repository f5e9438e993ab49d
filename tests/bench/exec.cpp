#include <fmt/core.h>

#include "bench/bench.hpp"

namespace walcat::bench {
namespace {

using namespace test;

Words json_reader(const Words& extra) {
  return Words{walcat_program(), "-dpostgres",    "-Sreading",
               "--start",        "--format=json", "--publication=everything"} +
         extra;
}

void race_command_and_file(Bench& bench) {
  bench.make_backlog(1000, 1000);
  const auto drain_into = [&](const Words& output) {
    bench.rewind("pgoutput");
    return time_run(bench, json_reader(output + Words{"--drain"}));
  };
  std::vector<double> file;
  std::vector<double> large;
  std::vector<double> usual;
  double megabytes = 0;
  for (int round = 0; round < bench.rounds(); ++round) {
    const TempDir folder;
    file.push_back(drain_into({"-f", folder / "out"}).seconds);
    const Run run = drain_into({"--exec=cat >/dev/null", "--batch-size=4MB"});
    large.push_back(run.seconds);
    megabytes = std::max(megabytes, run.megabytes);
    usual.push_back(drain_into({"--exec=cat >/dev/null"}).seconds);
  }
  bench.judge(fmt::format("1M rows to a command in batches of 4MB take {:.2f} s, {:.2f} times a "
                          "file's {:.2f} s, of at most 1.3",
                          median(large), median(large) / median(file), median(file)),
              median(large) <= 1.3 * median(file));
  fmt::print("  that takes {:.0f} MB; with the default batches it takes {:.2f} s\n", megabytes,
             median(usual));
}

/// From sending an INSERT to reading its line from the command's output.
void time_commits_to_command(Bench& bench) {
  bench.make_backlog(0, 0);
  bench.rewind("pgoutput");
  const Pipe pipe;
  Process client{json_reader({"--exec=cat"}),
                 {.environment = bench.server().environment(), .output = pipe.write_end.get()}};
  await([&] { return bench.server().active("reading"); });
  std::vector<double> samples;
  Instant next = Clock::now() + 200ms;
  for (int id = 0; id < 400 * bench.rounds(); ++id, next += 10ms) {
    std::this_thread::sleep_until(next);
    const Instant start = Clock::now();
    bench.server().sql(fmt::format("INSERT INTO t (id) VALUES ({})", id));
    for (std::string line; !line.ends_with('\n');) {
      const std::string more = pipe.read(1);
      if (more.empty()) throw std::runtime_error{"a commit did not arrive"};
      line += more + pipe.read(pipe.unread());
    }
    samples.push_back(seconds_since(start) * 1000);
  }
  client.stop(SIGINT);
  await([&] { return !bench.server().active("reading"); });
  bench.judge(fmt::format("commit to command takes {:.2f} ms at the median, of at most 10, and "
                          "{:.2f} ms at p99",
                          median(samples), quantile(samples, 0.99)),
              median(samples) < 10);
}

}  // namespace

void measure_exec(Bench& bench) {
  race_command_and_file(bench);
  time_commits_to_command(bench);
}

}  // namespace walcat::bench
