#pragma once

#include <iostream>
#include <memory>
#include <random>

#include "support/batches.hpp"
#include "support/changing_tables.hpp"
#include "support/jobs.hpp"
#include "support/proxy.hpp"
#include "support/replica.hpp"

// WALCAT_ROUNDS and WALCAT_SEED make a longer or a different run, and WALCAT_SOURCE names the
// server's version.
namespace walcat::test {

/// Keeps outputs true to changing tables, through reloads, kills and crashes of the server.
class BackfillChaosTest : public ServerTest {
 protected:
  struct Feed {
    std::string slot;
    Words destination;
    /// All its lines so far, in order.
    std::function<std::string()> lines;
    std::unique_ptr<Process> process;
    Replay replay{ChangingTables::steady()};
  };

  explicit BackfillChaosTest(std::string bin = chosen_server())
      : ServerTest({.bin = std::move(bin), .settings = ChangingTables::settings}) {}

  void add_files() {
    feeds.push_back({"exact", {"-f", file, "--exactly-once", "--rotate-size=2MB"}, [this] {
                       return read_generations(file);
                     }});
    feeds.push_back({"plain", {"-f", folder / "plain", "--state-file", folder / "state"}, [this] {
                       return without_repeats(read_file(folder / "plain"));
                     }});
  }
  void add_command() {
    feeds.push_back({"command",
                     {"--exec", batches_.command(), "--state-file", folder / "command"},
                     [this] { return without_repeats(batches_.joined()); }});
  }

  void run_and_compare(int usual_rounds) {
    for (const Feed& feed : feeds) db.create_slot(feed.slot, "pgoutput");
    tables_.fill();
    for (int left = setting("WALCAT_ROUNDS", usual_rounds); left > 0 && !HasFailure(); --left) {
      proxy_.delay(left % 2 == 0 ? 0ms : 5ms);
      for (Feed& feed : feeds) restart(feed);
      disturb();
      for (Feed& feed : feeds) drain_and_compare(feed);
    }
    std::cout << faults_ << " faults\n";
    for (const Feed& feed : feeds) {
      std::cout << feed.slot << ": " << nlohmann::json(feed.replay.counts()) << '\n';
      EXPECT_GT(feed.replay.counts().at("read"), 1000U);
      EXPECT_GT(feed.replay.counts().at("update"), 100U);
    }
  }

  std::vector<Feed> feeds;

 private:
  static Words command(const Feed& feed) {
    return walcat({"--start", "-S", feed.slot, "--publication=changing", "--format=json",
                   "--backfill", "--reload-stale"}) +
           feed.destination;
  }

  /// The rate makes small chunks.
  void restart(Feed& feed) {
    kill(feed);
    feed.process = std::make_unique<Process>(
        command(feed) + Words{"-v", "-h", proxy_.host(), "--backfill-rate=1200",
                              fmt::format("--jobs={}", random_() % 3)},
        with_ranges(hurried(), 400'000));
    await_start(*feed.process);
  }

  void kill(Feed& feed, int signal = SIGKILL) {
    if (!feed.process) return;
    ASSERT_TRUE(feed.process->running()) << feed.process->wait();
    ASSERT_THAT(feed.process->stop(signal).status, ::testing::AnyOf(0, 128 + signal))
        << feed.process->err();
    feed.process.reset();
    await([&] { return !is_read(db, feed.slot); });
  }

  void disturb() {
    const std::vector<std::jthread> writers = tables_.change();
    for (int left = 8; left > 0 && !HasFailure(); --left) {
      const std::set<std::string> steady = ChangingTables::steady();
      const std::string table =
          *std::next(steady.begin(), static_cast<int>(random_() % steady.size()));
      for (const Feed& feed : feeds)
        must_run(walcat({"-S", feed.slot, "--reload=" + table}), launch());
      std::this_thread::sleep_for(std::chrono::milliseconds{200 + (random_() % 500)});
      inflict_fault(feeds[random_() % feeds.size()]);
    }
  }

  void inflict_fault(Feed& victim) {
    const auto kind = random_() % 13;
    if (kind >= 10) return;
    ++faults_;
    if (kind < 6) {
      if (kind == 0) kill(victim, SIGTERM);
      restart(victim);
    } else if (kind < 8) {
      db.terminate_walsender(victim.slot);
    } else if (kind < 9) {
      proxy_.cut();
    } else {
      db.stop(SIGQUIT);
      db.start();
    }
  }

  void drain_and_compare(Feed& feed) {
    SCOPED_TRACE(feed.slot);
    kill(feed);
    ASSERT_THAT(
        test::run(command(feed) + Words{"--drain", "--jobs=2"}, with_ranges(hurried(), 400'000)),
        exits(0));
    feed.replay.read(feed.lines());
    EXPECT_EQ(feed.replay.compare(db.session(), "changing"), "");
  }

  Batches batches_;
  int faults_ = 0;
  unsigned seed_ = static_cast<unsigned>(setting("WALCAT_SEED", 1));
  std::mt19937 random_{seed_};
  Proxy proxy_{db.host()};
  ChangingTables tables_{db, seed_};
};

}  // namespace walcat::test
