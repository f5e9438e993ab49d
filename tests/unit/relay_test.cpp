#include "walcat/stream/relay.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace walcat::stream {
namespace {

using namespace std::chrono_literals;

/// Writes down its calls: records as they are, marks as @position.
class Notebook final : public sink::Sink {
 public:
  void open(const sink::Source& /*source*/) override {}
  void write(const Record& record) override {
    notes += fmt::format("{}{}|", record.bytes, record.more);
  }
  void mark(Lsn position) override { notes += fmt::format("@{}|", position.value()); }
  void retract() override { notes += "retract|"; }
  void sync() override {}
  void retry() override {}
  void halt() override {}
  bool full() const override { return false; }
  sink::State poll() override { return {}; }
  Watch watch() const override { return {}; }

  std::string notes;
};

class RelayTest : public ::testing::Test {
 protected:
  void connect(std::uint64_t position, std::string_view plugin = "test_decoding") {
    relay.resume({.source = {.place = {.position = Lsn{position}}}, .wal_end = Lsn{1000}},
                 {.boundaries = plugin::boundaries_for(plugin, {})}, nullptr, Instant{});
  }
  void send(std::uint64_t lsn, std::string_view payload) {
    relay.take(wire::XLogData{.start = Lsn{lsn}, .payload = payload});
  }
  void keepalive(std::uint64_t lsn, bool reply = false) {
    relay.take(wire::Keepalive{.wal_end = Lsn{lsn}, .reply_requested = reply});
  }

  Notebook sink;
  Positions positions{10s, 10s};
  Relay relay{sink, positions, {}};
};

TEST_F(RelayTest, AKeepaliveIsAPositionOnlyBetweenTransactionsAndOnlyForwards) {
  connect(100);
  keepalive(50);
  keepalive(110);
  send(90, "BEGIN");
  keepalive(120);
  send(130, "COMMIT");
  EXPECT_EQ(sink.notes, "@110|BEGIN|COMMIT|@130|");
}

TEST_F(RelayTest, WithoutBoundariesAnLsnIsAPositionOnceAllItsMessagesHaveCome) {
  connect(100, "other");
  send(120, "a");
  send(0, "b");
  send(120, "c");
  EXPECT_EQ(positions.received(), Lsn{100});
  send(110, "d");
  keepalive(130);
  EXPECT_EQ(sink.notes, "@100|a|@100|b|@100|c|@100|@120|d|@120|@130|");
}

TEST_F(RelayTest, AReplayThatDiffersAnywhereIsTakenBackAndAskedForAgain) {
  using Messages = std::vector<std::string_view>;
  const auto send_all = [&](const Messages& messages) {
    connect(100);
    for (const std::string_view message : messages) send(110, message);
  };
  for (const Messages& replay :
       {Messages{"BEGIN", "table x", "table b"}, Messages{"BEGIN", "table b", "table a"},
        Messages{"BEGIN", "table a", "COMMIT"}, Messages{"BEGIN", "COMMIT"}}) {
    sink.notes.clear();
    send_all({"BEGIN", "table a", "table b"});
    EXPECT_THROW(send_all(replay), Error);
    EXPECT_EQ(sink.notes, "BEGIN|table a|table b|retract|");
    EXPECT_EQ(positions.received(), Lsn{100});
  }
}

TEST_F(RelayTest, AWholeTransactionOfWal2jsonEndsAtItsStampWhichIsNotWritten) {
  connect(100, "wal2json");
  send(90, R"({"xid":1,"nextlsn":"0/80","change":[{"nextlsn":"0/FF",}]})");
  send(95, "{\n\t\"nextlsn\": \"0/81\",\n\t\"change\": [\n\t]\n}");
  EXPECT_EQ(sink.notes, R"({"xid":1,"change":[{"nextlsn":"0/FF",}]}|@128|)"
                        "{\n\t\"change\": [\n\t]\n}|@129|");
}

TEST_F(RelayTest, APrepareThatComesLateIsNoPlaceToResume) {
  connect(100);
  send(40, "BEGIN");
  send(60, "PREPARE TRANSACTION");
  connect(100);
  send(40, "BEGIN");
  send(60, "PREPARE TRANSACTION");
  send(200, "COMMIT PREPARED");
  EXPECT_EQ(sink.notes, "BEGIN|PREPARE TRANSACTION|COMMIT PREPARED|@200|");
}

TEST_F(RelayTest, ATransactionThatIsNotTheOneCutShortIsWrittenWhole) {
  connect(100);
  send(110, "BEGIN 1");
  send(110, "table a");
  connect(100);
  send(110, "BEGIN 2");
  send(110, "table b");
  EXPECT_EQ(sink.notes, "BEGIN 1|table a|retract|BEGIN 2|table b|");
}

TEST_F(RelayTest, ATransactionThatNeverComesAgainDoesNotHoldTheSlotBack) {
  connect(100);
  send(110, "BEGIN");
  connect(100);
  keepalive(999);
  EXPECT_TRUE(relay.in_transaction());
  keepalive(1000);
  EXPECT_FALSE(relay.in_transaction());
  EXPECT_EQ(positions.received(), Lsn{1000});
}

TEST_F(RelayTest, AMessageWithoutBracketsEndsOnlyWhenTheServerIsIdle) {
  connect(100);
  send(110, "message: transactional: 1");
  keepalive(120, /*reply=*/true);
  EXPECT_TRUE(relay.in_transaction());
  keepalive(130);
  EXPECT_EQ(sink.notes, "message: transactional: 1|@130|");
}

TEST_F(RelayTest, AMessageWithoutBracketsHoldsUpNoShutdown) {
  connect(100);
  send(110, "message: transactional: 1");
  for (int plea = 0; plea < 10; ++plea) keepalive(130, /*reply=*/true);
  EXPECT_EQ(positions.received(), Lsn{130});
}

}  // namespace
}  // namespace walcat::stream
