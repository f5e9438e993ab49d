// What a released walcat has stored, this one goes on from. tests/release.sh builds that walcat,
// and runs these tests.
#include "kafka/fixture.hpp"
#include "support/proxy.hpp"
#include "support/replica.hpp"

namespace walcat::test {
namespace {

class FromRelease : public KafkaTest, public ::testing::WithParamInterface<int> {
 protected:
  static Words released(Words command) {
    const char* const program = std::getenv("WALCAT_BASELINE");
    if (program == nullptr) throw std::runtime_error{"WALCAT_BASELINE names no released walcat"};
    command.front() = program;
    return command;
  }

  /// Has the released walcat deliver a transaction and part of the next, and sends it the signal.
  /// `lines` counts what has been delivered.
  void stop_inside_a_transaction(const Words& command, const std::function<std::size_t()>& lines) {
    Proxy link{db.host()};
    const auto client = start(released(command) + Words{"-h", link.host(), "-s1", "-F1"});
    insert(3);
    const Lsn first = db.wal_end();
    await([&] { return db.confirmed("s") >= first; });
    link.hold_after(300'000);
    insert(20'000);
    await([&] { return link.holding() && lines() > 1000; });
    client->stop(GetParam());
    link.cut();
    await([&] { return !db.active("s"); });
    ASSERT_LT(lines(), 20'000U);
    insert(2);
  }

  void expect_file_goes_on(const std::string& plugin, const Words& format) {
    create_slots(plugin);
    const Words command = stream(Words{"--exactly-once"} + format);
    stop_inside_a_transaction(command, [&] { return count(output(), "\n"); });
    ASSERT_THAT(jq(".version", read_file(file + ".walcat")), ::testing::AnyOf("1", "2"));
    EXPECT_EQ(run(command + Words{"--drain"}), silent_success);
    EXPECT_EQ(difference(output(), peek_with_walcat("reference", format)), "");
  }
};

INSTANTIATE_TEST_SUITE_P(, FromRelease, ::testing::Values(SIGKILL, SIGTERM),
                         [](const auto& test) { return sigabbrev_np(test.param); });

TEST_P(FromRelease, ARawFileGoesOn) { expect_file_goes_on("test_decoding", {}); }

TEST_P(FromRelease, AJsonFileGoesOn) { expect_file_goes_on("pgoutput", as_json); }

TEST_P(FromRelease, AWal2jsonFileGoesOn) {
  expect_file_goes_on("pgoutput",
                      {"--publication=p", "--format=wal2json", "-oformat-version=2", "--table=t"});
}

TEST_P(FromRelease, ATopicGoesOn) {
  create_slots("pgoutput");
  const std::string name = fmt::format("upgraded{}", GetParam());
  broker().create_topic(name, {});
  const Words command = walcat({"--start", "--kafka=" + broker().address(), "--topic=" + name,
                                "--exactly-once", "--kafka-option=transactional.id=" + name}) +
                        as_json;
  stop_inside_a_transaction(command, [&] {
    return broker().read(name, "x", {"-Xisolation.level=read_uncommitted"}).size();
  });
  ASSERT_THAT(broker().read(name + ".position"), ::testing::ContainsRegex(R"("version":[12]}.$)"));
  EXPECT_EQ(run(command + Words{"--drain"}), silent_success);
  EXPECT_EQ(difference(sorted(broker().read(name)), sorted(peek_with_walcat("reference", as_json))),
            "");
}

TEST_P(FromRelease, AnUnfinishedSnapshotIsTakenAgain) {
  db.sql("CREATE TABLE zlast (id int)");
  insert(20'000, 100);
  const Words command =
      stream(Words{"--create-slot", "--if-not-exists", "--snapshot", "--exactly-once"} + as_json);
  Proxy link{db.host()};
  link.hold_at({"COPY", "zlast"}, Proxy::Held::request);
  Process client{released(command) + Words{"-h", link.host()}, launch()};
  await([&] { return link.holding() && count(output(), "\n") > 1000; });
  client.stop(GetParam());
  link.cut();
  await([&] { return slots().empty(); });
  ASSERT_THAT(output(), Not(HasSubstr("snapshot_end")));
  EXPECT_THAT(run(command + Words{"--drain"}), exits(0));
  EXPECT_EQ(count(output(), "snapshot_begin"), 1U);
  EXPECT_EQ(count(output(), R"("op":"read")"), 20'000U);
}

class BackfillFromRelease : public FromRelease {
 protected:
  /// The released walcat copies one table and a part of another. Both change before the next run.
  void expect_true_copy(const Words& destination, const std::function<std::string()>& lines) {
    db.sql("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1), (2)");
    insert(20'000, 100);
    db.create_slot("s", "pgoutput");
    const Words command =
        walcat({"--start", "--backfill", "--reload-stale"}) + as_json + destination;
    const auto client = start(released(command) + Words{"--backfill-rate=2000", "-s1", "-F1"});
    await([&] { return count(lines(), R"("op":"read")") > 5000; });
    client->stop(GetParam());
    await([&] { return !db.active("s"); });
    ASSERT_EQ(count(lines(), "backfill_end"), 1U);
    db.sql("UPDATE t SET v = 'new' WHERE id % 1000 = 0; DELETE FROM a WHERE id = 1");

    ASSERT_THAT(run(command + Words{"--drain"}), exits(0));
    Replay replay;
    replay.read(lines());
    EXPECT_EQ(replay.compare(db.session(), "everything"), "");
    EXPECT_EQ(replay.counts().at("backfill_begin"), 2U);
  }
};

INSTANTIATE_TEST_SUITE_P(, BackfillFromRelease, ::testing::Values(SIGKILL, SIGTERM),
                         [](const auto& test) { return sigabbrev_np(test.param); });

TEST_P(BackfillFromRelease, AFileWithACheckpointGoesOn) {
  expect_true_copy({"--exactly-once", "-f", file}, [&] { return output(); });
}

TEST_P(BackfillFromRelease, AFileWithAStateFileGoesOn) {
  expect_true_copy({"--state-file", folder / "state", "-f", file}, [&] {
    const std::string all = output();
    return without_repeats(all.substr(0, all.rfind('\n') + 1));
  });
}

TEST_P(BackfillFromRelease, ATopicGoesOn) {
  const std::string name = fmt::format("backfilled{}", GetParam());
  expect_true_copy({"--kafka=" + broker().address(), "--topic=" + name, "--exactly-once",
                    "--kafka-option=transactional.id=" + name},
                   [&] {
                     return must_run({"jq", "-cs", "unique_by([.lsn, .seq])[]"},
                                     {.input = broker().read(name)});
                   });
}

using PruneFromRelease = FromRelease;

TEST_F(PruneFromRelease, ASlotsInactivityCountsFromTheReleasedRun) {
  db.create_slot("s");
  insert(1);  // A slot without a backlog would not count as inactive.
  const Words prune = walcat({"--prune-slots", "--inactive-for=1s", "--state-file", file});
  ASSERT_THAT(run(released(prune)), exits(0));
  ASSERT_TRUE(holds_for(1100ms, [&] { return slots() == "s"; }));
  EXPECT_THAT(run(prune), exits(0));
  EXPECT_EQ(slots(), "");
}

}  // namespace
}  // namespace walcat::test
