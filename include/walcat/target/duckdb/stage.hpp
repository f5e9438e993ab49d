#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/descriptor.hpp"
#include "walcat/target/duckdb/type.hpp"

namespace walcat::target::duckdb {

/// The way of values into DuckDB: rows in a file without a name, which goes with the processes.
class Stage {
 public:
  struct Column {
    std::string name;
    Type type;
  };

  Stage();

  int fd() const { return file_.get(); }

  /// Forgets the rows. The next ones have these columns, after one named "part".
  void begin(std::vector<Column> columns);
  void add_row(std::size_t part = 0);
  /// Takes the source's text, or nothing for NULL. False if the column's type cannot hold it.
  [[nodiscard]] bool add(std::optional<std::string_view> text);
  /// For values that are known to fit.
  void add_row(const std::vector<std::string>& texts);
  /// Returns the subquery that reads the rows, until the next `begin`.
  std::string finish();

 private:
  void end_row();
  void flush();

  Descriptor file_;
  std::vector<Column> columns_;
  std::size_t next_column_ = 0;
  std::string buffer_;
  /// Where the current row begins in the buffer; npos if there is none.
  std::size_t row_start_ = std::string::npos;
  std::size_t longest_row_ = 0;
  std::string value_;
};

}  // namespace walcat::target::duckdb
