// --to=postgresql://, beside a built-in subscription.
#include <functional>

#include <fmt/core.h>

#include "bench/bench.hpp"
#include "support/proxy.hpp"

namespace walcat::bench {
namespace {

using namespace test;

Cluster::Options server_18() {
  return {.bin = server_of_version(18),
          .settings =
              "fsync = on\nautovacuum = off\nmax_wal_size = 16GB\ncheckpoint_timeout = 1d\n"
              "shared_buffers = 128MB\nwal_retrieve_retry_interval = 10ms"};
}

/// Each contender begins with a clone of the target's database "base", and a copy of the slot of
/// that name. It has finished when the target shows the source's last transaction.
class TargetRace {
 public:
  explicit TargetRace(int rounds) : rounds_(rounds) {
    source_.sql(
        "CREATE PUBLICATION everything FOR ALL TABLES; CREATE TABLE finish (n int PRIMARY KEY); "
        "CREATE TABLE t (id bigint PRIMARY KEY, a int, b text, c timestamptz, d numeric, e bool)");
    far_.delay(20ms);
  }

  void pgbench(const Words& words) {
    Launch how{.environment = source_.environment()};
    how.environment["PGOPTIONS"] = "-c synchronous_commit=off";
    Process{Words{server_of_version(18) + "/pgbench"} + words + Words{"postgres"}, how}.wait(10min);
  }

  void insert(int transactions) {
    source_.sql(
        fmt::format("DO $$ BEGIN FOR i IN 0..{} - 1 LOOP INSERT INTO t SELECT n, n % 1000, "
                    "md5(n::text), now(), "
                    "n / 100.0, n % 2 = 0 FROM generate_series(i * 1000 + 1, i * 1000 + 1000) n; "
                    "COMMIT; END LOOP; "
                    "END $$",
                    transactions));
  }

  /// Copies the tables to "base", and then has `work` make the backlog.
  void make_backlog(const std::function<void()>& work) {
    source_.sql(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots; TRUNCATE t, finish");
    clone("base", "template0");
    Process first{feed(target_.host(), "base") + Words{"--drain"}, launch()};
    if (const Outcome outcome = first.wait(10min); outcome.status != 0)
      throw std::runtime_error{outcome.err};
    Sql{target_.conninfo() + " dbname=base"}("VACUUM ANALYZE");
    source_.sql("CHECKPOINT");
    source_.copy_slot("reading", "base");
    work();
    source_.sql("INSERT INTO finish VALUES (1)");
  }

  double time_subscription(bool copies) {
    Sql target = begin_turn();
    if (copies) source_.sql("SELECT pg_replication_slot_advance('reading', pg_current_wal_lsn())");
    target(fmt::format(
        "CREATE SUBSCRIPTION race CONNECTION '{}' PUBLICATION everything WITH (enabled = false, "
        "create_slot = false, slot_name = reading, copy_data = {})",
        source_.conninfo(), copies));
    const Instant start = Clock::now();
    target("ALTER SUBSCRIPTION race ENABLE");
    await_true(target, copies ? "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"
                              : has_finished);
    const double seconds = seconds_since(start);
    target("DROP SUBSCRIPTION race");
    return seconds;
  }

  double time_walcat(const Words& extra, bool is_far = false) {
    Sql target = begin_turn();
    return time_until(target, feed(is_far ? far_.host() : target_.host()) + extra, has_finished);
  }

  double time_first_copy() {
    begin_turn();
    source_.sql("SELECT pg_drop_replication_slot('reading')");
    clone("app", "template0");
    Sql target{target_.conninfo() + " dbname=app"};
    target(
        "CREATE SCHEMA walcat; CREATE TABLE walcat.tables (schema_name text, table_name text, "
        "slot text, state text, reason text, record text, PRIMARY KEY (schema_name, table_name))");
    return time_until(target, feed(target_.host()),
                      "SELECT state = 'copied' FROM walcat.tables WHERE table_name = 't'");
  }

  /// The median milliseconds from a commit's end in the source until the target shows it.
  double time_lone_commits() {
    Sql target = begin_turn();
    const Process walcat{feed(target_.host()), launch()};
    await_true(target, has_finished);
    std::vector<double> times;
    for (int n = 2; n < 300; ++n) {
      std::this_thread::sleep_for(20ms);
      source_.sql(fmt::format("INSERT INTO finish VALUES ({})", n));
      const Instant start = Clock::now();
      await_true(target, fmt::format("SELECT max(n) = {} FROM finish", n), 200us);
      times.push_back(seconds_since(start) * 1000);
    }
    return median(times);
  }

  /// The medians of contenders that take turns.
  std::vector<double> take_turns(const std::vector<std::function<double()>>& contenders) const {
    std::vector<std::vector<double>> times(contenders.size());
    for (int round = 0; round < rounds_; ++round) {
      for (std::size_t i = 0; i < contenders.size(); ++i) times[i].push_back(contenders[i]());
    }
    std::vector<double> medians;
    medians.reserve(times.size());
    for (const auto& of_one : times) medians.push_back(median(of_one));
    return medians;
  }

  double megabytes() const { return megabytes_; }

 private:
  static constexpr const char* has_finished = "SELECT count(*) > 0 FROM finish";

  static Words feed(const std::string& host, const std::string& database = "app") {
    return {walcat_program(), "-dpostgres", "-Sreading", "--publication=everything",
            fmt::format("--to=postgresql://{}:{}/{}", host, test_port, database)};
  }

  static void await_true(Sql& session, const std::string& query, Duration pause = 5ms) {
    for (const Instant end = Clock::now() + 10min; session(query) != "t";
         std::this_thread::sleep_for(pause)) {
      if (Clock::now() > end) throw std::runtime_error{"the target did not catch up"};
    }
  }

  Launch launch() const { return {.environment = source_.environment()}; }

  void clone(const std::string& database, const std::string& from) {
    target_.sql(fmt::format("DROP DATABASE IF EXISTS {} WITH (FORCE)", database));
    target_.sql(fmt::format("CREATE DATABASE {} TEMPLATE {} STRATEGY file_copy", database, from));
  }

  Sql begin_turn() {
    await([&] { return !source_.active("reading"); });
    source_.slot("reading", "pg_drop_replication_slot(slot_name)");
    source_.copy_slot("base", "reading");
    clone("app", "base");
    Process{{"sync"}}.wait(10min);
    return Sql{target_.conninfo() + " dbname=app"};
  }

  double time_until(Sql& target, const Words& command, const std::string& condition) {
    const Instant start = Clock::now();
    Process walcat{command, launch()};
    await_true(target, condition);
    const double seconds = seconds_since(start);
    megabytes_ = std::max(megabytes_, megabytes_of(walcat, "VmHWM"));
    walcat.stop();
    return seconds;
  }

  int rounds_;
  Cluster source_{server_18()};
  Cluster target_{server_18()};
  Proxy far_{target_.host()};
  double megabytes_ = 0;
};

void judge_backlog(Bench& bench, std::string_view title, const std::vector<double>& seconds,
                   double least, double least_with_jobs) {
  fmt::print("{}\n  subscription {:.2f} s, walcat {:.2f} s, with --jobs=2 {:.2f} s\n", title,
             seconds[0], seconds[1], seconds[2]);
  for (const auto& [own, bar] : {std::pair{seconds[1], least}, {seconds[2], least_with_jobs}})
    bench.judge(fmt::format("{:.2f} times as fast, of at least {}", seconds[0] / own, bar),
                seconds[0] / own >= bar);
}

}  // namespace

void race_subscription(Bench& bench) {
  TargetRace race{bench.rounds()};
  std::vector<std::function<double()>> contenders{
      [&] { return race.time_subscription(/*copies=*/false); },
      [&] { return race.time_walcat({}); }, [&] { return race.time_walcat({"--jobs=2"}); }};

  race.make_backlog([&] { race.insert(1000); });
  judge_backlog(bench, "1M inserts into another database", race.take_turns(contenders), 1, 1.5);

  race.make_backlog([&] { race.insert(5000); });
  const auto copies = race.take_turns({[&] { return race.time_subscription(/*copies=*/true); },
                                       [&] { return race.time_first_copy(); }});
  fmt::print("a first copy of 5M rows\n  subscription {:.2f} s, walcat {:.2f} s\n", copies[0],
             copies[1]);
  bench.judge(fmt::format("{:.2f} times as long, of at most 1.5", copies[1] / copies[0]),
              copies[1] <= 1.5 * copies[0]);

  race.pgbench({"--initialize", "--scale=10"});
  race.make_backlog([&] {
    race.pgbench({"--no-vacuum", "--protocol=prepared", "--client=2", "--transactions=50000"});
  });
  contenders.emplace_back([&] { return race.time_walcat({}, /*is_far=*/true); });
  const auto seconds = race.take_turns(contenders);
  judge_backlog(bench, "100,000 pgbench transactions", seconds, 1.3, 2);
  bench.judge(fmt::format("{:.2f} s at 20 ms, {:.2f} times as long, of at most 2", seconds[3],
                          seconds[3] / seconds[1]),
              seconds[3] <= 2 * seconds[1]);

  const double latency = race.time_lone_commits();
  bench.judge(fmt::format("a lone commit in {:.1f} ms, of at most 10", latency), latency <= 10);
  bench.judge(fmt::format("{:.0f} MB, of at most 128", race.megabytes()), race.megabytes() < 128);
}

}  // namespace walcat::bench
