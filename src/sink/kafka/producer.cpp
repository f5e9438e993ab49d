#include "walcat/sink/kafka/producer.hpp"

#include <algorithm>
#include <array>

#include "walcat/base/log.hpp"
#include "walcat/sink/kafka/failure.hpp"

namespace walcat::sink::kafka {
namespace {

/// About what librdkafka keeps for a record with our headers, beside its bytes.
constexpr std::size_t record_overhead = 600;

/// librdkafka tells null from empty by the pointer.
std::string_view null_if_empty(std::string_view text) {
  return text.empty() ? std::string_view{} : text;
}

}  // namespace

Producer::Producer(std::unique_ptr<Client> client, const Config& config, const std::string& slot,
                   const Settings& settings)
    : client_(std::move(client)),
      router_(*client_, pending_, slot, settings.topic),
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
    send_line(record.bytes, record.envelope);
    return;
  }
  line_size_ += record.bytes.size() + record.more.size();
  if (line_size_ <= largest_record_) line_.append(record.bytes).append(record.more);
  if (record.unfinished) return;
  if (line_size_ == line_.size()) {
    send_line(line_, record.envelope);
  } else {
    const Router::Target& target = router_.target(record.envelope);
    fail(above_own_limit({.subject = &target.subject, .lsn = last_mark_, .size = line_size_},
                         rd_kafka_topic_name(target.topic.get())));
  }
  forget_unfinished_line();
}

void Producer::write_to(const Router::Target& target, std::string_view key,
                        std::string_view value) {
  send({.target = target, .key = key, .value = null_if_empty(value), .lsn = last_mark_});
}

void Producer::mark(const Mark& mark) {
  last_mark_ = mark.position;
  if (!failure_) pending_.mark(mark);
}

void Producer::forget_unfinished_line() {
  line_.clear();
  line_size_ = 0;
}

void Producer::send_line(std::string_view line, const Envelope* envelope) {
  const Router::Target& target = router_.target(envelope);
  if (envelope == nullptr) {
    send({.target = target, .value = line, .lsn = last_mark_});
    return;
  }
  send({.target = target,
        .partition = envelope->ordered_by_key ? RD_KAFKA_PARTITION_UA : 0,
        .key = null_if_empty(envelope->key),
        .value = envelope->tombstone ? std::string_view{} : line,
        .lsn = envelope->lsn ? envelope->lsn : last_mark_,
        .headers = copy_headers(*envelope),
        .broadcast = envelope->broadcast,
        .large_row = envelope->large_row});
}

Producer::Headers Producer::copy_headers(const Envelope& envelope) {
  Headers headers{rd_kafka_headers_new(envelope.headers.size())};
  for (const auto& [name, value] : envelope.headers) {
    rd_kafka_header_add(headers.get(), std::to_address(name.begin()), std::ssize(name),
                        std::to_address(null_if_empty(value).begin()), std::ssize(value));
  }
  return headers;
}

void Producer::send(Message message) {
  if (failure_) return;
  PendingRecords::Entry& entry =
      pending_.add(message.target.subject, message.lsn, message.key.size() + message.value.size(),
                   message.large_row);
  if (!message.broadcast && !waiting_.contains(message.target.topic.get())) {
    require_produced(produce(message, entry), message, entry);
    return;
  }
  std::deque<Waiting>& queue = waiting_[message.target.topic.get()];
  Waiting& last = queue.emplace_back(Waiting{std::move(message), &entry});
  last.message.key = null_if_empty(last.key = last.message.key);
  last.message.value = null_if_empty(last.value = last.message.value);
  if (queue.size() == 1) send_waiting(queue);
}

void Producer::send_waiting(std::deque<Waiting>& queue) {
  for (; !queue.empty() && !failure_; queue.pop_front()) {
    Waiting& next = queue.front();
    if (next.message.broadcast) {
      send_copy(next, 0);
      return;
    }
    require_produced(produce(next.message, *next.entry), next.message, *next.entry);
  }
}

bool Producer::send_copy(const Waiting& broadcast, std::int32_t partition) {
  const Message& original = broadcast.message;
  Message copy{.target = original.target,
               .partition = partition,
               .key = original.key,
               .value = original.value,
               .headers = Headers{rd_kafka_headers_copy(original.headers.get())}};
  const rd_kafka_resp_err_t code = produce(copy, *broadcast.entry);
  if (code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION && partition > 0) return false;
  require_produced(code, copy, *broadcast.entry);
  ++broadcast.entry->answers_due;
  return !failure_;
}

void Producer::continue_broadcasts() {
  for (auto& [topic, queue] : waiting_) {
    // Wait for partition 0's answer. The entry counts one more, which keeps it pending until the
    // other copies are sent.
    if (failure_ || queue.front().entry->answers_due > 1) continue;
    for (std::int32_t partition = 1; send_copy(queue.front(), partition);) ++partition;
    pending_.acknowledge(*queue.front().entry);
    queue.pop_front();
    send_waiting(queue);
  }
  std::erase_if(waiting_, [](const auto& entry) { return entry.second.empty(); });
}

rd_kafka_resp_err_t Producer::produce(Message& message, PendingRecords::Entry& entry) {
  // clang-format off
  const rd_kafka_resp_err_t code = rd_kafka_producev(client_->handle(),
      RD_KAFKA_VTYPE_RKT, message.target.topic.get(),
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
  }
  return code;
}

void Producer::require_produced(rd_kafka_resp_err_t code, const Message& message,
                                const PendingRecords::Entry& entry) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  note_fatal_error();
  const char* const topic = rd_kafka_topic_name(message.target.topic.get());
  fail(code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ? above_own_limit(entry, topic)
                                                    : record_failure(code, entry, topic));
}

void Producer::serve() {
  client_->serve([&](rd_kafka_event_t& event) { take_reports(event); });
  note_fatal_error();
  continue_broadcasts();
}

void Producer::take_reports(rd_kafka_event_t& event) {
  // Records fail a batch at a time, and the largest is the likeliest cause.
  const rd_kafka_message_t* cause = nullptr;
  while (const rd_kafka_message_t* report = rd_kafka_event_message_next(&event)) {
    --unanswered_;
    if (report->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      ++acknowledged_;
      pending_.acknowledge(*static_cast<PendingRecords::Entry*>(report->_private));
    } else if (cause == nullptr || report->len > cause->len) {
      cause = report;
    }
  }
  if (cause == nullptr) return;
  note_fatal_error();
  if (failure_ && is_consequence(cause->err)) return;
  fail(record_failure(cause->err, *static_cast<PendingRecords::Entry*>(cause->_private),
                      rd_kafka_topic_name(cause->rkt)));
}

void Producer::note_fatal_error() {
  std::array<char, 512> why{};
  if (const auto code = rd_kafka_fatal_error(client_->handle(), why.data(), why.size()))
    fail(producer_failure(code, "go on writing to Kafka", why.data()));
}

void Producer::fail(Error error) {
  if (!failure_) report_failure_at_ = Clock::now() + std::chrono::seconds{2};
  // Keep the first error that has a hint, because that error explains the others.
  if (!failure_ || (failure_->hint().empty() && !error.hint().empty())) failure_ = std::move(error);
}

std::optional<Error> Producer::failure() const {
  return !awaits_answers() || Clock::now() >= report_failure_at_ ? failure_ : std::nullopt;
}

void Producer::watch_for_outage(bool waiting, std::uint64_t progress) {
  constexpr std::chrono::seconds tolerance{3};
  if (std::exchange(progress_, progress) != progress) {
    if (std::exchange(has_outage_, false)) log::info("Kafka takes records again");
    client_->clear_last_error();
    outage_at_ = never;
  }
  outage_at_ = waiting && !has_outage_ ? std::min(outage_at_, Clock::now() + tolerance) : never;
  if (Clock::now() < outage_at_) return;
  has_outage_ = true;
  outage_at_ = never;
  log::warn("waiting for Kafka, which has taken nothing for {} seconds{}{}", tolerance.count(),
            client_->last_error().empty() ? "" : ": ", client_->last_error());
}

Watch Producer::watch() const {
  return {.fd = client_->notifier().fd(),
          .deadline = std::min(outage_at_, failure() ? never : report_failure_at_)};
}

bool Producer::full() const {
  return failure_ || pending_.bytes() + (pending_.records() * record_overhead) > most_bytes_ ||
         (most_records_ != 0 && pending_.records() >= most_records_);
}

}  // namespace walcat::sink::kafka
