#pragma once

#include <string_view>

namespace walcat {

/// One line of output, without its newline.
struct Record {
  std::string_view bytes;
  /// Follows `bytes`. Two pieces can spare a copy.
  std::string_view more;
  /// The next record continues this line.
  bool unfinished = false;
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
