// librdkafka's mock cluster answers with errors that a real broker cannot be made to give.
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "support/decoding.hpp"
#include "walcat/sink/kafka/config.hpp"

namespace walcat::test {
namespace {

class KafkaMock : public ServerTest {
 protected:
  KafkaMock() {
    create_slots();
    for (int transaction = 0; transaction < 5; ++transaction) insert(1);
  }

  /// Sends a record a request. The requests get these answers in turn, and then good ones.
  Outcome drain_with(const std::vector<rd_kafka_resp_err_t>& answers) {
    constexpr std::int16_t produce_request = 0;
    rd_kafka_mock_push_request_errors_array(cluster.get(), produce_request, answers.size(),
                                            answers.data());
    return run(walcat({"--start", "--drain", "--kafka", address, "--kafka-option=max.in.flight=1",
                       "--kafka-option=batch.num.messages=1"}));
  }
  std::string values() const { return must_run({"kcat", "-qb", address, "-Cets", "-p0"}); }

  Owned<rd_kafka_t, rd_kafka_destroy> host{rd_kafka_new(RD_KAFKA_PRODUCER, nullptr, nullptr, 0)};
  Owned<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> cluster{
      rd_kafka_mock_cluster_new(host.get(), 1)};
  std::string address = rd_kafka_mock_cluster_bootstraps(cluster.get());
};

TEST_F(KafkaMock, PassingErrorsAreTriedAgain) {
  EXPECT_THAT(drain_with({RD_KAFKA_RESP_ERR_NO_ERROR, RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS,
                          RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION}),
              exits(0));
  EXPECT_EQ(values(), expected());
}

TEST_F(KafkaMock, NothingIsConfirmedBeyondARecordThatFailedForGood) {
  std::vector answers(4, RD_KAFKA_RESP_ERR_NO_ERROR);
  answers.push_back(RD_KAFKA_RESP_ERR_UNKNOWN);
  EXPECT_THAT(drain_with(answers), exits(1, "error: could not"));
  // The request behind it may be on its way. A real broker refuses that for its sequence number.
  const std::string sent = values();
  EXPECT_LT(count(sent, "\n"), 7U);
  EXPECT_EQ(sent.substr(0, sent.find("BEGIN", 1)) + unconfirmed(), expected());
}

}  // namespace
}  // namespace walcat::test
