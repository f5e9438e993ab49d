#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

#include <fmt/core.h>

#include "bench/bench.hpp"

namespace walcat::bench {
namespace {

using namespace test;

void fill(Bench& bench, int rows, const std::string& text) {
  bench.make_backlog(10, rows / 10, text);
  bench.server().sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
  bench.server().sql("VACUUM ANALYZE t");
}

/// Adds the milliseconds from sending each INSERT to its line's being in the file, until the copy
/// ends.
void time_live_changes(Bench& bench, std::vector<double>& delays) {
  const TempDir folder;
  write_file(folder / "out", "");
  const Descriptor file{::open((folder / "out").c_str(), O_RDONLY | O_CLOEXEC)};
  Process client{
      {walcat_program(), "-dpostgres", "-Scopied", "--create-slot", "--start", "--backfill",
       "--format=json", "--publication=everything", "--exactly-once", "-f", folder / "out"},
      {.environment = bench.server().environment()}};
  await([&] { return std::filesystem::file_size(folder / "out") > 0; });

  // The inserts do not wait for their lines, so a pause counts for each one that it delays.
  std::vector<Instant> sent;
  std::vector<Instant> seen;
  std::jthread writer{[&](const std::stop_token& stop) {
    Sql sql{bench.server().conninfo()};
    for (Instant next = Clock::now(); !stop.stop_requested();
         std::this_thread::sleep_until(next += 10ms)) {
      sent.push_back(Clock::now());
      sql(fmt::format("INSERT INTO t (id) VALUES (-{})", sent.size()));
    }
  }};
  std::string block(std::size_t{1} << 20U, '\0');
  for (::off_t offset = 0;;) {
    const ::ssize_t size = ::pread(file.get(), block.data(), block.size(), offset);
    std::string_view lines{block.data(), static_cast<std::size_t>(std::max<::ssize_t>(size, 0))};
    lines = lines.substr(0, lines.rfind('\n') + 1);
    offset += std::ssize(lines);
    seen.insert(seen.end(), count(lines, "insert\""), Clock::now());
    if (count(lines, "backfill_end") > 0) break;
    if (!client.running()) throw std::runtime_error{client.err()};
    if (lines.empty()) std::this_thread::sleep_for(1ms);
  }
  writer = {};
  client.stop();
  for (std::size_t index = 0; index < seen.size(); ++index)
    delays.push_back(std::chrono::duration<double, std::milli>(seen[index] - sent[index]).count());
  await([&] { return !bench.server().active("copied"); });
  bench.server().slot("copied", "pg_drop_replication_slot(slot_name)");
  bench.server().sql("DELETE FROM t WHERE id < 0");
}

}  // namespace

void measure_backfill(Bench& bench) {
  fmt::print("--backfill\n");
  fill(bench, 10'000'000, "md5(n::text)");
  std::vector<double> snapshot;
  std::vector<double> backfill;
  std::vector<double> baseline;
  std::vector<double> delays;
  double megabytes = 0;
  for (int round = 0; round < bench.rounds(); ++round) {
    snapshot.push_back(time_copy(bench, walcat_program(), {"--snapshot"}).seconds);
    const Run run = time_copy(bench, walcat_program(), {"--backfill"});
    backfill.push_back(run.seconds);
    if (const auto program = baseline_program())
      baseline.push_back(time_copy(bench, *program, {"--backfill"}).seconds);
    megabytes = std::max(megabytes, run.megabytes);
    time_live_changes(bench, delays);
  }
  bench.judge(fmt::format("10M rows take {:.2f} s, of at most twice the {:.2f} s of --snapshot",
                          median(backfill), median(snapshot)),
              median(backfill) <= 2 * median(snapshot));
  if (!baseline.empty()) fmt::print("  the baseline takes {:.2f} s\n", median(baseline));
  bench.judge(fmt::format("{} live changes take {:.1f} ms, and at p99 {:.1f} ms, of at most 100",
                          delays.size(), median(delays), quantile(delays, 0.99)),
              quantile(delays, 0.99) <= 100);
  bench.judge(fmt::format("{:.0f} MB, of under 64", megabytes), megabytes < 64);

  for (const auto& [name, rows, text] :
       {std::tuple{"rows of 10 kB", 50'000, "repeat(md5(n::text), 320)"},
        std::tuple{"rows of 1 MB", 500, "repeat(md5(n::text), 32000)"},
        std::tuple{"narrow rows, and then rows of 1 MB", 200'000,
                   "repeat(md5(n::text), CASE WHEN n > 199500 THEN 32000 ELSE 1 END)"},
        std::tuple{"rows of 10 MB", 50, "repeat(md5(n::text), 320000)"}}) {
    fill(bench, rows, text);
    const Run run = time_copy(bench, walcat_program(), {"--backfill"});
    bench.judge(
        fmt::format("{:.0f} MB for {}, of under 64 ({:.2f} s)", run.megabytes, name, run.seconds),
        run.megabytes < 64);
  }
}

}  // namespace walcat::bench
