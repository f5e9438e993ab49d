// --verify, --cutover and --mask.
#include <fmt/format.h>

#include "bench/bench.hpp"
#include "support/await.hpp"
#include "support/programs.hpp"

namespace walcat::bench {
namespace {

using namespace test;

/// A feed from one server into another.
class Copy {
 public:
  Copy(int from, int to) : source_(options(from)), target_(options(to)) {
    source_.sql("CREATE PUBLICATION everything FOR ALL TABLES");
  }

  Cluster& source() { return source_; }
  Cluster& target() { return target_; }

  Words feed(const Words& extra = {}) const {
    return Words{walcat_program(), "-d" + source_.conninfo(), "-Scopy", "--publication=everything",
                 fmt::format("--to=postgresql://postgres@{}:{}/postgres", target_.host(),
                             test_port)} +
           extra;
  }

  Words pgbench(const Words& words) const {
    return Words{server_of_version(18) + "/pgbench"} + words + Words{source_.conninfo()};
  }

 private:
  static Cluster::Options options(int version) {
    return {.bin = server_of_version(version),
            .settings = "fsync = on\nmax_wal_size = 16GB\nshared_buffers = 128MB"};
  }

  Cluster source_;
  Cluster target_;
};

void race_psql(Bench& bench) {
  Copy copy{18, 18};
  copy.source().sql(
      "CREATE TABLE t (id bigint PRIMARY KEY, a int, b text, c timestamptz, d numeric, e bool); "
      "INSERT INTO t SELECT n, n % 1000, md5(n::text), now(), n / 100.0, n % 2 = 0 "
      "FROM generate_series(1, 5000000) n");
  time_run(bench, copy.feed({"--drain"}));
  const auto time_psql = [&](Cluster& side) {
    return time_run(bench, {server_of_version(18) + "/psql", "-Xq", side.conninfo(), "-o/dev/null",
                            "-cCOPY t TO STDOUT"})
        .seconds;
  };
  for (Cluster* side : {&copy.source(), &copy.target()}) {
    side->sql("VACUUM ANALYZE");
    side->sql("CHECKPOINT");
  }
  std::vector<double> psql;
  std::vector<double> walcat;
  double megabytes = 0;
  for (int round = 0; round < bench.rounds(); ++round) {
    psql.push_back(time_psql(copy.source()) + time_psql(copy.target()));
    const Run run = time_run(bench, copy.feed({"--verify"}));
    walcat.push_back(run.seconds);
    megabytes = std::max(megabytes, run.megabytes);
  }
  fmt::print("--verify of 5M rows\n  psql {:.2f} s, walcat {:.2f} s\n", median(psql),
             median(walcat));
  bench.judge(fmt::format("{:.2f} times as long, of at most 1.5", median(walcat) / median(psql)),
              median(walcat) <= 1.5 * median(psql));
  bench.judge(fmt::format("{:.0f} MB, of at most 64", megabytes), megabytes < 64);

  copy.source().sql("UPDATE t SET a = 0 WHERE id % 5 = 0");
  const Run behind = time_run(bench, copy.feed({"--verify"}));
  bench.judge(fmt::format("with 1M updates in the backlog, {:.2f} s and {:.0f} MB, of at most 64",
                          behind.seconds, behind.megabytes),
              behind.megabytes < 64);
}

void verify_under_load(Bench& bench) {
  constexpr int runs = 200;
  const Copy copy{18, 18};
  time_run(bench, copy.pgbench({"--initialize", "--quiet"}));
  time_run(bench, copy.feed({"--drain"}));
  const Process load{copy.pgbench({"--no-vacuum", "--client=2", "--rate=300", "--time=3600"})};
  int equal = 0;
  // In each tenth run the feed is stopped, and behind.
  for (int done = 0; done < runs; done += 10) {
    Process live{copy.feed()};
    for (int round = 1; round <= 10; ++round) {
      if (round == 10) live.stop();
      equal += run(copy.feed({"--verify"})).status == 0 ? 1 : 0;
    }
  }
  bench.judge(fmt::format("under pgbench, {} of {} runs say equal", equal, runs), equal == runs);
}

void measure_cutover(Bench& bench) {
  Copy copy{13, 19};
  time_run(bench, copy.pgbench({"--initialize", "--quiet", "--scale=10"}));
  time_run(bench, copy.feed({"--drain"}));
  const Process live{copy.feed()};
  const auto pause = [&](const Words& words) {
    std::vector<double> seconds;
    for (int round = 0; round < bench.rounds(); ++round) {
      time_run(bench, copy.pgbench({"--no-vacuum", "--client=2", "--time=5"}));
      seconds.push_back(time_run(bench, copy.feed(words)).seconds);
    }
    return median(seconds);
  };
  const double verified = pause({"--cutover"});
  fmt::print("--cutover of 1M rows from server 13 to 19\n  {:.2f} s, with --no-verify {:.2f} s\n",
             verified, pause({"--cutover", "--no-verify"}));
}

void measure_mask(Bench& bench) {
  bench.make_backlog(1000, 1000);
  const std::string key = bench.folder() / "key";
  write_file(key, "0123456789abcdef");
  const Words masking{"--mask=b=hash", "--mask-key-file=" + key};
  const auto compare = [&](std::string_view work, const std::function<double(const Words&)>& time) {
    std::vector<double> clear;
    std::vector<double> masked;
    for (int round = 0; round < bench.rounds(); ++round) {
      clear.push_back(time({}));
      masked.push_back(time(masking));
    }
    fmt::print("--mask on one text column of {}\n  without {:.2f} s, with {:.2f} s\n", work,
               median(clear), median(masked));
    bench.judge(fmt::format("{:.2f} times as long, of at most 1.2", median(masked) / median(clear)),
                median(masked) <= 1.2 * median(clear));
  };
  compare("a backlog of 1M inserts", [&](const Words& extra) {
    bench.rewind("pgoutput");
    return time_run(bench, Bench::reader(walcat_program(), "/dev/null") + extra +
                               Words{"--publication=everything", "--format=json", "--drain"})
        .seconds;
  });
  compare("a backfill of 1M rows", [&](const Words& extra) {
    return time_copy(bench, walcat_program(), Words{"--backfill"} + extra).seconds;
  });
}

}  // namespace

void measure_proofs(Bench& bench, std::string_view only) {
  if (only.empty() || only == "verify") race_psql(bench);
  if (only.empty() || only == "verify") verify_under_load(bench);
  if (only.empty() || only == "cutover") measure_cutover(bench);
  if (only.empty() || only == "mask") measure_mask(bench);
}

}  // namespace walcat::bench
