#include "walcat/sink/file/leftovers.hpp"

#include <algorithm>
#include <utility>

#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"

namespace walcat::sink {
namespace {

std::uint64_t start_of_last_line(const File& file, std::uint64_t size) {
  for (std::uint64_t end = size; end > 0;) {
    const std::uint64_t begin = end - std::min(end, read_step);
    const auto newline = file.read(begin, end - begin).rfind('\n');
    if (newline != std::string::npos) return begin + newline + 1;
    end = begin;
  }
  return 0;
}

// Not with a JSON parser, because the line can have any size and any encoding.
bool closes_its_object(const File& file, std::uint64_t begin, std::uint64_t end) {
  std::uint64_t depth = 0;
  bool in_string = false;
  bool escaped = false;
  for (std::uint64_t at = begin; at < end; at += read_step) {
    for (const char c : file.read(at, read_step)) {
      if (std::exchange(escaped, !escaped && c == '\\')) continue;
      if (c == '"') in_string = !in_string;
      if (in_string) continue;
      if (c == '{') ++depth;
      if (c == '}' && --depth == 0) return true;
    }
  }
  return false;
}

bool is_unfinished(const File& file, std::uint64_t begin, std::uint64_t end,
                   LinePrefixes prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
    return prefix.starts_with(file.read(begin, prefix.size())) &&
           !(prefix.starts_with('{') && closes_its_object(file, begin, end));
  });
}

}  // namespace

void end_last_line(const File& reader, File& writer, const std::string& path,
                   LinePrefixes prefixes) {
  const std::uint64_t size = reader.status().size;
  if (size == 0 || reader.read(size - 1, 1) == "\n") return;

  const std::uint64_t begin = start_of_last_line(reader, size);
  // If it has grown meanwhile, the line is another writer's.
  if (is_unfinished(reader, begin, size, prefixes) && writer.status().size == size) {
    writer.truncate(begin);
    writer.seek(begin);
    log::warn("removed an unfinished line of {} bytes from the end of file \"{}\"", size - begin,
              path);
  } else {
    writer.seek(size);
    writer.write("\n");
    log::warn("file \"{}\" ended inside a line, which may be incomplete; added a newline", path);
  }
}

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
