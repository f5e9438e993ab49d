#include "bench/drain.hpp"

#include <unistd.h>

#include <fmt/core.h>

namespace walcat::bench {

using namespace test;

void drain(Bench& bench, const Reading& reading, Lsn end, const std::string& program,
           const Words& extra, Samples& samples) {
  bench.rewind(reading.plugin);
  const TempDir folder;
  const std::string file = folder / "out";
  Words command = Bench::reader(program, reading.into_pipe ? "-" : file) + extra;
  command = command + Words{"-E", end.text()};
  for (const std::string& option : reading.options) command = command + Words{"-o", option};
  if (reading.unix_socket) command = command + Words{"-h", bench.server().socket_dir()};

  Pipe pipe;
  std::optional<Process> counter;
  if (reading.into_pipe) {
    counter.emplace(Words{"wc", "-c"},
                    Launch{.prepare = [&] { ::dup2(pipe.read_end.get(), STDIN_FILENO); }});
  }
  const double server_cpu = cpu_of(bench.server());
  const Instant start = Clock::now();
  Process client{command,
                 {.environment = bench.server().environment(),
                  .output = reading.into_pipe ? pipe.write_end.get() : -1}};
  pipe.write_end = {};
  const Outcome outcome = client.wait(10min);
  samples.wall.push_back(seconds_since(start));
  if (outcome.status != 0) throw std::runtime_error{outcome.err};
  samples.cpu.push_back(client.cpu_seconds());
  samples.user_cpu.push_back(client.user_seconds());
  samples.server_cpu.push_back(cpu_of(bench.server()) - server_cpu);
  samples.bytes = counter ? std::stoull(counter->wait().out) : std::filesystem::file_size(file);
}

double decode_only(Bench& bench, const Reading& reading) {
  std::string arguments;
  for (const std::string& option : reading.options) {
    const auto equals = option.find('=');
    arguments += fmt::format(", '{}', '{}'", option.substr(0, equals), option.substr(equals + 1));
  }
  const Instant start = Clock::now();
  bench.server().sql(
      fmt::format("SELECT count(*) FROM pg_logical_slot_peek_binary_changes('{}', NULL, NULL{})",
                  reading.plugin, arguments));
  return seconds_since(start);
}

void print(std::string_view reader, const Samples& samples) {
  fmt::print("  {:26} {:6.2f} s ({:.2f} to {:.2f})", reader, median(samples.wall),
             quantile(samples.wall, 0), quantile(samples.wall, 1));
  if (!samples.cpu.empty())
    fmt::print(", CPU {:.2f} s, the server's {:.2f} s", median(samples.cpu),
               median(samples.server_cpu));
  fmt::print("\n");
}

}  // namespace walcat::bench
