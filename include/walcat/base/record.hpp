#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "walcat/base/interface.hpp"
#include "walcat/base/lsn.hpp"

namespace walcat {

struct Header {
  std::string_view name;
  std::string_view value;  ///< Empty for null.
};

/// A record's destination, key and headers, for a sink that routes records. Text is in UTF-8.
struct Envelope {
  // The destination. What belongs to no table has a name of the same shape.
  std::string_view schema;
  std::string_view table;
  /// The topic, unless the user has named one. Empty if the format leaves it to the sink.
  std::string_view topic;

  /// Empty if there is none.
  std::string_view key;
  /// The key identifies a row, so the record has to stay in order only with others of that key.
  bool ordered_by_key = false;
  /// The record has to stay in order with all others of its destination, whatever their keys.
  bool broadcast = false;
  /// The record has no value, and says that no row has the key any more.
  bool tombstone = false;
  std::span<const Header> headers;
  // For messages about the record.
  Lsn lsn;
  /// What makes the record large, and which row it is. Empty for a small one.
  std::string_view large_row;
};

/// One line of output, without its newline.
struct Record {
  std::string_view bytes;
  /// Follows `bytes`. Two pieces can spare a copy.
  std::string_view more;
  /// The next record continues this line.
  bool unfinished = false;
  /// Only on a whole line, and only if the sink wants envelopes.
  const Envelope* envelope = nullptr;
};

using Pieces = std::function<std::optional<Record>()>;

/// If a file's last line is cut short and begins with one of these texts, the server is sure to
/// send that line again. A text that opens a JSON object counts only if the line does not close
/// that object.
using LinePrefixes = std::span<const std::string_view>;

/// Tells the lines that come from the tables, and not from the stream.
struct RowLines {
  /// How many bytes at each end of a line are looked at.
  static constexpr std::size_t examined_size = 128;

  /// A row's line begins with one of these.
  LinePrefixes prefixes;
  /// If the stream's lines begin the same, a row's line has this text in its examined end.
  std::string_view near_end;
};

/// How a file recognises the lines that an earlier run has left in it.
struct LineShapes {
  LinePrefixes prefixes;
  /// These are read again if they are taken back, so no copy of them has to be kept.
  RowLines rows;
};

/// Where a format puts its records. It keeps no reference to their bytes.
class RecordWriter : public Interface {
 public:
  virtual void write(const Record& record) = 0;
  /// For a record too large to copy. The function gives one piece after another, each valid until
  /// its next call, and then nothing. It may be called as late as the source's next event.
  virtual void write_pieces(const Pieces& pieces) {
    while (const auto piece = pieces()) write(*piece);
  }
  /// For a transaction whose first record can only be made at its end: keeps back what is written
  /// until `release`, which puts `first` before it. `cause` names what asks for this, in a hint
  /// if there is no room. It must outlive the writer.
  virtual void hold(std::string_view cause) = 0;
  virtual void release(const Record& first) = 0;
};

}  // namespace walcat
