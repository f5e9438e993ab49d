#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "walcat/format/format.hpp"
#include "walcat/format/json_row.hpp"
#include "walcat/format/plans.hpp"

namespace walcat::format {

/// Names the row's key and largest column, for the error message if the record turns out too large.
/// Empty for a small row. `key` is the record's key, or empty. A change has no cells of hidden
/// columns, so the result reveals nothing that the record would not.
std::string describe_large_row(const change::Change& change, std::string_view key);

/// Makes records of a formatter's lines, with envelopes if the settings ask for them.
class Emitter {
 public:
  Emitter(Settings settings, RecordWriter& out) : settings_(std::move(settings)), out_(out) {}

  bool has_envelopes() const { return settings_.envelopes; }
  /// Starts a line. Returns the list for its long values, or null if the line has to be written in
  /// one piece, as it does with an envelope.
  LongValues* begin_line() {
    long_values_.clear();
    return has_envelopes() ? nullptr : &long_values_;
  }

  void write(const Record& record);
  void write(std::string_view line, const Envelope& envelope);
  /// Writes a record without a value, which says that no row has the envelope's key any more.
  void write_tombstone(Envelope envelope);

  // These give a line walcat's own key and headers. `begin` has to come first in a transaction.
  void begin(const change::Transaction& transaction) { transaction_ = transaction; }
  void write_begin(std::string_view line) { write(line, begin_envelope()); }
  void write_change(const change::Change& change, std::string_view line);
  /// For a line that every partition of the table's topic has to get.
  void broadcast(const change::QualifiedName& table, std::string_view op,
                 std::optional<std::uint64_t> seq, std::string_view line);
  void write_message(const change::Message& message, std::string_view line);
  void write_commit(const change::Transaction& transaction, std::string_view line);

  // As in RecordWriter. `first` is the transaction's begin.
  void hold(std::string_view cause) { out_.hold(cause); }
  void release(Record first);

 private:
  /// The headers are valid until the next call.
  Envelope with_headers(Envelope envelope, std::string_view op, std::optional<std::uint64_t> seq);
  Envelope begin_envelope();
  std::string_view key_of(const change::Change& change, const change::Row* row, std::string& key);

  Settings settings_;
  RecordWriter& out_;
  change::Transaction transaction_;
  LongValues long_values_;
  Plans<JsonRows> plans_;

  // The storage that the records' views point into.
  std::string key_;
  std::string old_key_;
  std::pair<Lsn, std::string> lsn_;
  std::string seq_;
  std::array<Header, 3> headers_;
};

}  // namespace walcat::format
