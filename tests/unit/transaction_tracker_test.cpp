#include "walcat/engine/transaction_tracker.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "walcat/plugin/test_decoding/plugin.hpp"
#include "walcat/sink/record_assembler.hpp"

namespace walcat::engine {
namespace {

using namespace std::chrono_literals;

/// Writes down its calls: records as they are, marks as @position.
class RecordingSink final : public sink::RecordSink {
 public:
  explicit RecordingSink(std::string& notes) : notes_(notes) {}

  void write(const Record& record) override {
    notes_ += fmt::format("{}{}|", record.bytes, record.more);
  }
  void mark(const sink::Mark& mark, const SourceStates& /*changes*/) override {
    notes_ += fmt::format("@{}|", mark.position.value());
  }
  void retract() override { notes_ += "retract|"; }
  void sync(std::optional<sink::Finish> /*finish*/) override {}

  void halt() override {}
  bool full() const override { return false; }
  sink::State poll(const sink::Polling& /*polling*/) override { return {}; }
  Watch watch() const override { return {}; }

 private:
  std::string& notes_;
};

/// Writes its one message as it is.
class OneMessage final : public source::Source {
 public:
  OneMessage(std::string_view bytes, RecordWriter& out) : bytes_(bytes), out_(out) {}

  source::Start open() override { return {}; }
  std::optional<source::Event> next() override { return {}; }
  void accept() override { out_.write({bytes_}); }
  Watch watch() const override { return {}; }

 private:
  std::string_view bytes_;
  RecordWriter& out_;
};

class TransactionTrackerTest : public ::testing::Test {
 protected:
  void connect(std::uint64_t position, bool has_boundaries = true) {
    tracker.begin({.point = {.at = {.position = Lsn{position}}},
                   .wal_end = Lsn{1000},
                   .has_boundaries = has_boundaries},
                  Instant{});
  }
  /// The message is one of test_decoding's.
  void send(std::uint64_t lsn, std::string_view bytes) {
    const change::Role role = plugin::test_decoding::plugin().boundaries({}).role_of(bytes);
    OneMessage from{bytes, output};
    tracker.take(source::Message{.lsn = Lsn{lsn}, .bytes = bytes, .role = role}, from);
  }
  void keepalive(std::uint64_t lsn, bool reply = false) {
    tracker.take(source::Keepalive{.wal_end = Lsn{lsn}, .reply_requested = reply});
  }

  std::string notes;
  Waiter waiter{std::stop_token{}};
  Settings settings;
  report::Meter meter;
  std::unique_ptr<RecordingSink> sink = std::make_unique<RecordingSink>(notes);
  sink::RecordAssembler output{*sink};
  SinkDriver driver{std::move(sink), settings, meter, waiter};
  Positions positions{10s, 10s};
  TransactionTracker tracker{driver, output, positions, settings};
};

TEST_F(TransactionTrackerTest, AKeepaliveIsAPositionOnlyBetweenTransactionsAndOnlyForwards) {
  connect(100);
  keepalive(50);
  keepalive(110);
  send(90, "BEGIN");
  keepalive(120);
  send(130, "COMMIT");
  EXPECT_EQ(notes, "@110|BEGIN|COMMIT|@130|");
}

TEST_F(TransactionTrackerTest, WithoutBoundariesAnLsnIsAPositionOnceAllItsMessagesHaveCome) {
  connect(100, /*has_boundaries=*/false);
  send(120, "a");
  send(0, "b");
  send(120, "c");
  EXPECT_EQ(positions.received(), Lsn{100});
  send(110, "d");
  keepalive(130);
  EXPECT_EQ(notes, "@100|a|@100|b|@100|c|@100|@120|d|@120|@130|");
}

TEST_F(TransactionTrackerTest, AReplayThatDiffersAnywhereIsTakenBackAndAskedForAgain) {
  using Messages = std::vector<std::string_view>;
  const auto send_all = [&](const Messages& messages) {
    connect(100);
    for (const std::string_view message : messages) send(110, message);
  };
  for (const Messages& replay :
       {Messages{"BEGIN", "table x", "table b"}, Messages{"BEGIN", "table b", "table a"},
        Messages{"BEGIN", "table a", "COMMIT"}, Messages{"BEGIN", "COMMIT"}}) {
    notes.clear();
    send_all({"BEGIN", "table a", "table b"});
    EXPECT_THROW(send_all(replay), Error);
    EXPECT_EQ(notes, "BEGIN|table a|table b|retract|");
    EXPECT_EQ(positions.received(), Lsn{100});
  }
}

TEST_F(TransactionTrackerTest, APrepareThatComesLateIsNoPlaceToResume) {
  connect(100);
  send(40, "BEGIN");
  send(60, "PREPARE TRANSACTION");
  connect(100);
  send(40, "BEGIN");
  send(60, "PREPARE TRANSACTION");
  send(200, "COMMIT PREPARED");
  EXPECT_EQ(notes, "BEGIN|PREPARE TRANSACTION|COMMIT PREPARED|@200|");
}

TEST_F(TransactionTrackerTest, ATransactionThatIsNotTheOneCutShortIsWrittenWhole) {
  connect(100);
  send(110, "BEGIN 1");
  send(110, "table a");
  connect(100);
  send(110, "BEGIN 2");
  send(110, "table b");
  EXPECT_EQ(notes, "BEGIN 1|table a|retract|BEGIN 2|table b|");
}

TEST_F(TransactionTrackerTest, ATransactionThatNeverComesAgainDoesNotHoldTheSlotBack) {
  connect(100);
  send(110, "BEGIN");
  connect(100);
  keepalive(999);
  EXPECT_TRUE(tracker.in_transaction());
  keepalive(1000);
  EXPECT_FALSE(tracker.in_transaction());
  EXPECT_EQ(positions.received(), Lsn{1000});
}

TEST_F(TransactionTrackerTest, AMessageWithoutBracketsEndsOnlyWhenTheServerIsIdle) {
  connect(100);
  send(110, "message: transactional: 1");
  keepalive(120, /*reply=*/true);
  EXPECT_TRUE(tracker.in_transaction());
  keepalive(130);
  EXPECT_EQ(notes, "message: transactional: 1|@130|");
}

TEST_F(TransactionTrackerTest, AMessageWithoutBracketsHoldsUpNoShutdown) {
  connect(100);
  send(110, "message: transactional: 1");
  for (int request = 0; request < 10; ++request) keepalive(130, /*reply=*/true);
  EXPECT_EQ(positions.received(), Lsn{130});
}

}  // namespace
}  // namespace walcat::engine
