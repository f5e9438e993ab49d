#include "walcat/sink/kafka/failure.hpp"

#include <fmt/core.h>

#include "walcat/base/text.hpp"

namespace walcat::sink::kafka {
namespace {

bool is_missing_topic(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC || code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
         code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

bool is_too_large(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
         code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

/// Null if a retry may succeed.
const char* hint_for(rd_kafka_resp_err_t code) {
  if (is_missing_topic(code))
    return "Create the topic, or leave the table out with --exclude-table.";
  if (is_too_large(code)) {
    return "Raise max.message.bytes for the topic, or leave the value out with --exclude-column. "
           "The property batch.size, which is 1 MB by default, has to be below the topic's limit.";
  }
  switch (code) {
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
      return "Raise queue.buffering.max.messages with --kafka-option.";
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return "Choose another --topic. Kafka takes no two names that differ only in dots and "
             "underscores.";
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
      return "Allow this principal to describe the topic and to write to it.";
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return "Allow this principal to describe the transactional.id and to write with it.";
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      return "A compacted topic takes only records with a key, which needs pgoutput and a table "
             "with a primary key. --exclude-table leaves the table out.";
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      return "Set transaction.timeout.ms with --kafka-option to at most the brokers' "
             "transaction.max.timeout.ms.";
    default:
      return nullptr;
  }
}

Error classified(rd_kafka_resp_err_t code, const std::string& message) {
  if (code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED)
    return fenced();
  const char* const hint = hint_for(code);
  return hint != nullptr ? Error{ErrorKind::rejected, message, hint}
                         : Error{ErrorKind::rolled_back, message};
}

std::string could_not_send(const PendingRecords::Entry& record, std::string_view topic,
                           std::string_view why, bool names_row) {
  const std::string row = names_row && !record.large_row.empty() ? "; " + record.large_row : "";
  return printable(
      fmt::format(R"(could not send a record of {} at {} ({} bytes) to topic "{}": {}{})",
                  *record.subject, record.lsn.text(), record.size, topic, why, row));
}

}  // namespace

bool is_consequence(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT ||
         code == RD_KAFKA_RESP_ERR__FATAL || code == RD_KAFKA_RESP_ERR__STATE;
}

Error record_failure(rd_kafka_resp_err_t code, const PendingRecords::Entry& record,
                     std::string_view topic) {
  if (is_missing_topic(code) && *record.subject == position_subject)
    return position_topic_missing();
  if (is_consequence(code))
    return classified(code, "Kafka has given up the records that were on their way");
  return classified(code,
                    could_not_send(record, topic, rd_kafka_err2str(code), is_too_large(code)));
}

Error above_own_limit(const PendingRecords::Entry& record, std::string_view topic) {
  return {ErrorKind::rejected,
          could_not_send(record, topic, "it is too large for the property message.max.bytes",
                         /*names_row=*/true),
          "Raise message.max.bytes with --kafka-option, or leave the value out with "
          "--exclude-column. The topic's max.message.bytes and the brokers' "
          "socket.request.max.bytes have to allow the record too."};
}

Error producer_failure(rd_kafka_resp_err_t code, std::string_view action, std::string_view why) {
  return classified(code, fmt::format("could not {}: {}", action, printable(why)));
}

Error position_topic_missing() {
  return {ErrorKind::rolled_back, "Kafka does not know the topic with the stream's position"};
}

Error fenced() {
  return {ErrorKind::refused, "fenced: a newer walcat has taken over this stream in Kafka",
          "Run one at a time. Two streams of one slot name need a transactional.id each."};
}

Error outlasted_timeout(ErrorKind kind, std::size_t milliseconds, Lsn after) {
  return {
      kind,
      fmt::format("{} outlasted Kafka's transaction timeout of {} ms",
                  after ? "the transaction after " + after.text() : "the snapshot", milliseconds),
      "Raise transaction.timeout.ms with --kafka-option, and transaction.max.timeout.ms on the "
      "brokers."};
}

}  // namespace walcat::sink::kafka
