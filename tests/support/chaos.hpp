// WALCAT_FAULTS and WALCAT_SEED make a longer or a different run.
#pragma once

#include <random>

#include "support/batches.hpp"
#include "support/fixture.hpp"
#include "support/jobs.hpp"
#include "support/proxy.hpp"
#include "support/replica.hpp"
#include "support/writer.hpp"

namespace walcat::test {

struct ChaosReader {
  std::string slot;
  std::string plugin;
  Words options;
  Words mode;
  Words format;  ///< Empty for the plugin's own output.
  /// Set if a command takes the place of the file. Its lines may repeat, and must all differ.
  std::unique_ptr<Batches> batches;
  std::unique_ptr<Process> process;

  /// For a file without --exactly-once the promise is for one run, through any reconnects.
  bool may_be_stopped() const { return !mode.empty(); }
};

/// The last two readers are never stopped.
class ChaosTest : public ServerTest {
 protected:
  explicit ChaosTest(const std::string& bin = {}, const std::string& settings = {})
      : ServerTest({.bin = bin, .settings = "max_replication_slots = 60\n" + settings}) {}

  void create_readers_slots() {
    for (const ChaosReader& reader : readers) {
      db.create_slot(reader.slot, reader.plugin);
      db.copy_slot(reader.slot, reader.slot + "_copy");
    }
  }

  Words command(const ChaosReader& reader) const {
    const Words streaming =
        reader.batches ? walcat({"--start", "--exec", reader.batches->unreliable_command()})
                       : stream_to(folder / reader.slot);
    return streaming + Words{"-S", reader.slot, "-h", proxy.host(), "-s1", "-F1"} + reader.mode +
           reader.format + plugin_options(reader.options);
  }

  void restart(ChaosReader& reader, int signal) {
    if (reader.process) {
      ASSERT_TRUE(reader.process->running()) << reader.process->wait();
      const Outcome outcome = reader.process->stop(signal);
      // A signal that comes before the first connection ends the program as it ends any other.
      ASSERT_THAT(outcome.status, ::testing::AnyOf(0, 128 + signal)) << outcome;
      ASSERT_THAT(outcome.err, Not(HasSubstr("cutting file")));
      ranges += ranges_in(outcome.err);
      streamed += count(outcome.err, "was streamed while it was open");
      await([&] { return !is_read(db, reader.slot); });
    }
    // Every other run has jobs, and most then have a backlog for them.
    const Words jobs{fmt::format("--jobs={}", random() % 2 * (1 + (random() % 3)))};
    reader.process = std::make_unique<Process>(
        command(reader) + Words{"-v"} + (reader.may_be_stopped() ? jobs : Words{}),
        with_ranges(launch(), 400'000, static_cast<unsigned>(random() % 1000)));
    await_start(*reader.process);
  }

  /// Rather than wait five seconds for each reconnect, most are replaced by a new process.
  void after_lost_connections() {
    if (random() % 10 == 0) {
      for (ChaosReader& reader : readers) await([&] { return is_read(db, reader.slot); });
      return;
    }
    for (ChaosReader& reader : readers) {
      if (reader.may_be_stopped()) restart(reader, SIGKILL);
    }
  }

  void inflict_fault() {
    ChaosReader& victim = readers[random() % (readers.size() - 2)];
    const auto kind = random() % 20;
    if (kind < 8) {
      restart(victim, SIGKILL);
    } else if (kind < 11) {
      restart(victim, kind % 2 == 0 ? SIGINT : SIGTERM);
    } else if (kind < 12) {
      victim.process->signal(SIGHUP);
      db.sql(
          "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots "
          "WHERE slot_name ~ '^walcat_job'");
    } else if (kind < 15) {
      db.terminate_walsender(readers[random() % readers.size()].slot);
      after_lost_connections();
    } else if (kind < 18) {
      proxy.hold_after(random() % 100'000);
      holds_for(500ms, [&] { return !proxy.holding(); });
      proxy.cut();
      after_lost_connections();
    } else {
      db.stop(SIGQUIT);
      db.start();
      after_lost_connections();
    }
  }

  /// Every file has to equal an undisturbed copy of its slot.
  void run_and_compare(int usual_faults) {
    create_readers_slots();
    db.set_autovacuum(true);
    for (ChaosReader& reader : readers) restart(reader, 0);
    const int faults = setting("WALCAT_FAULTS", usual_faults);
    {
      const std::jthread first{write_until, db.conninfo(), seed + 1};
      const std::jthread second{write_until, db.conninfo(), seed + 2};
      for (int left = faults; left > 0 && !HasFailure(); --left) {
        std::this_thread::sleep_for(std::chrono::milliseconds{random() % 400});
        inflict_fault();
        db.sql("CHECKPOINT");  // Or each range would read all the WAL again.
      }
    }
    std::cout << faults << " faults\njobs began " << ranges << " ranges\n"
              << streamed << " transactions were streamed\n";
    EXPECT_GT(ranges, 0U);
    db.set_autovacuum(false);  // Or a copy could get an empty transaction after its reader's end.
    insert(1);
    // Or this session could crash server 18, as it decodes the copies.
    db.sql(
        "SELECT set_config(name, 'immediate', false) FROM pg_settings WHERE name = "
        "'debug_logical_replication_streaming'");
    const Lsn end = db.wal_end();
    for (ChaosReader& reader : readers) {
      await([&] { return db.confirmed(reader.slot) >= end || !reader.process->running(); });
      EXPECT_THAT(reader.process->stop(), exits(0));
      const std::string undisturbed =
          reader.format.empty() ? peek(reader.slot + "_copy", reader.options)
                                : peek_with_walcat(reader.slot + "_copy",
                                                   reader.format + plugin_options(reader.options));
      EXPECT_GT(undisturbed.size(), 50'000U);
      const std::string delivered = reader.batches ? without_repeats(reader.batches->joined())
                                                   : read_generations(folder / reader.slot);
      EXPECT_EQ(difference(delivered, undisturbed), "") << reader.slot;
      std::cout
          << reader.slot << ": " << undisturbed.size() << " bytes in "
          << (reader.batches ? reader.batches->all() : generations(folder / reader.slot)).size()
          << " files\n";
    }
  }

  unsigned seed = static_cast<unsigned>(setting("WALCAT_SEED", 1));
  std::mt19937 random{seed};
  Proxy proxy{db.host()};
  std::vector<ChaosReader> readers;
  std::size_t ranges = 0;
  /// The transactions that readers have had streamed while open.
  std::size_t streamed = 0;
};

}  // namespace walcat::test
