#include "walcat/source/snapshot/copy_text.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::source::snapshot {
namespace {

// The server writes no other escapes than these, and a doubled backslash.
std::string_view append_unescaped(std::string& out, std::string_view field) {
  constexpr std::string_view letters = "bfnrtv";
  constexpr std::string_view meanings = "\b\f\n\r\t\v";
  const std::size_t start = out.size();
  for (auto at = field.find('\\'); at < field.size() - 1; at = field.find('\\')) {
    const auto letter = letters.find(field[at + 1]);
    out.append(field.substr(0, at)) +=
        letter != std::string_view::npos ? meanings[letter] : field[at + 1];
    field.remove_prefix(at + 2);
    if (field.empty()) break;
  }
  return std::string_view{out.append(field)}.substr(start);
}

}  // namespace

void read_copy_line(std::string_view line, const change::Table& table, change::Row& row,
                    std::string& unescaped) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  const bool has_escapes = contains(line, "\\");
  unescaped.clear();
  if (has_escapes) unescaped.reserve(line.size());  // Reallocating would invalidate the views.

  row.clear();
  std::size_t begin = 0;
  for (const change::Column& column : table.columns) {
    if (begin > line.size()) break;
    const std::size_t end = std::min(line.find('\t', begin), line.size());
    const std::string_view field = line.substr(begin, end - begin);
    begin = end + 1;
    if (!has_escapes || !contains(field, "\\")) {
      row.push_back({.column = &column, .bytes = field});
    } else if (field == "\\N") {
      row.push_back({&column, change::Cell::State::null});
    } else {
      row.push_back({.column = &column, .bytes = append_unescaped(unescaped, field)});
    }
  }
  if (row.size() != table.columns.size() || (!line.empty() && begin <= line.size())) {
    throw Error{ErrorKind::protocol,
                fmt::format("malformed row from COPY: expected {} columns", table.columns.size())};
  }
}

}  // namespace walcat::source::snapshot
