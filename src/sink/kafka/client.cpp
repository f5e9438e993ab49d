#include "walcat/sink/kafka/client.hpp"

#include <array>

#include <fmt/core.h>

#include "walcat/base/clock.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::sink::kafka {
namespace {

// Before 2.6.1, librdkafka repeats a nonce in SCRAM. Kafka 4 answers as for a wrong password.
std::string hint_for_login(std::string_view error) {
  constexpr int repaired_version = 0x020601ff;
  if (rd_kafka_version() >= repaired_version ||
      !contains(error, "invalid credentials with SASL mechanism SCRAM"))
    return "Check security.protocol, and the sasl and ssl properties.";
  return fmt::format(
      "The password may be right: Kafka 4 refuses SCRAM from librdkafka before 2.6.1, and this is "
      "{}. Install a later librdkafka, or use another sasl.mechanism, such as PLAIN over TLS.",
      rd_kafka_version_str());
}

}  // namespace

Client::Client(rd_kafka_type_t type, Conf conf) {
  std::array<char, 512> why{};
  handle_.reset(rd_kafka_new(type, conf.get(), why.data(), why.size()));
  if (!handle_) {
    throw Error{ErrorKind::refused, "could not set up the Kafka client: " + printable(why.data())};
  }
  [[maybe_unused]] const auto* const now_the_handles = conf.release();
  events_.reset(rd_kafka_queue_get_main(handle()));
  constexpr std::uint64_t increment = 1;
  rd_kafka_queue_io_event_enable(events_.get(), notifier_.fd(), &increment, sizeof increment);
}

Client::~Client() { rd_kafka_queue_io_event_enable(events_.get(), -1, nullptr, 0); }

Topic Client::topic(const std::string& name) const {
  Topic topic{rd_kafka_topic_new(handle(), name.c_str(), nullptr)};
  if (!topic) {
    throw Error{ErrorKind::refused, fmt::format("could not use topic \"{}\": {}", name,
                                                rd_kafka_err2str(rd_kafka_last_error()))};
  }
  return topic;
}

void Client::await_broker() {
  using namespace std::chrono_literals;
  for (Instant deadline = Clock::now() + call_timeout; Clock::now() < deadline;) {
    const rd_kafka_metadata_t* metadata = nullptr;
    if (rd_kafka_metadata(handle(), 0, nullptr, &metadata, 1000) == RD_KAFKA_RESP_ERR_NO_ERROR) {
      rd_kafka_metadata_destroy(metadata);
      return;
    }
    serve();
    if (rejected_) {
      throw Error{ErrorKind::refused, "could not connect to Kafka: " + last_error_,
                  hint_for_login(last_error_)};
    }
    // Go on briefly after a failure, because the host name may have other addresses.
    if (!last_error_.empty()) deadline = std::min(deadline, Clock::now() + 2s);
  }
  throw Error{ErrorKind::disconnected,
              "could not connect to Kafka: " + (last_error_.empty() ? "no answer" : last_error_)};
}

rd_kafka_resp_err_t Client::look_for(rd_kafka_topic_t& topic, int timeout_ms) const {
  const rd_kafka_metadata_t* answer = nullptr;
  if (const auto code = rd_kafka_metadata(handle(), 0, &topic, &answer, timeout_ms)) return code;
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata{answer};
  const auto code = metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR_NO_ERROR;
  const bool is_final = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                        code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
  return is_final ? code : RD_KAFKA_RESP_ERR_NO_ERROR;
}

void Client::serve(const std::function<void(rd_kafka_event_t&)>& take_reports) {
  notifier_.clear();
  while (const Event event{rd_kafka_queue_poll(events_.get(), 0)}) {
    const rd_kafka_event_type_t type = rd_kafka_event_type(event.get());
    if (type == RD_KAFKA_EVENT_DR && take_reports) take_reports(*event);
    if (type != RD_KAFKA_EVENT_ERROR) continue;
    const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
      continue;  // This error does not give the cause.
    last_error_ = printable(rd_kafka_event_error_string(event.get()));
    // A cut during the handshake has the same code as a refused login. Only the text differs.
    const bool cut = contains(last_error_, rd_kafka_err2str(RD_KAFKA_RESP_ERR__TRANSPORT)) ||
                     contains(last_error_, rd_kafka_err2str(RD_KAFKA_RESP_ERR__TIMED_OUT));
    rejected_ =
        !cut && (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL);
  }
}

}  // namespace walcat::sink::kafka
