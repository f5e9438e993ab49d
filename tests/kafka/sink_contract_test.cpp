#include "support/sink_contract.hpp"

#include "kafka/fixture.hpp"
#include "walcat/sink/kafka/destination.hpp"

namespace walcat::test {
namespace {

SinkUnderTest kafka_under_test(bool exactly_once) {
  static int tests = 0;
  const std::string topic = fmt::format("contract{}", ++tests);
  Broker& broker = shared_broker();
  broker.start();
  const sink::kafka::Settings settings{.brokers = broker.address(),
                                       .topic = sink::kafka::TopicTemplate::parse(topic)};
  const auto accept_any = [](const ResumePoint& /*stored*/,
                             const sink::Description& /*destination*/) {};
  return {.destination =
              [=](Waiter& waiter) {
                return sink::kafka::destination(topic, settings, exactly_once, accept_any, waiter);
              },
          .delivered = [&broker, topic] { return broker.read(topic); },
          .shows_retracted = !exactly_once};
}

INSTANTIATE_TEST_SUITE_P(
    Kafka, SinkContract,
    ::testing::Values(SinkKind{"AtLeastOnce", [] { return kafka_under_test(false); }},
                      SinkKind{"Transactional", [] { return kafka_under_test(true); }}),
    name_of_sink);

}  // namespace
}  // namespace walcat::test
