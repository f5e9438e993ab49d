#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "walcat/base/record.hpp"
#include "walcat/change/change.hpp"
#include "walcat/format/format.hpp"
#include "walcat/format/json_row.hpp"
#include "walcat/format/long_values.hpp"
#include "walcat/format/plans.hpp"

namespace walcat::format {

/// Makes records of a formatter's lines: if the settings ask for it, it gives each its destination,
/// key and headers.
class Emitter {
 public:
  Emitter(Settings settings, RecordWriter& out) : settings_(std::move(settings)), out_(out) {}

  /// Must come before any line of the transaction.
  void begin(const change::Transaction& transaction);

  /// Starts a line, and returns where to note its long values; null if it has to be whole.
  LongValues* begin_line() {
    long_values_.clear();
    return settings_.envelopes ? nullptr : &long_values_;
  }

  void write_begin(std::string_view line);
  void write_change(const change::Change& change, std::string_view line);
  /// Describes the table.
  void write_schema(const change::Table& table, std::string_view line);
  void write_notice(const change::Notice& notice, std::string_view op, std::string_view line);
  void write_message(const change::Message& message, std::string_view line);
  void write_commit(const change::Transaction& transaction, std::string_view line);
  /// For a format whose records have no envelopes.
  void write(const Record& record);

  // As in RecordWriter. `first` is the transaction's begin.
  void hold(std::string_view cause) { out_.hold(cause); }
  void release(Record first);

 private:
  // These return null if no envelopes are wanted. The result is valid until the next call.
  const Envelope* envelope(Envelope base, std::string_view op, std::optional<std::uint64_t> seq);
  const Envelope* begin_envelope();
  /// For a line that every partition of the table's topic has to get.
  const Envelope* broadcast_envelope(const change::QualifiedName& table, std::string_view op,
                                     std::optional<std::uint64_t> seq);
  void write_tombstone(const change::Change& change, Envelope of_change);
  std::string_view key_of(const change::Table& table, const change::Row* row,
                          const change::Row* old_row, std::string& key);

  Settings settings_;
  RecordWriter& out_;
  Lsn commit_lsn_;
  bool in_snapshot_ = false;
  bool has_existing_rows_ = false;
  LongValues long_values_;
  Plans<JsonRows> plans_;

  // The room for what the records' views point to.
  std::string key_;
  std::string old_key_;
  std::string lsn_;
  std::string seq_;
  std::array<Header, 3> headers_;
  Envelope envelope_;
};

}  // namespace walcat::format
