// No package has openGauss, so a proxy plays it.
#include "support/broker.hpp"
#include "support/fixture.hpp"
#include "support/proxy.hpp"
#include "support/wire.hpp"
#include "versions/opengauss_proxy.hpp"

namespace walcat::test {
namespace {

class OpenGauss : public ServerTest {
 protected:
  Outcome run_on(const OpenGaussProxy& proxy, const Words& arguments) const {
    return run(walcat(Words{"-h", proxy.host()} + arguments));
  }
  Outcome run_on(const OpenGaussProxy::Options& options, const Words& arguments) const {
    return run_on(OpenGaussProxy{db.host(), options}, arguments);
  }

  OpenGaussProxy gauss{db.host()};
};

TEST_F(OpenGauss, ItsOwnDriverStreamsAndConfirmsThroughTheProxy) {
  create_slots("wal2json");
  insert(3);
  // Only a keepalive can tell of this position.
  db.sql("CHECKPOINT");
  const Lsn end = db.wal_end();
  const Outcome outcome = run(java(
      Broker::Options{}.java + Words{source_dir() + "/tests/versions/OpenGaussClient.java",
                                     fmt::format("{}:{}", gauss.host(), test_port), end.text()}));
  ASSERT_THAT(outcome, exits(0));
  EXPECT_EQ(outcome.out, expected({"format-version=2"}));
  await([&] { return db.confirmed("s") >= end; });
  EXPECT_EQ(db.confirmed("s").text(), trim(outcome.err));
  EXPECT_LE(db.confirmed("s"), db.wal_end());
}

TEST_F(OpenGauss, ASlotIsCreatedStreamedToAnEndAndDropped) {
  ASSERT_EQ(run_on(gauss, {"--create-slot", "-Pwal2json"}), silent_success);
  EXPECT_THAT(run_on(gauss, {"--create-slot"}), exits(1, "already exists"));
  db.copy_slot("s", "reference");
  insert(2);
  db.sql("CHECKPOINT");
  const Lsn end = db.wal_end();
  const Words streaming{"--start", "-f", file, "-oinclude-xids"};
  EXPECT_EQ(run_on(gauss, streaming + Words{"-E", end.text()}), silent_success);
  EXPECT_EQ(output(), expected({"include-xids=1"}));
  EXPECT_THAT(db.confirmed("s"), AllOf(::testing::Ge(end), ::testing::Le(db.wal_end())));

  insert(1);
  EXPECT_THAT(run_on(gauss, streaming + Words{"--create-slot", "--if-not-exists", "-Ptest_decoding",
                                              "--drain"}),
              exits(0, R"(already exists with plugin "wal2json")"));
  EXPECT_EQ(output(), expected({"include-xids=1"}));
  EXPECT_EQ(run_on(gauss, {"--drop-slot"}), silent_success);
  EXPECT_EQ(slots(), "reference");
  EXPECT_THAT(run_on(gauss, {"--drop-slot"}), exits(1, "does not exist"));
  EXPECT_EQ(run_on(gauss, {"--drop-slot", "--if-exists"}), silent_success);
}

TEST_F(OpenGauss, AnIdleSlotAdvancesAndOnlyRequestsAreAnswered) {
  db.configure("wal_sender_timeout = 1s");
  db.create_slot("s");
  const auto client = start(stream({"-h", gauss.host(), "-s0", "-n"}));
  db.sql("CHECKPOINT");
  const Lsn end = db.wal_end();
  await([&] { return db.confirmed("s") >= end && gauss.statuses() >= 4; });
  EXPECT_THAT(run_on(gauss, {"--drop-slot"}), exits(1, "already active", "another process"));
  EXPECT_EQ(client->stop(), silent_success);

  db.configure("wal_sender_timeout = 0");
  const int before = gauss.statuses();
  const auto quiet = start(stream({"-h", gauss.host(), "-s0"}));
  insert(1);
  await([&] { return contains(output(), "COMMIT"); });
  EXPECT_TRUE(holds_for(300ms, [&] { return gauss.statuses() == before; }));
}

struct GaussOutput {
  std::string name;
  std::string plugin;
  Words options;
  std::string ending;  ///< Of a transaction.
};

class OpenGaussPlugin : public OpenGauss, public ::testing::WithParamInterface<GaussOutput> {};

INSTANTIATE_TEST_SUITE_P(
    , OpenGaussPlugin,
    ::testing::Values(GaussOutput{"test_decoding", "test_decoding", {}, " CSN "},
                      GaussOutput{"mppdb_decoding", "mppdb_decoding", {}, " CSN "},
                      GaussOutput{"wal2json_1", "wal2json", {}, "]}]}"},
                      GaussOutput{"wal2json_2", "wal2json", {"-oformat-version=2"}, "\"C\""}),
    [](const auto& test) { return test.param.name; });

TEST_P(OpenGaussPlugin, RepeatsNothingAfterACutInsideATransactionOrAStop) {
  const auto& [name, plugin, options, ending] = GetParam();
  db.set_autovacuum(false);  // An ANALYZE would be one more transaction to count.
  for (const char* slot : {"-Ss", "-Sreference"})
    ASSERT_EQ(run_on(gauss, {"--create-slot", slot, "-P", plugin}), silent_success);
  Proxy link{gauss.host()};
  const auto client = start(stream(Words{"-h", link.host()} + options));
  insert(1);
  await([&] { return count(output(), ending) == 1; });
  link.hold_after(20'000);
  insert(1000);
  await([&] { return link.holding(); });
  link.cut();
  await([&] { return count(output(), ending) == 2; });
  EXPECT_THAT(client->stop(), exits(0, "disconnected; waiting"));

  insert(1);
  const Words rest = Words{"--start", "--drain"} + options;
  EXPECT_EQ(run_on(gauss, rest + Words{"-f", file}), silent_success);
  EXPECT_EQ(difference(output(), out_of(run_on(gauss, rest + Words{"-Sreference", "-f-"}))), "");
  EXPECT_EQ(count(output(), "xxxxxxxxxx"), 1002U);
}

TEST_F(OpenGauss, AFailoverOnTheSameTimelineLosesNothing) {
  for (const bool is_pooled : {false, true}) {
    // It has the same system identifier, and falls behind.
    Cluster promoted;
    promoted.sql("CREATE TABLE u (a text)");
    const std::string slot = is_pooled ? "pooled" : "plain";
    promoted.create_slot(slot);
    db.create_slot(slot);
    const OpenGaussProxy before{db.host(), {.refuses_ordinary_connections = is_pooled}};
    const OpenGaussProxy after{promoted.host(), {.refuses_ordinary_connections = is_pooled}};
    Proxy link{before.host()};
    const std::size_t commits = count(output(), "COMMIT");
    Process client{stream({"-h", link.host(), "-S", slot, "-Ptest_decoding"}), launch()};
    insert(5000);
    await([&] { return count(output(), "COMMIT") > commits; });

    promoted.sql("INSERT INTO u VALUES ('early " + slot + "')");
    ASSERT_LT(promoted.wal_end(), db.wal_end());
    while (promoted.wal_end() <= db.wal_end())
      promoted.sql("INSERT INTO u VALUES (''); SELECT pg_switch_wal()");
    promoted.sql("INSERT INTO u VALUES ('late " + slot + "')");
    link.aim_at(after.host());
    link.cut();
    await([&] { return contains(output(), "late " + slot); });
    EXPECT_THAT(client.stop(), exits(0, "the server may have failed over"));
    EXPECT_EQ(count(output(), "early " + slot), 1U);
  }
}

TEST_F(OpenGauss, AReconnectWaitsForTheOrdinaryConnectionThatItHadBefore) {
  db.create_slot("s");
  const OpenGaussProxy full{db.host(), {.refuses_ordinary_connections = true}};
  Proxy link{gauss.host()};
  const auto client = start(stream({"-h", link.host()}));
  insert(1);
  await([&] { return contains(output(), "COMMIT"); });
  link.hold_after(20'000);
  insert(1000);
  await([&] { return link.holding(); });
  link.aim_at(full.host());
  link.cut();
  await([&] { return contains(client->err(), "not for the gsql client"); });
  link.aim_at(gauss.host());
  await([&] { return count(output(), "COMMIT") == 2; });
  EXPECT_THAT(client->stop(), exits(0));
  EXPECT_EQ(count(output(), "INSERT"), 1001U);
}

TEST_F(OpenGauss, WithoutAnOrdinaryConnectionThePluginIsTheOneThatIsNamed) {
  db.create_slot("s", "wal2json");
  insert(1);
  const OpenGaussProxy::Options pooled{.refuses_ordinary_connections = true};
  const Words peeking{"--start", "--peek", "-f-"};
  const Outcome unnamed = run_on(pooled, peeking);
  EXPECT_THAT(unnamed, exits(0, "not for the gsql client", "Name the slot's plugin with --plugin"));
  EXPECT_EQ(unnamed.out, peek("s"));

  EXPECT_THAT(run_on(pooled, peeking + Words{"-Ppgoutput"}),
              exits(1, "\"pgoutput\" cannot be used"));
  const Outcome named = run_on(pooled, peeking + Words{"-Pwal2json"});
  EXPECT_THAT(named, exits(0, "That setting must have no parallel-decode-num"));
  EXPECT_EQ(named.out, unnamed.out);
}

TEST_F(OpenGauss, WhatItCannotDoIsRefusedByNameBeforeAnythingIsChanged) {
  const Words feed{"--create-slot", "--start", "-f", file};
  const Words json = feed + Words{"--format=json"};
  for (const auto& [name, words] : std::vector<std::pair<std::string, Words>>{
           {"plugin \"pgoutput\"", {"--create-slot", "-Ppgoutput"}},
           {"--publication", feed + Words{"--publication=new", "--create-publication"}},
           {"--publication", {"--publication=new", "--create-publication"}},
           {"--temporary", feed + Words{"--temporary"}},
           {"--snapshot", json + Words{"--snapshot"}},
           {"--backfill", json + Words{"--backfill", "--state-file", folder / "state"}},
           {"--jobs", feed + Words{"--jobs=2"}},
           {"--exactly-once", feed + Words{"--exactly-once"}},
           {"--format=json", json},
           {"--table, --exclude-table or --op", feed + Words{"--table=t"}},
           {"a parallel-decode-num other than 1", feed + Words{"-oparallel-decode-num=4"}},
           {"option \"stream-changes\"", feed + Words{"-ostream-changes"}},
           {"--watch", {"--watch"}},
           {"--reload", {"--reload=t"}},
           {"--force", {"--drop-slot", "--force"}},
           {"--list-slots", {"--list-slots"}},
           {"--prune-slots", {"--prune-slots", "--invalidated"}}}) {
    EXPECT_THAT(run_on(gauss, words),
                exits(1, name + " cannot be used with a server of the openGauss family"));
  }
  EXPECT_THAT(run_on(gauss, {"--check"}), exits(3, "--check cannot be used"));
  EXPECT_EQ(slots(), "");
  EXPECT_EQ(db.sql("SELECT count(*) FROM pg_publication"), "1");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));

  db.create_slot("s", "pgoutput");
  EXPECT_THAT(run_on(gauss, {"--start", "-f-"}), exits(1, "plugin \"pgoutput\" cannot be used"));
}

TEST_F(OpenGauss, ParallelDecodingIsRefusedAsTheServersDefaultToo) {
  const OpenGaussProxy::Options parallel{.logical_decode_options_default =
                                             "include-xids=true, Parallel-Decode-Num = 4"};
  const Words feed{"--create-slot", "--start", "--drain", "-f-"};
  EXPECT_THAT(run_on(parallel, feed),
              exits(1, "logical_decode_options_default", "Give -o parallel-decode-num=1"));
  EXPECT_EQ(slots(), "");
  EXPECT_EQ(run_on(parallel, feed + Words{"-oparallel-decode-num=1"}), silent_success);
}

TEST_F(OpenGauss, ItsPasswordMethodsAndItsPortGetHints) {
  const auto request = [](std::uint64_t code, const std::string& rest) {
    return wire::message('R', wire::big_endian(code, 4) + rest);
  };
  const std::string sha256 = wire::big_endian(2, 4) + std::string(136, 'a');
  for (const std::string& refusal :
       {request(10, sha256), request(11, std::string(68, 'a')), request(13, sha256)}) {
    EXPECT_THAT(run_on({.refusal = refusal}, {"--create-slot"}),
                exits(1, "hint: If the server is openGauss", "password_encryption_type = 1"));
  }
  const std::string pooled =
      OpenGaussProxy::fatal("22023", "replication should connect HA port in thread_pool");
  EXPECT_THAT(run_on({.refusal = pooled}, {"--create-slot"}), exits(1, "the port above"));
}

TEST_F(OpenGauss, UnderAnotherVersionItsKeepaliveIsNoPosition) {
  db.create_slot("s");
  const Lsn before = db.confirmed("s");
  db.sql("CHECKPOINT");
  EXPECT_THAT(run_on({.version = "9.6.24"}, {"--start", "-f-", "-n", "-s0"}),
              exits(1, "streaming header too large: 33"));
  EXPECT_EQ(db.confirmed("s"), before);
}

}  // namespace
}  // namespace walcat::test
