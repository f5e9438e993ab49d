// WALCAT_FAULTS and WALCAT_SEED make a longer or a different run.
#include <random>
#include <set>

#include "kafka/fixture.hpp"
#include "support/jobs.hpp"
#include "support/proxy.hpp"
#include "support/writer.hpp"

namespace walcat::test {
namespace {

struct Sender {
  std::string slot;  ///< Also its topic.
  std::string plugin;
  Words format;
  bool exactly_once = false;
  std::unique_ptr<Process> process;
};

class KafkaChaos : public KafkaTest {
 protected:
  KafkaChaos() {
    senders.push_back({"text", "test_decoding", {}, true});
    senders.push_back({"keyed", "pgoutput", as_json + Words{"--transactions"}, true});
    senders.push_back({"plain", "pgoutput", as_json, false});
    for (const Sender& sender : senders) {
      db.create_slot(sender.slot, sender.plugin);
      db.copy_slot(sender.slot, sender.slot + "_copy");
    }
  }

  void restart(Sender& sender, int signal) {
    if (sender.process) {
      ASSERT_TRUE(sender.process->running()) << sender.process->wait();
      const Outcome outcome = sender.process->stop(signal);
      ASSERT_THAT(outcome.status, ::testing::AnyOf(0, 128 + signal)) << outcome;
      await([&] { return !is_read(db, sender.slot); });
    }
    Words command =
        raw({"-S", sender.slot, "--topic={slot}", "-h", proxy.host(), "-s1", "-F1", "-v"});
    if (sender.exactly_once) command.emplace_back("--exactly-once");
    command.push_back(fmt::format("--jobs={}", random() % 3));
    sender.process =
        std::make_unique<Process>(command + sender.format, with_ranges(launch(), 400'000));
    await_start(*sender.process);
  }

  void inflict_fault(int number) {
    Sender& victim = senders[random() % senders.size()];
    const auto kind = random() % 20;
    if (number % 10 == 5) {
      broker().kill();
      broker().start();
    } else if (kind < 9) {
      restart(victim, SIGKILL);
    } else if (kind < 12) {
      restart(victim, SIGTERM);
    } else if (kind < 15) {
      db.terminate_walsender(victim.slot);
    } else if (kind < 18) {
      proxy.hold_after(random() % 100'000);
      holds_for(500ms, [&] { return !proxy.holding(); });
      proxy.cut();
    } else {
      db.stop(SIGQUIT);
      db.start();
    }
  }

  /// Each partition must have its lines in the stream's order, repeats apart.
  static void check(const Sender& sender, const std::string& undisturbed) {
    std::map<std::string_view, std::size_t> rank;
    for (const std::string_view line : split(trim(undisturbed), '\n'))
      rank.emplace(line, rank.size());
    std::set<std::size_t> seen;
    std::map<char, std::size_t> last;
    std::size_t repeats = 0;
    const std::string records = broker().read(sender.slot, "%p%s\n");
    for (const std::string_view record : split(trim(records), '\n')) {
      const std::size_t place = rank.at(record.substr(1));
      if (!seen.insert(place).second) {
        ++repeats;
      } else {
        ASSERT_LE(std::exchange(last[record.front()], place), place) << record;
      }
    }
    EXPECT_EQ(seen.size(), rank.size());
    EXPECT_EQ(sender.exactly_once ? repeats : 0, 0U);
    std::cout << sender.slot << ": " << seen.size() << " records, " << repeats << " repeats\n";
  }

  unsigned seed = static_cast<unsigned>(setting("WALCAT_SEED", 1));
  std::mt19937 random{seed};
  Proxy proxy{db.host()};
  std::vector<Sender> senders;
};

TEST_F(KafkaChaos, EveryTopicHasWhatAnUndisturbedCopyOfItsSlotHas) {
  for (Sender& sender : senders) restart(sender, 0);
  const int faults = setting("WALCAT_FAULTS", 14);
  {
    const std::jthread writer{write_until, db.conninfo(), seed + 1};
    for (int left = faults; left > 0 && !HasFailure(); --left) {
      std::this_thread::sleep_for(std::chrono::milliseconds{random() % 800});
      inflict_fault(left);
    }
  }
  std::cout << faults << " faults\n";
  insert(1);
  const Lsn end = db.wal_end();
  for (Sender& sender : senders) {
    SCOPED_TRACE(sender.slot);
    await([&] { return db.confirmed(sender.slot) >= end || !sender.process->running(); });
    EXPECT_THAT(sender.process->stop(), exits(0));
    const std::string undisturbed = peek_with_walcat(sender.slot + "_copy", sender.format);
    EXPECT_GT(undisturbed.size(), 50'000U);
    if (sender.format.empty()) {
      EXPECT_EQ(difference(broker().read(sender.slot), undisturbed), "");
    } else {
      check(sender, undisturbed);
    }
  }
}

}  // namespace
}  // namespace walcat::test
