#include "walcat/sink/file/row_lines.hpp"

#include <algorithm>
#include <string>

#include "walcat/base/text.hpp"

namespace walcat::sink {

bool holds_only_rows(const File& file, std::uint64_t from, std::uint64_t size,
                     const RowLines& rows) {
  constexpr std::size_t kept = RowLines::examined_size;
  // The first and the last bytes of the line in hand.
  std::string start;
  std::string end;
  const auto begins_as_row = [&] {
    return std::ranges::any_of(rows.prefixes, [&](std::string_view prefix) {
      return start.starts_with(prefix) || prefix.starts_with(start);
    });
  };
  for (std::uint64_t at = from; at < size; at += read_step) {
    const std::string block = file.read(at, read_step);
    const auto parts = split(block, '\n');
    for (const std::string_view& part : parts) {
      if (&part != parts.data()) {
        if (!contains(end, rows.near_end)) return false;
        start.clear();
        end.clear();
      }
      start += part.substr(0, kept - start.size());
      end += part;
      end.erase(0, end.size() - std::min(kept, end.size()));
      if (!begins_as_row()) return false;
    }
  }
  return true;
}

}  // namespace walcat::sink
