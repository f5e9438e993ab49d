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
  // The destination. A record that belongs to no table gets a made-up name, as "_walcat.messages".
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
  /// For a large record, a text that names its row and its largest column. Otherwise empty.
  std::string_view large_row;
};

/// One line of output, without its newline.
struct Record {
  std::string_view bytes;
  /// Follows `bytes`, so that a writer need not copy two pieces into one.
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

/// How to tell the lines of rows that were read from the tables from the lines of the stream.
struct RowLines {
  /// How many bytes at each end of a line are looked at.
  static constexpr std::size_t examined_size = 128;

  /// A row's line begins with one of these.
  LinePrefixes prefixes;
  /// If the stream's lines have the same prefixes, a row's line also has this text in its last
  /// `examined_size` bytes.
  std::string_view near_end;
};

/// How a file recognises the lines that an earlier run has left in it.
struct LineShapes {
  LinePrefixes prefixes;
  /// Rows that are taken back are read from the tables again, so the file keeps no copy of them.
  RowLines rows;
};

/// Where a format puts its records. The writer keeps no reference to their bytes.
class RecordWriter : public Interface {
 public:
  virtual void write(const Record& record) = 0;
  /// For a record too large to copy. `pieces` returns one piece after another, each valid until its
  /// next call, and then nothing. The writer may go on calling it until the source's next event.
  virtual void write_pieces(const Pieces& pieces) {
    while (const auto piece = pieces()) write(*piece);
  }
  /// For a transaction whose first record can only be made at its end. Keeps back what is written
  /// until `release`, which puts `first` before it. `cause` names the option that makes this
  /// necessary, for the hint if there is no room. That text must outlive the writer.
  virtual void hold(std::string_view cause) = 0;
  virtual void release(const Record& first) = 0;
};

}  // namespace walcat
