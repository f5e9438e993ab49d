#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include <fmt/core.h>

#include "bench/bench.hpp"

namespace walcat::bench {
namespace {

using namespace test;

constexpr int commits_a_round = 400;

/// Reads a pipe, or a file as `tail -f` does, without ever sleeping.
class Follower {
 public:
  explicit Follower(Descriptor source, Descriptor changes = {})
      : source_(std::move(source)), changes_(std::move(changes)) {}

  void await_commit_line() {
    std::array<char, 4096> buffer{};
    for (std::string text; text.find("COMMIT") == std::string::npos || !text.ends_with('\n');) {
      pollfd news{.fd = changes_ ? changes_.get() : source_.get(), .events = POLLIN};
      if (::poll(&news, 1, 10'000) != 1 ||
          (changes_ && ::read(changes_.get(), buffer.data(), buffer.size()) < 0)) {
        throw std::runtime_error{"a commit did not arrive"};
      }
      const ssize_t size = ::read(source_.get(), buffer.data(), buffer.size());
      if (size > 0) text.append(buffer.data(), static_cast<std::size_t>(size));
    }
  }

 private:
  Descriptor source_;
  Descriptor changes_;
};

Follower follow_file(const std::string& path) {
  write_file(path, "");
  Descriptor changes{::inotify_init1(IN_CLOEXEC)};
  ::inotify_add_watch(changes.get(), path.c_str(), IN_MODIFY);
  return Follower{Descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC)}, std::move(changes)};
}

/// Adds the milliseconds from sending each INSERT to reading its COMMIT line.
void time_commits(Bench& bench, const std::string& program, bool into_pipe,
                  std::vector<double>& samples) {
  bench.make_backlog(0, 0);
  bench.rewind();
  const std::string file = bench.folder() / "latency";
  Pipe pipe;
  Follower follower = into_pipe ? Follower{std::move(pipe.read_end)} : follow_file(file);
  Process client{Bench::reader(program, into_pipe ? "-" : file),
                 {.environment = bench.server().environment(), .output = pipe.write_end.get()}};
  await([&] { return bench.server().active("reading"); });

  Instant next = Clock::now() + 200ms;
  for (int id = 0; id < commits_a_round; ++id, next += 10ms) {
    std::this_thread::sleep_until(next);
    const Instant start = Clock::now();
    bench.server().sql(fmt::format("INSERT INTO t (id) VALUES ({})", id));
    follower.await_commit_line();
    samples.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  client.stop(SIGINT);
  await([&] { return !bench.server().active("reading"); });
}

}  // namespace

void measure_latency(Bench& bench) {
  for (const bool into_pipe : {true, false}) {
    std::vector<double> original;
    std::vector<double> walcat;
    std::vector<double> baseline;
    for (int round = 0; round < bench.rounds(); ++round) {
      time_commits(bench, original_program(), into_pipe, original);
      time_commits(bench, walcat_program(), into_pipe, walcat);
      if (const auto program = baseline_program())
        time_commits(bench, *program, into_pipe, baseline);
    }
    fmt::print("commit to line in a {}, 100 commits a second\n", into_pipe ? "pipe" : "file");
    for (const auto& [name, fraction, margin] :
         {std::tuple{"median", 0.5, 0.1}, std::tuple{"p99", 0.99, 1.0}}) {
      const double ours = quantile(walcat, fraction);
      const double theirs = quantile(original, fraction);
      bench.judge(fmt::format("{} {:.3f} ms, within {} ms of pg_recvlogical's {:.3f} ms", name,
                              ours, margin, theirs),
                  ours <= theirs + margin);
      if (!baseline.empty())
        fmt::print("  the baseline has {:.3f} ms\n", quantile(baseline, fraction));
    }
  }
}

}  // namespace walcat::bench
