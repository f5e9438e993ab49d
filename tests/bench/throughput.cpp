#include <cmath>

#include <fmt/core.h>

#include "bench/drain.hpp"
#include "walcat/base/text.hpp"

namespace walcat::bench {
namespace {

using namespace test;

struct Backlog {
  int transactions = 1000;
  int rows_each = 1000;
  std::string_view text = "md5(n::text)";

  bool operator==(const Backlog&) const = default;
};

struct Work {
  std::string name;
  Backlog backlog;
  std::string plugin = "test_decoding";
  Words options;  ///< Each NAME=VALUE.
  /// If given, walcat also runs with this, on a pgoutput slot.
  std::string format;
  bool unix_socket = false;
  bool into_pipe = false;
  bool with_exactly_once = false;
  double least_speed = 1;
  double least_cpu_saving = 0;

  Reading reading() const { return {plugin, options, unix_socket, into_pipe}; }
};

std::vector<Work> works() {
  return {
      {.name = "test_decoding",
       .with_exactly_once = true,
       .least_speed = 1.9,
       .least_cpu_saving = 8},
      {.name = "Unix socket", .unix_socket = true, .least_cpu_saving = 3},
      {.name = "into a pipe", .into_pipe = true, .least_cpu_saving = 3},
      {.name = "wal2json format 1", .plugin = "wal2json"},
      {.name = "wal2json format 2",
       .plugin = "wal2json",
       .options = {"format-version=2"},
       .format = "wal2json"},
      {.name = "pgoutput",
       .plugin = "pgoutput",
       .options = {"proto_version=1", "publication_names=everything"},
       .format = "json"},
      {.name = "one-row transactions", .backlog = {200'000, 1}},
      {.name = "100 kB rows", .backlog = {1000, 10, "repeat(md5(n::text), 3200)"}},
  };
}

/// Of this walcat, and of the baseline if there is one.
struct Compared : Samples {
  Samples baseline;
};

void drain_with_walcats(Bench& bench, const Work& work, Lsn end, const Words& extra,
                        Compared& samples) {
  // Each goes first in every other round.
  const bool baseline_first = samples.wall.size() % 2 == 0;
  if (!baseline_first) drain(bench, work.reading(), end, walcat_program(), extra, samples);
  if (const auto baseline = baseline_program())
    drain(bench, work.reading(), end, *baseline, extra, samples.baseline);
  if (baseline_first) drain(bench, work.reading(), end, walcat_program(), extra, samples);
}

void print_both(std::string_view reader, const Compared& samples) {
  const Samples& ours = samples;
  print(reader, ours);
  if (samples.baseline.wall.empty()) return;
  if (ours.bytes != samples.baseline.bytes) throw std::runtime_error{"the outputs differ in size"};
  print("  the baseline", samples.baseline);
}

void drain_decoded(Bench& bench, Work work, Lsn end, Compared& samples) {
  Words extra{"--format=" + work.format};
  if (std::exchange(work.plugin, "pgoutput") != "pgoutput")
    extra.emplace_back("--publication=everything");
  drain_with_walcats(bench, work, end, extra, samples);
}

void judge_decoded(Bench& bench, const Work& work, const Samples& decoded, const Samples& original,
                   const Samples& raw) {
  if (work.format == "json") {
    const double cost = ((median(decoded.wall) / median(raw.wall)) - 1) * 100;
    bench.judge(fmt::format("--format=json takes {:+.1f}% time, of at most 10%", cost), cost <= 10);
    return;
  }
  if (decoded.bytes != original.bytes) throw std::runtime_error{"the outputs differ in size"};
  const double speed = median(original.wall) / median(decoded.wall);
  bench.judge(
      fmt::format("--format=wal2json has {:.2f} times the throughput, of at least 3", speed),
      speed >= 3);
}

Race race(Bench& bench, const Work& work, Lsn end) {
  Samples original;
  Compared walcat;
  Compared exactly_once;
  Compared decoded;
  Samples limit;
  for (int round = 0; round < bench.rounds(); ++round) {
    drain(bench, work.reading(), end, original_program(), {}, original);
    drain_with_walcats(bench, work, end, {}, walcat);
    if (work.with_exactly_once) {
      drain_with_walcats(bench, work, end, {"--exactly-once"}, exactly_once);
    }
    if (!work.format.empty()) drain_decoded(bench, work, end, decoded);
    limit.wall.push_back(decode_only(bench, work.reading()));
  }
  if (walcat.bytes != original.bytes) throw std::runtime_error{"the outputs differ in size"};

  fmt::print("{} ({} MB)\n", work.name, walcat.bytes >> 20U);
  print("pg_recvlogical", original);
  print_both("walcat", walcat);
  if (work.with_exactly_once) print_both("walcat --exactly-once", exactly_once);
  if (!work.format.empty()) print_both("walcat --format=" + work.format, decoded);
  print("the server's limit", limit);
  const double speed = median(original.wall) / median(walcat.wall);
  const double saving = median(original.cpu) / median(walcat.cpu);
  bench.judge(fmt::format("{:.2f} times the throughput, of at least {}", speed, work.least_speed),
              speed >= work.least_speed);
  if (work.least_cpu_saving > 0) {
    bench.judge(fmt::format("1/{:.1f} of the CPU, of at most 1/{}", saving, work.least_cpu_saving),
                saving >= work.least_cpu_saving);
  }
  if (work.with_exactly_once) {
    const double cost = ((median(exactly_once.wall) / median(walcat.wall)) - 1) * 100;
    bench.judge(fmt::format("--exactly-once takes {:+.1f}% time, of at most 5%", cost), cost <= 5);
  }
  Race result{work.name, median(original.wall), median(walcat.wall), median(limit.wall)};
  if (!work.format.empty()) {
    judge_decoded(bench, work, decoded, original, walcat);
    result.format = "--format=" + work.format;
    result.decoded = median(decoded.wall);
  }
  return result;
}

}  // namespace

void measure_stray_abort_cure() {
  Bench bench{server_of_version(18)};
  const Words unprotected{"-d",
                          "dbname=postgres options=-cdebug_logical_replication_streaming=buffered"};
  for (const Backlog& backlog : {Backlog{}, Backlog{200'000, 1}}) {
    const Lsn end = bench.make_backlog(backlog.transactions, backlog.rows_each);
    Samples exposed;
    Samples protected_run;
    Compared pgoutput;
    for (int round = 0; round < bench.rounds(); ++round) {
      drain(bench, {}, end, walcat_program(), unprotected, exposed);
      drain(bench, {}, end, walcat_program(), {"--drain"}, protected_run);
      drain_decoded(bench, {.format = "json"}, end, pgoutput);
    }
    fmt::print("server 18, {} transactions of {} rows\n", backlog.transactions, backlog.rows_each);
    print("test_decoding", exposed);
    print("test_decoding, protected", protected_run);
    print_both("pgoutput as json", pgoutput);
  }
}

std::vector<Race> measure_throughput(Bench& bench, const std::string& only) {
  std::vector<Race> races;
  std::optional<Backlog> present;
  Lsn end;
  for (const Work& work : works()) {
    if (!contains(work.name, only)) continue;
    if (const Backlog& wanted = work.backlog; wanted != present) {
      end = bench.make_backlog(wanted.transactions, wanted.rows_each, std::string{wanted.text});
      present = wanted;
    }
    races.push_back(race(bench, work, end));
  }
  return races;
}

}  // namespace walcat::bench
