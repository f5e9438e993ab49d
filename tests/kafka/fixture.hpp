#pragma once

#include "support/broker.hpp"
#include "support/decoding.hpp"

namespace walcat::test {

/// The tests of one process share a broker, so each has a name of its own for what it puts there.
inline Broker& shared_broker() {
  static Broker shared;
  return shared;
}

class KafkaTest : public DecodingTest {
 protected:
  KafkaTest() { broker().start(); }

  static Broker& broker() { return shared_broker(); }

  /// Streams the slot s to the test's topic.
  Words raw(const Words& extra = {}) const {
    return walcat({"--start", "--kafka=" + broker().address(), "--topic=" + topic}) + extra;
  }
  Words send(const Words& extra = {}) const { return raw(as_json + extra); }
  Words exactly_once() const {
    return {"--exactly-once", "--kafka-option=transactional.id=" + topic};
  }
  Words once(const Words& extra = {}) const { return send(exactly_once() + extra); }

  std::string values() const { return broker().read(topic); }
  /// Also those of open and aborted transactions.
  std::size_t records_sent() const {
    return broker().read(topic, "x", {"-Xisolation.level=read_uncommitted"}).size();
  }

  static std::string sorted(const std::string& text) {
    auto lines = split(text, '\n');
    std::ranges::sort(lines);
    return fmt::format("{}", fmt::join(lines, "\n"));
  }
  /// Empty if the topic has each line of the slot "reference" once.
  std::string compare_with_reference() {
    return difference(sorted(values()), sorted(peek_with_walcat("reference", as_json)));
  }

  const Words as_json{"--format=json", "--publication=everything"};
  const std::string topic = ::testing::UnitTest::GetInstance()->current_test_info()->name();
};

}  // namespace walcat::test
