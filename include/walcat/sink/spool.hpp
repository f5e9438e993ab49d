#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/record.hpp"

namespace walcat::sink {

/// A queue of records that is filled and then emptied. Beyond a megabyte it moves to a nameless
/// file in TMPDIR. Calls throw `refused` if that fails.
class Spool {
 public:
  /// `cause` is as in RecordWriter::hold.
  explicit Spool(std::string_view cause) : cause_(cause) {}

  void push(const Record& record);
  /// Returns the next record, which is valid until the next call.
  std::optional<Record> pop();

 private:
  struct Close {
    // NOLINTNEXTLINE(cppcoreguidelines-owning-memory): this is the owner
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  void require(bool succeeded) const;
  void open_file();
  void spill();
  bool refill();

  std::string_view cause_;
  std::unique_ptr<std::FILE, Close> file_;
  std::string block_;  ///< Whole records.
  Envelope envelope_;
  std::vector<Header> headers_;
  std::size_t read_ = 0;
  bool emptying_ = false;
};

}  // namespace walcat::sink
