#pragma once

#include <cstdint>
#include <string_view>

#include "walcat/base/lsn.hpp"

namespace walcat {

/// What a record tells of, for a sink that sorts them. Text is in UTF-8.
struct Label {
  std::string_view schema;
  std::string_view table;
  std::string_view op;
  /// A JSON object; empty if the row has no key.
  std::string_view key;
  /// A key that no row has any more, because of this change.
  std::string_view retired_key;
  Lsn lsn;
  std::uint64_t seq = 0;
  bool is_row = true;
};

/// One line of output, without its newline.
struct Record {
  std::string_view bytes;
  /// Follows `bytes`. Two pieces can spare a copy.
  std::string_view more;
  /// The next record continues this line.
  bool unfinished = false;
  /// Only on a whole line, and only if the settings ask for labels.
  const Label* label = nullptr;
};

/// Where a format puts its records. It keeps no reference to their bytes.
class RecordWriter {
 public:
  RecordWriter() = default;
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;
  virtual ~RecordWriter() = default;

  virtual void write(const Record& record) = 0;
  /// For a transaction whose first record can only be made at its end: keeps back what is written
  /// until `release`, which puts `first` before it.
  virtual void hold() = 0;
  virtual void release(const Record& first) = 0;
};

}  // namespace walcat
