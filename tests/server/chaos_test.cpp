// WALCAT_FAULTS and WALCAT_SEED make a longer or a different run.
#include <random>

#include "support/fixture.hpp"
#include "support/proxy.hpp"
#include "support/writer.hpp"

namespace walcat::test {
namespace {

struct Reader {
  std::string slot;
  std::string plugin;
  Words options;
  Words mode;
  Words format;  ///< Empty for the plugin's own output.
  std::unique_ptr<Process> process;

  /// Without --exactly-once the promise is for one run, through any reconnects.
  bool may_be_stopped() const { return !mode.empty(); }
};

class Chaos : public ServerTest {
 protected:
  Chaos() {
    readers.push_back({"text", "test_decoding", {}, {"--exactly-once"}});
    readers.push_back(
        {"json", "wal2json", {"format-version=2"}, {"--exactly-once", "--rotate-size=200kB"}});
    readers.push_back({"whole", "wal2json", {"filter-msg-prefixes=p"}, {"--exactly-once"}});
    readers.push_back(
        {"decoded", "pgoutput", {}, {"--exactly-once"}, {"--format=json", "--publication=p"}});
    readers.push_back({"spooled",
                       "pgoutput",
                       {"include-lsn"},
                       {"--exactly-once"},
                       {"--format=wal2json", "--publication=p"}});
    readers.push_back({"plain", "test_decoding", {"skip-empty-xacts=1"}, {}});
    readers.push_back(
        {"filtered", "test_decoding", {}, {}, {"--format=json", "--op=insert,message"}});
    for (const Reader& reader : readers) {
      db.create_slot(reader.slot, reader.plugin);
      db.copy_slot(reader.slot, reader.slot + "_copy");
    }
  }

  Words command(const Reader& reader) const {
    return stream_to(folder / reader.slot, {"-S", reader.slot, "-h", proxy.host(), "-s1", "-F1"}) +
           reader.mode + reader.format + plugin_options(reader.options);
  }

  void restart(Reader& reader, int signal) {
    if (reader.process) {
      ASSERT_TRUE(reader.process->running()) << reader.process->wait();
      const Outcome outcome = reader.process->stop(signal);
      // A signal that comes before the first connection ends the program as it ends any other.
      ASSERT_THAT(outcome.status, ::testing::AnyOf(0, 128 + signal)) << outcome;
      ASSERT_THAT(outcome.err, Not(HasSubstr("cutting file")));
      await([&] { return !db.active(reader.slot); });
    }
    reader.process = std::make_unique<Process>(command(reader) + Words{"-v"}, launch());
    reader.process->await_message("starting log streaming");
  }

  /// Rather than wait five seconds for each reconnect, most are replaced by a new process.
  void after_lost_connections() {
    if (random() % 10 == 0) {
      for (Reader& reader : readers) await([&] { return db.active(reader.slot); });
      return;
    }
    for (Reader& reader : readers) {
      if (reader.may_be_stopped()) restart(reader, SIGKILL);
    }
  }

  void inflict_fault() {
    Reader& victim = readers[random() % (readers.size() - 2)];
    const auto kind = random() % 20;
    if (kind < 8) {
      restart(victim, SIGKILL);
    } else if (kind < 11) {
      restart(victim, kind % 2 == 0 ? SIGINT : SIGTERM);
    } else if (kind < 12) {
      victim.process->signal(SIGHUP);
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

  unsigned seed = static_cast<unsigned>(setting("WALCAT_SEED", 1));
  std::mt19937 random{seed};
  Proxy proxy{db.host()};
  std::vector<Reader> readers;
};

TEST_F(Chaos, EveryFileEqualsAnUndisturbedCopyOfItsSlot) {
  for (Reader& reader : readers) restart(reader, 0);
  {
    const std::jthread first{write_until, db.conninfo(), seed + 1};
    const std::jthread second{write_until, db.conninfo(), seed + 2};
    for (int left = setting("WALCAT_FAULTS", 50); left > 0 && !HasFailure(); --left) {
      std::this_thread::sleep_for(std::chrono::milliseconds{random() % 400});
      inflict_fault();
    }
  }
  insert(1);
  const Lsn end = db.wal_end();
  for (Reader& reader : readers) {
    await([&] { return db.confirmed(reader.slot) >= end || !reader.process->running(); });
    EXPECT_THAT(reader.process->stop(), exits(0));
    const std::string undisturbed =
        reader.format.empty() ? peek(reader.slot + "_copy", reader.options)
                              : peek_with_walcat(reader.slot + "_copy",
                                                 reader.format + plugin_options(reader.options));
    EXPECT_GT(undisturbed.size(), 50'000U);
    EXPECT_EQ(difference(read_generations(folder / reader.slot), undisturbed), "") << reader.slot;
    std::cout << reader.slot << ": " << undisturbed.size() << " bytes in "
              << generations(folder / reader.slot).size() << " files\n";
  }
}

}  // namespace
}  // namespace walcat::test
