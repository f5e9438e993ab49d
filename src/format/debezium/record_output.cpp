#include "walcat/format/debezium/record_output.hpp"

#include <span>

#include "walcat/format/json_text.hpp"

namespace walcat::format::debezium {

// Debezium has a random runId for each start. Ours is fixed, so that a record repeats exactly.
RecordOutput::RecordOutput(const Options& options, bool has_envelopes, RecordWriter& out)
    : has_envelopes_(has_envelopes),
      out_(out),
      headers_{{{},
                {"__debezium.context.connectorLogicalName", options.prefix},
                {"__debezium.context.taskId", "0"},
                {"__debezium.context.connectorName", "postgresql"},
                {"__debezium.context.runId", "00000000-0000-0000-0000-000000000000"}}} {}

std::string& RecordOutput::begin_value(std::string_view head) {
  has_head_ = !head.empty();
  return value_.assign(head);
}

void RecordOutput::write(const Address& address) {
  if (has_head_) value_ += '}';
  if (has_envelopes_) {
    const Envelope made = envelope(address);
    out_.write({.bytes = value_, .envelope = &made});
  } else {
    out_.write({value_});
  }
  release_room(value_);
}

void RecordOutput::write_tombstone(const Address& address) {
  if (!has_envelopes_) return;
  Envelope made = envelope(address);
  made.tombstone = true;
  out_.write({.envelope = &made});
}

Envelope RecordOutput::envelope(const Address& address) {
  std::string_view key = address.key_payload;
  if (!key.empty() && !address.key_head.empty())
    key = key_.assign(address.key_head).append(key) += '}';
  headers_.front() = address.header;
  const Destination& destination = address.destination;
  return {.schema = destination.schema,
          .table = destination.table,
          .topic = destination.topic,
          .key = key,
          .ordered_by_key = !key.empty(),
          .headers = destination.is_table
                         ? std::span{headers_}.subspan(address.header.name.empty() ? 1 : 0)
                         : std::span<Header>{},
          .lsn = address.lsn,
          .large_row = address.large_row};
}

}  // namespace walcat::format::debezium
