#pragma once

#include <array>
#include <string>
#include <string_view>

#include "walcat/base/record.hpp"
#include "walcat/format/debezium/layout.hpp"

namespace walcat::format::debezium {

/// Puts keys and values together with their schemas, and gives the records their headers. Without
/// envelopes it writes only the values.
class RecordOutput {
 public:
  /// All but the value. A head is empty without schemas, and the payload if there is no key.
  struct Address {
    const Destination& destination;
    std::string_view key_head;
    std::string_view key_payload;
    Lsn lsn;
    /// Goes before the usual headers, if it has a name.
    Header header;
    std::string_view large_row;
  };

  RecordOutput(const Options& options, bool has_envelopes, RecordWriter& out);

  bool has_envelopes() const { return has_envelopes_; }
  /// Returns where to append the payload.
  std::string& begin_value(std::string_view head);
  void write(const Address& address);
  void write_tombstone(const Address& address);

 private:
  Envelope envelope(const Address& address);

  bool has_envelopes_;
  RecordWriter& out_;
  std::array<Header, 5> headers_;
  std::string key_;
  std::string value_;
  bool has_head_ = false;
};

}  // namespace walcat::format::debezium
