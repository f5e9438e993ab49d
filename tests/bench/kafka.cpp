// walcat beside Debezium in standalone Kafka Connect, on one broker.
#include <array>

#include <fmt/core.h>

#include "bench/bench.hpp"
#include "support/connect.hpp"
#include "walcat/base/text.hpp"

namespace walcat::bench {
namespace {

using namespace test;

struct Result {
  double seconds = 0;
  double megabytes = 0;
  double latency = 0;
};

Words schemas(bool are_on) {
  return {fmt::format("key.converter.schemas.enable={}", are_on),
          fmt::format("value.converter.schemas.enable={}", are_on)};
}

/// As long as Debezium's prefix, because a record has it several times.
constexpr const char* own_prefix = "walcat_1";

struct Records {
  bool has_schemas = false;
  std::string_view compression = "none";

  std::string name() const {
    return fmt::format("Debezium's records; schemas {}, compression {}", has_schemas, compression);
  }
  /// For Debezium.
  Words settings() const {
    return schemas(has_schemas) +
           Words{fmt::format("producer.override.compression.type={}", compression)};
  }
};

constexpr std::array debezium_records{Records{}, Records{true}, Records{true, "lz4"}};

class KafkaRace {
 public:
  /// A round is up to 6 GB, so the broker deletes old segments soon.
  explicit KafkaRace(Bench& bench)
      : bench_(bench),
        broker_(
            {.java = {"-Xms1G", "-Xmx1G"},
             .settings = "log.retention.check.interval.ms=5000\nlog.segment.delete.delay.ms=0"}) {}

  Words debezium(const Words& more_settings = {}) const {
    const Words settings = debezium_settings(bench_.server(), "reading", "everything") +
                           Words{"topic.prefix=debezium"} + schemas(false) + more_settings;
    // As Kafka's own start script has them.
    return connect_command(broker_, bench_.folder(), {settings},
                           {"-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
                            "-XX:InitiatingHeapOccupancyPercent=35"});
  }

  Words walcat_as_debezium(const Records& records) const {
    return {walcat_program(),
            "-dpostgres",
            "-Sreading",
            "--start",
            "--format=debezium",
            "--publication=everything",
            "--kafka=" + broker_.address(),
            fmt::format("-otopic.prefix={}", own_prefix),
            fmt::format("-oschemas.enable={}", records.has_schemas),
            fmt::format("--kafka-option=compression.type={}", records.compression)};
  }

  Words walcat(const std::string& prefix) const {
    return {walcat_program(),
            "-dpostgres",
            "-Sreading",
            "--start",
            "--format=json",
            "--publication=everything",
            "--kafka=" + broker_.address(),
            "--topic=" + prefix + ".{schema}.{table}"};
  }

  Result measure(const std::string& name, const Words& command, const std::string& prefix) {
    topic_ = prefix + ".public.t";
    broker_.create_topic(topic_, {"retention.bytes=200000000", "segment.bytes=100000000"});
    const auto reader = start(command);
    drain_seconds(*reader);  // Warms it up, and the broker.
    std::vector<double> seconds(static_cast<std::size_t>(bench_.rounds()));
    for (double& round : seconds) round = drain_seconds(*reader);
    const double megabytes = megabytes_of(*reader, "VmHWM");
    const std::vector<double> delays = commit_to_consumer();
    const Result result{median(seconds), megabytes, median(delays)};
    reader->stop();
    fmt::print(
        "  {:22} {:6.2f} s ({:.2f} to {:.2f}), {:.0f} MB; latency {:.1f} ms, p99 {:.1f} ms; {:.1f} "
        "s of CPU a round\n",
        name, result.seconds, quantile(seconds, 0), quantile(seconds, 1), result.megabytes,
        result.latency, quantile(delays, 0.99), reader->cpu_seconds() / (bench_.rounds() + 1));
    return result;
  }

  /// The seconds from asking a running reader for the table's rows until Kafka has them all.
  double measure_copy(const std::string& name, const Words& command, const std::string& prefix,
                      const std::function<void()>& ask) {
    topic_ = prefix + ".public.t";
    broker_.create_topic(topic_, {"retention.bytes=200000000", "segment.bytes=100000000"});
    const auto reader = start(command);
    drain_seconds(*reader);  // Fills the table.
    std::vector<double> seconds(static_cast<std::size_t>(bench_.rounds()));
    for (double& round : seconds) {
      const std::uint64_t goal = end_offsets() + 1'000'000;
      const Instant begun = Clock::now();
      ask();
      await([&] { return std::this_thread::sleep_for(80ms), end_offsets() >= goal; }, 20min);
      round = seconds_since(begun);
      std::this_thread::sleep_for(2s);
    }
    reader->stop();
    fmt::print("  {:32} {:6.2f} s ({:.2f} to {:.2f})\n", name, median(seconds),
               quantile(seconds, 0), quantile(seconds, 1));
    return median(seconds);
  }

  /// The seconds for the large backlog. Debezium is warm and suspended meanwhile, and walcat is
  /// started for it, as after an outage.
  double measure_outage(const std::string& name, const Words& command, const std::string& prefix,
                        bool stays_warm) {
    topic_ = prefix + ".public.t";
    broker_.create_topic(topic_, {"retention.bytes=200000000", "segment.bytes=100000000"});
    auto reader = start(command);
    drain_seconds(*reader);
    std::vector<double> seconds(static_cast<std::size_t>(bench_.rounds()));
    std::vector<double> broker_cpu;
    for (double& round : seconds) {
      const std::uint64_t goal = end_offsets() + 2'000'000;
      stays_warm ? reader->signal(SIGSTOP) : void(reader->stop());
      bench_.add_large_backlog();
      const double cpu_before = cpu_of(broker_.pid());
      const Instant begun = Clock::now();
      if (stays_warm) {
        reader->signal(SIGCONT);
      } else {
        reader = std::make_unique<Process>(command,
                                           Launch{.environment = bench_.server().environment()});
      }
      await([&] { return std::this_thread::sleep_for(80ms), end_offsets() >= goal; }, 10min);
      round = seconds_since(begun);
      broker_cpu.push_back(cpu_of(broker_.pid()) - cpu_before);
    }
    const double megabytes = megabytes_of(*reader, "VmHWM");
    reader->stop();
    fmt::print("  {:22} {:6.2f} s ({:.2f} to {:.2f}), {:.0f} MB, the broker's CPU {:.2f} s\n", name,
               median(seconds), quantile(seconds, 0), quantile(seconds, 1), megabytes,
               median(broker_cpu));
    return median(seconds);
  }

  double megabytes_without_broker() {
    const auto reader = start(walcat("outage"));
    broker_.kill();
    bench_.add_rows(1000, 1000);
    reader->await_message("waiting for Kafka");
    std::this_thread::sleep_for(10s);
    return megabytes_of(*reader, "VmHWM");
  }

 private:
  std::unique_ptr<Process> start(const Words& command) {
    await([&] { return !bench_.server().active("reading"); });
    bench_.make_backlog(0, 0);
    bench_.rewind("pgoutput");
    auto reader =
        std::make_unique<Process>(command, Launch{.environment = bench_.server().environment()});
    await([&] { return bench_.server().active("reading") || !reader->running(); }, 2min);
    if (!reader->running()) throw std::runtime_error{reader->err()};
    return reader;
  }

  std::uint64_t end_offsets() const {
    Words query{"-Q"};
    for (const int partition : {0, 1, 2})
      query.push_back(fmt::format("-t{}:{}:-1", topic_, partition));
    const std::string lines = must_run(broker_.kcat(query));
    std::uint64_t sum = 0;
    for (const std::string_view line : split(trim(lines), '\n'))
      sum += parse_number<std::uint64_t>(line.substr(line.rfind(' ') + 1)).value_or(0);
    return sum;
  }

  /// The reader is suspended while the backlog is made, so that it stays warm.
  double drain_seconds(Process& reader) {
    const std::uint64_t goal = end_offsets() + 1'000'000;
    reader.signal(SIGSTOP);
    bench_.add_rows(1000, 1000);
    const Instant begun = Clock::now();
    reader.signal(SIGCONT);
    await([&] { return std::this_thread::sleep_for(80ms), end_offsets() >= goal; }, 10min);
    return seconds_since(begun);
  }

  /// In milliseconds, at 20 commits a second or as many as arrive.
  std::vector<double> commit_to_consumer() {
    const Pipe pipe;
    const Process consumer{broker_.kcat({"-Cut", topic_, "-oend", "-fx"}),
                           {.output = pipe.write_end.get()}};
    std::this_thread::sleep_for(3s);
    std::vector<double> delays;
    for (int id = -1; id >= -400; --id) {
      const Instant begun = Clock::now();
      bench_.server().sql(fmt::format("INSERT INTO t (id) VALUES ({})", id));
      if (pipe.read(1).empty()) throw std::runtime_error{"a commit did not arrive"};
      delays.push_back(seconds_since(begun) * 1000);
      std::this_thread::sleep_until(begun + 50ms);
    }
    return delays;
  }

  Bench& bench_;
  Broker broker_;
  std::string topic_;
};

}  // namespace

void measure_kafka(Bench& bench) {
  KafkaRace race{bench};
  fmt::print("1M rows to Kafka\n");
  const Result theirs = race.measure("Debezium", race.debezium(), "debezium");
  const Result ours = race.measure("walcat", race.walcat("walcat"), "walcat");
  const Result once =
      race.measure("walcat --exactly-once", race.walcat("once") + Words{"--exactly-once"}, "once");
  bench.judge(fmt::format("{:.1f} ms with --exactly-once, of at most 30 ms", once.latency),
              once.latency <= 30);
  const double speed = theirs.seconds / ours.seconds;
  bench.judge(fmt::format("{:.1f} times the throughput, of at least 5", speed), speed >= 5);
  const double saving = theirs.megabytes / ours.megabytes;
  bench.judge(fmt::format("1/{:.1f} of the memory, of at most 1/10", saving), saving >= 10);
  const double stalled = race.megabytes_without_broker();
  bench.judge(fmt::format("{:.0f} MB with the broker down, of under 128", stalled), stalled < 128);
}

void race_debezium_format(Bench& bench) {
  for (const Records& records : debezium_records) {
    KafkaRace race{bench};
    fmt::print("1M rows to Kafka as {}\n", records.name());
    std::filesystem::remove(bench.folder() / "offsets");
    const Result theirs = race.measure("Debezium", race.debezium(records.settings()), "debezium");
    const Result ours = race.measure("walcat", race.walcat_as_debezium(records), own_prefix);
    const double speed = theirs.seconds / ours.seconds;
    bench.judge(fmt::format("{:.1f} times the throughput, of at least 4", speed), speed >= 4);
    const double saving = theirs.megabytes / ours.megabytes;
    bench.judge(fmt::format("1/{:.1f} of the memory, of at most 1/20", saving), saving >= 20);
  }
}

void race_jobs_to_kafka(Bench& bench) {
  const auto run_race = [&](const std::string& name, const Words& settings, const auto& walcat) {
    KafkaRace race{bench};
    fmt::print("2M rows to Kafka after an outage, as {}\n", name);
    std::filesystem::remove(bench.folder() / "offsets");
    const double theirs =
        race.measure_outage("Debezium", race.debezium(settings), "debezium", /*stays_warm=*/true);
    const double ours = race.measure_outage("walcat --jobs=2", walcat(race) + Words{"--jobs=2"},
                                            own_prefix, /*stays_warm=*/false);
    bench.judge(fmt::format("{:.1f} times the throughput, of at least 6", theirs / ours),
                theirs / ours >= 6);
  };
  run_race("each program's JSON", {},
           [](const KafkaRace& race) { return race.walcat(own_prefix); });
  for (const Records& records : debezium_records) {
    run_race(records.name(), records.settings(),
             [&](const KafkaRace& race) { return race.walcat_as_debezium(records); });
  }
}

void race_incremental_snapshot(Bench& bench) {
  KafkaRace race{bench};
  Cluster& server = bench.server();
  server.sql(
      "CREATE TABLE signals (id text PRIMARY KEY, type text, data text); ALTER PUBLICATION "
      "everything ADD TABLE signals");
  const auto signal = [&] {
    server.sql(
        R"(INSERT INTO signals VALUES (gen_random_uuid(), 'execute-snapshot', '{"data-collections": ["public.t"]}'))");
  };
  const Words signals{"signal.data.collection=public.signals"};
  fmt::print("1M existing rows to Kafka, beside the stream\n");
  const double theirs = race.measure_copy("Debezium", race.debezium(signals), "debezium", signal);
  std::filesystem::remove(bench.folder() / "offsets");
  const double tuned = race.measure_copy(
      "Debezium, chunks of 20,000 rows",
      race.debezium(signals + Words{"incremental.snapshot.chunk.size=20000", "topic.prefix=tuned"}),
      "tuned", signal);
  server.sql("DROP TABLE signals");
  const double ours =
      race.measure_copy("walcat --exactly-once",
                        race.walcat("once") + Words{"--backfill", "--exactly-once"}, "once", [&] {
                          must_run({walcat_program(), "-dpostgres", "-Sreading", "--reload=t"},
                                   {.environment = server.environment()});
                        });
  bench.judge(
      fmt::format(
          "{:.1f} times the rows a second, of at least 10; {:.1f} times with the larger chunks",
          theirs / ours, tuned / ours),
      theirs / ours >= 10);
}

}  // namespace walcat::bench
