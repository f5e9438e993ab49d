// The parts that need no broker.
#include <malloc.h>

#include <deque>
#include <random>

#include "support/fixture.hpp"
#include "walcat/base/error.hpp"
#include "walcat/sink/kafka/config.hpp"
#include "walcat/sink/kafka/pending_records.hpp"
#include "walcat/sink/kafka/position.hpp"
#include "walcat/sink/kafka/router.hpp"

namespace walcat::test {
namespace {

std::string complaint_about(const sink::kafka::Settings& settings, bool exactly_once = false) {
  try {
    const sink::kafka::Config config{"s", settings, exactly_once};
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(KafkaParts, PropertiesThatBreakTheGuaranteeAreRefusedUnderAnyName) {
  for (const char* option :
       {"acks=1", "request.required.acks=0", "topic.acks=1", " ACKS = 1", "retries=3",
        "enable.idempotence=false", "delivery.timeout.ms=5000", "enable.gapless.guarantee=0",
        "partitioner=random", "transactional.id=x", "test.mock.num.brokers=1"}) {
    EXPECT_THAT(complaint_about({.brokers = "b", .options = {option}}), HasSubstr("cannot be set"))
        << option;
  }
  EXPECT_EQ(complaint_about({.brokers = "b", .options = {"acks=-1", "compression.type=lz4"}}),
            "accepted");
  EXPECT_EQ(complaint_about({.brokers = "b", .options = {"transactional.id=x"}}, true), "accepted");
  EXPECT_THAT(complaint_about({.brokers = "b", .options = {"transaction.timeout.ms=8000"}}, true),
              HasSubstr("cannot be set"));
}

TEST(KafkaParts, ADeadBrokerIsNotAwaitedForAsLongAsATransaction) {
  const sink::kafka::Config config{"s", {}, true};
  const Owned<rd_kafka_t, rd_kafka_destroy> client{
      rd_kafka_new(RD_KAFKA_PRODUCER, config.for_producer().release(), nullptr, 0)};
  std::array<char, 16> value{};
  std::size_t size = value.size();
  rd_kafka_conf_get(rd_kafka_conf(client.get()), "socket.timeout.ms", value.data(), &size);
  EXPECT_STREQ(value.data(), "60000");
}

TEST(KafkaParts, AFileOfPropertiesIsReadAsSavedAndNeverQuoted) {
  const TempDir folder;
  const sink::kafka::Settings settings{
      .brokers = "b", .config_file = folder / "conf", .options = {"linger.ms=7"}};
  EXPECT_THAT(complaint_about(settings), HasSubstr("No such file"));
  write_file(folder / "conf", "\xEF\xBB\xBF# note\r\n\r\n Client.ID = a=b#c \r\nlinger.ms=1");
  const sink::kafka::Config config{"s", settings, false};
  EXPECT_EQ(config.get("client.id") + config.get("linger.ms"), "a=b#c7");
  for (const char* line :
       {"hunter2", "hunter2==", "=hunter2", "sasl.password hunter2=", "hunter2.x=y",
        "security.protocol=ssl sasl.password=hunter2", "# note\rsasl.password=hunter2"}) {
    write_file(folder / "conf", fmt::format("\n{}\n", line));
    EXPECT_THAT(complaint_about(settings),
                AllOf(StartsWith("line 2 of"), Not(HasSubstr("hunter"))));
  }
  EXPECT_THAT(complaint_about({.brokers = "b", .options = {"linger.sm=1"}}),
              HasSubstr("linger.sm"));
  EXPECT_THAT(complaint_about({.brokers = "b", .config_file = "/dev/zero"}), HasSubstr("1 MB"));
}

TEST(KafkaParts, AMarkIsSafeOnlyBehindAnUnbrokenRunOfAnswers) {
  std::mt19937 random{static_cast<unsigned>(setting("WALCAT_SEED", 1))};
  sink::kafka::PendingRecords pending;
  const std::string subject;
  std::map<std::uint64_t, sink::kafka::PendingRecords::Entry*> open;
  for (std::uint64_t record = 1; record <= 300; ++record) {
    open[record] = &pending.add(subject, {}, 1);
    if (record % 3 == 0) pending.mark({.number = record});
  }
  while (!open.empty()) {
    const auto answered =
        std::next(open.begin(), static_cast<long>(random()) % std::min(std::ssize(open), 5L));
    pending.acknowledge(*answered->second);
    open.erase(answered);
    const std::uint64_t unbroken = open.empty() ? 300 : open.begin()->first - 1;
    ASSERT_EQ(pending.safe().number, unbroken / 3 * 3);
    ASSERT_EQ(pending.bytes(), 300 - unbroken);
  }
}

TEST(KafkaParts, TheRouterForgetsTablesButNoneWithAPendingRecord) {
  const sink::kafka::Client client{RD_KAFKA_PRODUCER,
                                   sink::kafka::Config{"s", {}, false}.for_producer()};
  sink::kafka::PendingRecords pending;
  sink::kafka::Router router{client, pending, "s", sink::kafka::TopicTemplate::for_the_slot()};
  std::deque<sink::kafka::PendingRecords::Entry*> open;
  const std::size_t before = ::mallinfo2().uordblks;
  for (int number = 0; number < 100'000; ++number) {
    const std::string table = std::to_string(number);
    const Envelope envelope{.schema = "public", .table = table};
    open.push_back(&pending.add(router.target(&envelope).subject, {}, 1));
    if (number < 100) continue;
    ASSERT_EQ(*open.front()->subject, fmt::format("table \"public.{}\"", number - 100));
    pending.acknowledge(*open.front());
    open.pop_front();
  }
  EXPECT_LT(::mallinfo2().uordblks, before + 4'000'000);
}

TEST(KafkaParts, APositionOfVersion1OpensWholeAndIsWrittenTheSame) {
  const std::string released = read_file(source_dir() + "/tests/data/position-v1.json");
  const sink::kafka::Position position = sink::kafka::decode_position(released, "topic");
  EXPECT_EQ(position.point.position(), Lsn{0x16B374D848});
  EXPECT_EQ(position.point.snapshot, ResumePoint::Snapshot::complete);
  EXPECT_EQ(sink::kafka::encode(position) + "\n", released);
}

TEST(KafkaParts, APositionOfVersion2OpensWholeAndIsWrittenTheSame) {
  const std::string released = read_file(source_dir() + "/tests/data/position-v2.json");
  const auto position = sink::kafka::decode_position(released, "topic");
  EXPECT_EQ(position.state_count, 1U);
  EXPECT_EQ(sink::kafka::encode(position) + "\n", released);
}

}  // namespace
}  // namespace walcat::test
