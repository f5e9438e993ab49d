#pragma once

#include <functional>
#include <memory>
#include <string>

#include "walcat/base/encoding.hpp"
#include "walcat/base/record.hpp"
#include "walcat/change/change.hpp"

namespace walcat::format {

/// Stands around a formatter that makes a record of each change, and labels those records.
class Labeller final : public change::Formatter, private RecordWriter {
 public:
  using MakeFormatter = std::function<std::unique_ptr<change::Formatter>(RecordWriter&)>;

  Labeller(const MakeFormatter& make, bool numbers_as_strings, const Encoding& encoding,
           RecordWriter& out)
      : numbers_as_strings_(numbers_as_strings),
        encoding_(encoding),
        out_(out),
        formatter_(make(*this)) {}

  void begin(const change::Transaction& transaction) override;
  void change(const change::Change& change) override;
  void message(const change::Message& message) override;
  void commit(const change::Transaction& transaction) override;

 private:
  /// A text, and the room to convert it in.
  struct Text {
    std::string given;
    std::string converted;
  };

  void write(const Record& record) override;
  void hold() override { out_.hold(); }
  void release(const Record& first) override;

  Label opening() const;
  std::string_view key_of(const change::Row* row, const change::Row* old_row, Text& text) const;

  bool numbers_as_strings_;
  const Encoding& encoding_;
  RecordWriter& out_;
  std::unique_ptr<change::Formatter> formatter_;

  Label label_;
  Lsn commit_lsn_;
  bool in_snapshot_ = false;
  std::string schema_;
  std::string table_;
  Text key_;
  Text old_key_;
};

}  // namespace walcat::format
