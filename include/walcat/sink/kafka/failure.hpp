#pragma once

#include <librdkafka/rdkafka.h>

#include <string_view>

#include "walcat/base/error.hpp"
#include "walcat/sink/kafka/pending_records.hpp"

// Turns librdkafka's errors into walcat's. An error that a new producer might not meet gets the
// kind `rolled_back`.
namespace walcat::sink::kafka {

/// Whether the code says only that a record was given up because of an earlier failure.
bool is_consequence(rd_kafka_resp_err_t code);

Error record_failure(rd_kafka_resp_err_t code, const PendingRecords::Entry& record,
                     std::string_view topic);
/// For a record that was not sent because of the property message.max.bytes.
Error above_own_limit(const PendingRecords::Entry& record, std::string_view topic);
/// `action` completes "could not".
Error producer_failure(rd_kafka_resp_err_t code, std::string_view action, std::string_view why);
/// How messages name the record that holds the stream's position.
inline constexpr const char* position_subject = "the position";
/// Has the kind `rolled_back`, so that a new sink finds out whether the topic is gone for good.
Error position_topic_missing();
Error fenced();
Error outlasted_timeout(ErrorKind kind, std::size_t milliseconds, Lsn after);

}  // namespace walcat::sink::kafka
