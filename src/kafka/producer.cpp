#include "walcat/kafka/producer.hpp"

#include <array>

#include <fmt/format.h>

#include "walcat/kafka/failure.hpp"

namespace walcat::kafka {
namespace {

/// About what librdkafka keeps for a record with our headers, beside its bytes.
constexpr std::size_t record_overhead = 600;

/// A compacted topic takes no record without a key.
constexpr std::string_view key_of_no_row = "{}";

}  // namespace

Producer::Producer(std::unique_ptr<Client> client, const Config& config, const std::string& slot,
                   const KafkaSettings& settings)
    : client_(std::move(client)),
      router_(*client_, slot, settings.topic),
      tombstones_(settings.tombstones),
      largest_record_(config.number("message.max.bytes")),
      most_bytes_(config.number("queue.buffering.max.kbytes") * 1024 / 2),
      most_records_(config.number("queue.buffering.max.messages") / 2) {}

Producer::~Producer() {
  rd_kafka_purge(client_->handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  client_->serve();
}

void Producer::write(const Record& record) {
  if (failure_) return;
  if (line_size_ == 0 && record.more.empty() && !record.unfinished) {
    send_line(record.bytes, record.label);
    return;
  }
  line_size_ += record.bytes.size() + record.more.size();
  if (line_size_ <= largest_record_) line_.append(record.bytes).append(record.more);
  if (record.unfinished) return;
  if (line_size_ == line_.size()) {
    send_line(line_, record.label);
  } else {
    const Router::Target& target = router_.target(record.label);
    fail(record_failure(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                        {.subject = &target.subject, .lsn = last_mark_, .size = line_size_},
                        rd_kafka_topic_name(target.topic.get())));
  }
  forget_unfinished_line();
}

void Producer::write_to(const Router::Target& target, std::string_view key,
                        std::string_view value) {
  send({.target = target, .key = key, .value = value, .lsn = last_mark_});
}

void Producer::mark(Lsn position) {
  last_mark_ = position;
  if (!failure_) ledger_.mark(position);
}

void Producer::forget_unfinished_line() {
  line_.clear();
  line_size_ = 0;
}

void Producer::send_line(std::string_view line, const Label* label) {
  const Router::Target& target = router_.target(label);
  if (label == nullptr) {
    send({.target = target, .value = line, .lsn = last_mark_});
    return;
  }
  const Lsn lsn = label->lsn ? label->lsn : last_mark_;
  if (label->key.empty()) {
    send({target, 0, label->is_row ? std::string_view{} : key_of_no_row, line, lsn,
          headers(*label, label->op)});
    return;
  }
  send({target, RD_KAFKA_PARTITION_UA, label->key, line, lsn, headers(*label, label->op)});
  if (tombstones_ && !label->retired_key.empty()) {
    send(
        {target, RD_KAFKA_PARTITION_UA, label->retired_key, {}, lsn, headers(*label, "tombstone")});
  }
}

Producer::Headers Producer::headers(const Label& label, std::string_view op) {
  Headers headers{rd_kafka_headers_new(3)};
  const auto add = [&](std::string_view name, std::string_view value) {
    rd_kafka_header_add(headers.get(), std::to_address(name.begin()), std::ssize(name),
                        std::to_address(value.begin()), std::ssize(value));
  };
  if (label.lsn != padded_lsn_.first) padded_lsn_ = {label.lsn, label.lsn.padded()};
  add("lsn", label.lsn ? std::string_view{padded_lsn_.second} : std::string_view{});
  const fmt::format_int seq{label.seq};
  add("seq", {seq.data(), seq.size()});
  add("op", op);
  return headers;
}

void Producer::send(Message message) {
  if (failure_) return;
  const rd_kafka_topic_t* const topic = message.target.topic.get();
  Ledger::Entry& entry =
      ledger_.add(message.target.subject, message.lsn, message.key.size() + message.value.size());
  // clang-format off
  const rd_kafka_resp_err_t code = rd_kafka_producev(client_->handle(),
      RD_KAFKA_VTYPE_RKT, topic,
      RD_KAFKA_VTYPE_PARTITION, message.partition,
      RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
      RD_KAFKA_VTYPE_KEY, message.key.data(), message.key.size(),
      RD_KAFKA_VTYPE_VALUE, message.value.data(), message.value.size(),
      RD_KAFKA_VTYPE_HEADERS, message.headers.get(),
      RD_KAFKA_VTYPE_OPAQUE, &entry,
      RD_KAFKA_VTYPE_END);
  // clang-format on
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    [[maybe_unused]] const auto* const now_the_records = message.headers.release();
    ++unanswered_;
    return;
  }
  note_fatal_error();
  fail(record_failure(code, entry, rd_kafka_topic_name(topic)));
}

void Producer::serve() {
  client_->serve([&](rd_kafka_event_t& event) { take_reports(event); });
  note_fatal_error();
}

void Producer::take_reports(rd_kafka_event_t& event) {
  // Records fail a batch at a time, and the largest is the likeliest cause.
  const rd_kafka_message_t* culprit = nullptr;
  while (const rd_kafka_message_t* report = rd_kafka_event_message_next(&event)) {
    --unanswered_;
    if (report->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      ++acknowledged_;
      ledger_.acknowledge(*static_cast<Ledger::Entry*>(report->_private));
    } else if (culprit == nullptr || report->len > culprit->len) {
      culprit = report;
    }
  }
  if (culprit == nullptr) return;
  note_fatal_error();
  if (failure_ && is_consequence(culprit->err)) return;
  fail(record_failure(culprit->err, *static_cast<Ledger::Entry*>(culprit->_private),
                      rd_kafka_topic_name(culprit->rkt)));
}

void Producer::note_fatal_error() {
  std::array<char, 512> why{};
  if (const auto code = rd_kafka_fatal_error(client_->handle(), why.data(), why.size()))
    fail(producer_failure(code, "go on writing to Kafka", why.data()));
}

void Producer::fail(Error error) {
  if (!failure_) report_failure_at_ = Clock::now() + std::chrono::seconds{2};
  // The first that has a cure explains the others.
  if (!failure_ || (failure_->subject().empty() && !error.subject().empty()))
    failure_ = std::move(error);
}

std::optional<Error> Producer::failure() const {
  return !awaits_answers() || Clock::now() >= report_failure_at_ ? failure_ : std::nullopt;
}

Watch Producer::watch() const {
  return {.fd = client_->doorbell().fd(), .deadline = failure() ? never : report_failure_at_};
}

bool Producer::full() const {
  return failure_ || ledger_.bytes() + (ledger_.records() * record_overhead) > most_bytes_ ||
         (most_records_ != 0 && ledger_.records() >= most_records_);
}

}  // namespace walcat::kafka
