#include "walcat/target/duckdb/stage.hpp"

#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cerrno>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::target::duckdb {

namespace {

constexpr std::size_t write_step = std::size_t{256} << 10U;
constexpr std::size_t smallest_buffer = std::size_t{4} << 20U;

Error stage_error() {
  return os_error(ErrorKind::disconnected, errno,
                  fmt::format("could not stage rows in \"{}\"", printable(scratch_folder())),
                  "Set TMPDIR to a folder with room for them.");
}

}  // namespace

Stage::Stage() : file_(open_scratch_file()) {
  if (!file_) throw stage_error();
}

void Stage::begin(std::vector<Column> columns) {
  if (::ftruncate(fd(), 0) != 0 || ::lseek(fd(), 0, SEEK_SET) != 0) throw stage_error();
  columns_ = std::move(columns);
  buffer_.clear();
  row_start_ = std::string::npos;
  longest_row_ = 0;
}

void Stage::add_row(std::size_t part) {
  end_row();
  if (buffer_.size() >= write_step) flush();
  row_start_ = buffer_.size();
  next_column_ = 0;
  buffer_ += fmt::format_int{part}.c_str();
}

bool Stage::add(std::optional<std::string_view> text) {
  const Type& type = columns_[next_column_++].type;
  buffer_ += ',';
  if (!text) return true;
  if (type.kind != Type::Kind::text && type.kind != Type::Kind::json && !type.is_list &&
      type.kind != Type::Kind::blob)
    return type.import(*text, buffer_);
  value_.clear();
  if (!type.is_text() && !type.import(*text, value_)) return false;
  buffer_ += '"';
  std::string_view rest = type.is_text() ? *text : value_;
  for (std::size_t size = 0; (size = rest.find('"') + 1) != 0; rest.remove_prefix(size))
    buffer_.append(rest.substr(0, size)) += '"';
  buffer_.append(rest) += '"';
  return true;
}

void Stage::add_row(const std::vector<std::string>& texts) {
  add_row();
  for (const std::string& text : texts) {
    [[maybe_unused]] const bool fits = add(text);
    assert(fits);
  }
}

void Stage::end_row() {
  if (row_start_ == std::string::npos) return;
  buffer_ += '\n';
  longest_row_ = std::max(longest_row_, buffer_.size() - row_start_);
  row_start_ = std::string::npos;
}

void Stage::flush() {
  if (!write_all(file_, buffer_)) throw stage_error();
  buffer_.clear();
}

// A parallel read would have to guess where the rows begin.
std::string Stage::finish() {
  end_row();
  flush();
  // In a list, DuckDB would take the text of a document for a string.
  const auto has_documents = [](const Type& type) {
    return type.is_list && type.kind == Type::Kind::json;
  };
  const auto declared = [&](const Column& column) {
    return fmt::format("'{}': '{}'", column.name,
                       has_documents(column.type) ? "VARCHAR[]" : column.type.name);
  };
  const auto selected = [&](const Column& column) {
    if (!has_documents(column.type)) return column.name;
    return fmt::format("list_transform({0}, lambda e: e::JSON) AS {0}", column.name);
  };
  return fmt::format(
      "(SELECT part, {2} FROM read_csv('/dev/fd/3', auto_detect = false, header = false, parallel "
      "= false, "
      "delim = ',', quote = '\"', escape = '\"', new_line = '\\n', allow_quoted_nulls = false, "
      "max_line_size = {0}, buffer_size = {0}, columns = {{'part': 'INTEGER', {1}}}))",
      std::max(smallest_buffer, longest_row_ + write_step), listed(columns_, declared),
      listed(columns_, selected));
}

}  // namespace walcat::target::duckdb
