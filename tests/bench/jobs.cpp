// --jobs, beside the original and beside the walsender alone.
#include <fmt/core.h>

#include "bench/drain.hpp"
#include "walcat/pg/catalog/slot.hpp"

namespace walcat::bench {
namespace {

using namespace test;

Words two_jobs() { return {"--jobs=2"}; }
Words as_json() { return {"--format=json", "--publication=everything"}; }

struct Reader {
  std::string name;
  Reading reading;
  std::string program;
  Words extra;
  Samples samples;
};

/// Returns how many times as fast as the first reader the last one is.
double take_turns(Bench& bench, std::string_view title, Lsn end, std::span<Reader> readers) {
  for (int round = 0; round < bench.rounds(); ++round) {
    for (Reader& one : readers) drain(bench, one.reading, end, one.program, one.extra, one.samples);
  }
  fmt::print("{}\n", title);
  for (const Reader& reader : readers) {
    print(reader.name, reader.samples);
    if (reader.samples.bytes != readers.front().samples.bytes)
      throw std::runtime_error{"the outputs differ in size"};
  }
  return median(readers.front().samples.wall) / median(readers.back().samples.wall);
}

void judge_speed(Bench& bench, double speed, double least) {
  bench.judge(fmt::format("{:.2f} times the throughput, of at least {}", speed, least),
              speed >= least);
}

void race_raw(Bench& bench, std::string_view title, Lsn end, const Reading& reading, double least) {
  std::vector<Reader> readers{{"pg_recvlogical", reading, original_program()},
                              {"walcat", reading, walcat_program()},
                              {"walcat --jobs=2", reading, walcat_program(), two_jobs()}};
  judge_speed(bench, take_turns(bench, title, end, readers), least);
}

void race_wal2json(Bench& bench, Lsn end) {
  const Words options{"format-version=2"};
  std::vector<Reader> readers{
      {"pg_recvlogical", {"wal2json", options}, original_program()},
      {"walcat --jobs=2",
       {"pgoutput", options},
       walcat_program(),
       two_jobs() + Words{"--format=wal2json", "--publication=everything"}}};
  judge_speed(bench, take_turns(bench, "wal2json format 2", end, readers), 4);
}

void measure_json_cpu(Bench& bench, Lsn end) {
  std::vector<Reader> readers{
      {"walcat", {"pgoutput"}, walcat_program(), as_json()},
      {"walcat --jobs=2", {"pgoutput"}, walcat_program(), as_json() + two_jobs()}};
  const auto baseline = baseline_program();
  if (baseline)
    readers.insert(readers.begin(), {"the baseline", {"pgoutput"}, *baseline, as_json()});
  take_turns(bench, "--format=json", end, readers);
  for (const Reader& reader : readers)
    fmt::print("  {:26} user CPU {:.2f} s\n", reader.name, median(reader.samples.user_cpu));
  if (!baseline) return;
  const double share =
      median(readers.back().samples.user_cpu) / median(readers.front().samples.user_cpu);
  bench.judge(fmt::format("{:.2f} of the user CPU, of at most half", share), share <= 0.5);
}

/// The lead, the client and the sending each go through the whole backlog, however many jobs there
/// are. Sending is what one job takes beyond decoding.
void measure_scaling(Bench& bench, Lsn end) {
  Cluster& server = bench.server();
  fmt::print("CPU for test_decoding, by the number of jobs\n");
  for (const int jobs : {0, 1, 2, 4, 8}) {
    Samples client;
    std::vector<double> of_lead;
    std::vector<double> sending;
    for (int round = 0; round < bench.rounds(); ++round) {
      double lead_cpu = 0;
      {
        const std::jthread sampler{[&](const std::stop_token& stop) {
          Sql sql{server.conninfo()};
          std::string lead;
          for (; !stop.stop_requested() && jobs > 0; std::this_thread::sleep_for(20ms)) {
            if (lead.empty()) {
              lead = sql("SELECT active_pid FROM pg_replication_slots WHERE slot_name = '" +
                         pg::lead_slot_name("reading") + "'");
            } else {
              lead_cpu = std::max(lead_cpu, cpu_of(std::stoi(lead)));
            }
          }
        }};
        drain(bench, {}, end, walcat_program(), {fmt::format("--jobs={}", jobs)}, client);
      }
      of_lead.push_back(lead_cpu);
      if (jobs == 1) sending.push_back(client.wall.back() - decode_only(bench, {}));
    }
    if (jobs == 1) fmt::print("  sending takes {:.2f} s\n", median(sending));
    fmt::print(
        "  {} jobs: {:5.2f} s; server CPU {:5.2f} s, of which the lead {:.2f} s; client {:.2f} s\n",
        jobs, median(client.wall), median(client.server_cpu), median(of_lead), median(client.cpu));
  }
}

void race_the_walsender(Bench& bench, std::string_view title, Lsn end) {
  for (const auto& [plugin, words] :
       {std::pair{"test_decoding", Words{}}, {"pgoutput", as_json()}}) {
    std::vector<Reader> readers{
        {"walcat", {plugin}, walcat_program(), words},
        {"walcat --jobs=2", {plugin}, walcat_program(), words + two_jobs()}};
    const double time = 1 / take_turns(bench, fmt::format("{}, {}", title, plugin), end, readers);
    bench.judge(fmt::format("{:.2f} times as long, of at most 1.2", time), time <= 1.2);
  }
}

void measure_long_transactions(Bench& bench) {
  Sql other{bench.server().conninfo()};
  bench.make_backlog(0, 0);
  other("BEGIN; INSERT INTO t (id) VALUES (0)");
  const Lsn end = bench.add_large_backlog();
  race_the_walsender(bench, "behind an open transaction", end);
  other("ROLLBACK");

  bench.make_backlog(0, 0);
  other("BEGIN");
  for (int part = 0; part < 8; ++part) {
    other(
        fmt::format("INSERT INTO t SELECT n, n % 1000, md5(n::text), now(), n / 100.0, n % 2 = 0 "
                    "FROM generate_series({0} + 1, {0} + 250000) n",
                    part * 250'000));
    bench.server().sql("CHECKPOINT");
  }
  other("COMMIT");
  race_the_walsender(bench, "one huge transaction", bench.add_rows(0, 0));
}

}  // namespace

void measure_jobs(Bench& bench) {
  bench.make_backlog(0, 0);
  const Lsn end = bench.add_large_backlog();
  race_raw(bench, "2M rows of test_decoding", end, {}, 3.3);
  race_raw(bench, "the same, Unix socket", end, {.unix_socket = true}, 2.5);
  bench.server().use_tls(true);
  race_raw(bench, "the same, TLS", end, {}, 3.3);
  bench.server().use_tls(false);
  race_wal2json(bench, end);
  measure_json_cpu(bench, end);
  measure_scaling(bench, end);

  bench.rewind("pgoutput");
  const double megabytes =
      time_run(bench, Bench::reader(walcat_program(), bench.folder() / "jobs") + as_json() +
                          Words{"--drain", "--jobs=8"})
          .megabytes;
  std::filesystem::remove(bench.folder() / "jobs");
  bench.judge(fmt::format("{:.0f} MB with 8 jobs, of under 64", megabytes), megabytes < 64);
  measure_long_transactions(bench);
}

}  // namespace walcat::bench
